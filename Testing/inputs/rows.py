"""The table of inputs: each row writes its files, and says what analysing them must give."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path


@dataclass
class Files:
    images: list[Path]
    mask: Path
    options: dict[str, str] = field(default_factory=dict)
    """By their names in a sheet."""


@dataclass
class Row:
    modality: str
    name: str
    write: Callable[[Path], Files]
    refusal: str = ""
    """A pattern for the message, if the input must be refused."""
    says: str = ""
    """A pattern for the notes and warnings."""
    values: list[dict[str, object]] | None = None
    """Some features of each lesion, None where omitted. By default, all equal those of the row "clean"."""


ROWS: list[Row] = []
CLEAN = object()
"""In `values`: that of the row "clean"."""


def row(modality, variants=None, **expected):
    """Add the decorated function to the table, or once for each of `variants`, its second argument."""

    def add(write):
        for name, variant in (variants or {"": None}).items():
            own = partial(lambda variant, folder: write(folder, variant), variant) if name else write
            ROWS.append(Row(modality, f"{write.__name__} {name}".strip(), own, **expected))
        return write

    return add
