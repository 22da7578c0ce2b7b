"""Finds the modalities: each is a folder whose `modality.py` defines `MODALITY`."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .case.contract import Modality


@cache
def modality_names() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in Path(__file__).parent.glob("*/modality.py")))


def load_modality(name: str) -> "Modality[Any, Any]":
    if name not in modality_names():
        raise InputError(f"There is no modality {name!r}. Choose from {', '.join(modality_names())}.")
    return import_module(f"{__package__}.{name}.modality").MODALITY
