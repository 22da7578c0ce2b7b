"""Turns a library's failure on a damaged file into a message."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import InputError


@contextmanager
def refusing_damage(
    file: object, message: str = "{} is cut short or damaged. Export it again."
) -> Iterator[None]:
    """Refuse with `message`, in which `{}` stands for `file`, whatever a parser raises.

    Its warnings are silenced too, since they quote values that break the standard, identifiers included.
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # The system's own.
                raise InputError(f"{file} cannot be opened: {error.strerror}.") from error
            raise InputError(message.format(file)) from error
