"""Whether features that were measured with two sets of settings mean the same."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ..core.errors import NotMeasurableError
from ..core.formatting import listed
from ..core.options import MethodEntry
from ..core.scores import ALSO_REDEFINED
from ..modalities import load_modality, modality_names
from .model import Model

DEFINITIONS = "definitions"
"""The entry that names the release in which a modality last redefined features. No setting changes it."""


def method_conflict(
    modality: str, first: Mapping[str, Any], second: Mapping[str, Any], keys: Iterable[str]
) -> str:
    """The first difference between two records of `Settings.method` that changes one of the features `keys`.

    It reads "SETTING = FIRST, not SECOND", and is empty if there is none.
    """
    entries, keys = _entries(modality), list(keys)
    for name in {**first, **second}:
        entry = entries.get(name, MethodEntry(name))
        values = [record.get(name, entry.unrecorded) for record in (first, second)]
        values = [list(value) if isinstance(value, tuple) else value for value in values]
        if ... not in values and values[0] != values[1] and changes_any(entry.changes, keys):
            return f"{entry.title} = {values[0]}, not {values[1]}"
    return ""


def check_method(model: Model, modality: str, method: Mapping[str, Any]) -> list[str]:
    """Raise NotMeasurableError if `method` changes a feature that the model uses. Returns any warnings."""
    # Equal records need no modality's settings, and so no import beyond numpy.
    if model.modality != modality or model.method == method:
        return []
    if model.method.get(DEFINITIONS) != method.get(DEFINITIONS):
        patterns = _entries(modality).get(DEFINITIONS, MethodEntry("")).changes
        patterns += tuple(method.get(ALSO_REDEFINED, ()))
        if keys := [key for key in model.feature_keys if changes_any(patterns, [key])]:
            raise NotMeasurableError(
                f"The model {model.name} and these measurements come from releases of BreastCAD that define "
                f"{listed(keys, 6)} differently. Measure the cohort again with this release, and "
                "train the model again if it is the older of the two."
            )
    if conflict := method_conflict(modality, model.method, method, model.feature_keys):
        raise NotMeasurableError(
            f"The model {model.name} was trained on features measured with {conflict}. "
            "Measure in that way, or train the model again."
        )
    return [
        f"The model {model.name} does not record the {entry.title} that it was trained with. "
        f"Its score holds only if that was {method[name]}."
        for name, entry in _entries(modality).items()
        if model.method.get(name, entry.unrecorded) is ...
        and method.get(name, entry.default) != entry.default
        and changes_any(entry.changes, model.feature_keys)
    ]


def _entries(modality: str) -> dict[str, MethodEntry]:
    return load_modality(modality).settings.method_entries() if modality in modality_names() else {}


def changes_any(patterns: Iterable[str], keys: Iterable[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns for key in keys)
