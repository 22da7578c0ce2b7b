"""Which columns of a table a model may use, and which one is the lesion's size."""

import re

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.formatting import listed
from ..core.limits import Limit
from ..modalities import describe
from ..scoring.covariates import Covariates, level_of
from ..scoring.steps import MAX_WIDTH
from .dataset import Dataset
from .feature_table import RESERVED_COLUMNS, TEXT_COLUMNS, matches, patterns
from .identifiers import is_counter
from .settings import TrainingSettings

FEATURES = Limit(MAX_WIDTH, "features")
LARGEST_VALUE = 1e30
MOST_LEVELS = 20
COUNTER = "a counter or an identifier; include it by name to use it"
_SIZE_NAME = re.compile(
    r"((lesion|tumou?r|mass|max|maximum|mean)[ ._-]?)*(size|diameter|radius|volume|area)"
    r"([ _(]+[mc][ml]\d?\)?)?",
    re.IGNORECASE,
)


def choose_columns(
    data: Dataset, settings: TrainingSettings, covariates: Covariates
) -> tuple[list[str], dict[str, str]]:
    """The features to train on beside `covariates`, and why each other column is left out."""
    columns = [key for key in data.features if key not in covariates]
    include, exclude = patterns(settings.include), patterns(settings.exclude)
    _require_matches("“Include”", include, [*columns, *covariates], data.ignored)
    # A mistyped exclusion would leave in the very column that the user feared.
    _require_matches("“Exclude”", exclude, [*data.features, *data.ignored, *RESERVED_COLUMNS, "meta.*"], {})
    named = {pattern.casefold() for pattern in include}
    left_out = {key: reason for key, reason in data.ignored.items() if key not in covariates}
    for key, values in zip(columns, data.features[columns].to_numpy().T, strict=True):
        if matches(key, exclude):
            left_out[key] = "excluded"
        elif include and not matches(key, include):
            left_out[key] = "not included"
        elif reason := _uninformative(values) or (key.casefold() not in named and _unsafe(key, values, data)):
            left_out[key] = reason
        elif (largest := np.nanmax(np.abs(values))) > LARGEST_VALUE:
            raise InputError(f"The column {key} holds {largest:g}, which is no measurement. Correct it.")
    keys = [key for key in columns if key not in left_out]
    if not keys and not covariates:
        reasons = listed([f"{key} ({reason})" for key, reason in left_out.items()], 6)
        raise InputError(f"The table has no numeric feature to train on. Left out: {reasons or 'nothing'}.")
    FEATURES.check(len(keys), "The table")
    return keys, left_out


def choose_covariates(data: Dataset, settings: TrainingSettings) -> dict[str, list[str]]:
    """With their levels: those that are named, and numbers that a cohort kept from its sheet."""
    categorical = _headings(data, settings.categorical, "“Categorical covariates”")
    names = _headings(data, settings.covariates, "“Covariates”") + categorical
    if data.contexts[0].modality:
        include, exclude = patterns(settings.include), patterns(settings.exclude)
        usual = include or ["*"] * (settings.protocol == "default")
        names += [
            key
            for key, values in data.features.items()
            if "." not in key and matches(key, usual) and not matches(key, exclude)
            if not _uninformative(values.to_numpy()) and not _unsafe(key, values.to_numpy(), data)
        ]
    covariates = {}
    for name in dict.fromkeys(names):
        levels = sorted(set(map(level_of, data.column(name))) - {""})
        numeric = name in data.features and name not in categorical
        if name in TEXT_COLUMNS or name.startswith("meta."):
            raise InputError(f"{name} cannot be a covariate. Name clinical columns, such as the age.")
        # The levels are written into the model, so they must not be the patients' names or numbers.
        most = min(MOST_LEVELS, data.counts()["patients"] // 3)
        if len(levels) < 2 or (len(levels) > most and not numeric):
            raise InputError(
                f"The covariate {name} has {len(levels)} different values. "
                f"It must vary, and unless it is a number it may have {most} at most in this table."
            )
        covariates[name] = [] if numeric else levels
    return covariates


def _headings(data: Dataset, names: str, setting: str) -> list[str]:
    found = {name: data.heading(name) for name in patterns(names)}
    if absent := [name for name, heading in found.items() if not heading]:
        raise InputError(
            f"{setting} names {listed(absent)}, but the table has no such column. "
            "Add it, or have the cohort keep it from its sheet."
        )
    return list(filter(None, found.values()))


def size_column(features: pd.DataFrame, chosen: str | None) -> str | None:
    """The user's choice; else the most complete size feature, a largest diameter first."""
    if chosen:
        found = next((key for key in features if key.casefold() == chosen.casefold()), None)
        if found is None or _uninformative(features[found].to_numpy()):
            raise InputError(f"The size feature {chosen!r} is not a column of varying numbers in the table.")
        return found
    sizes = [key for key in features if group_of(key) == "size"]
    sizes = sizes or [key for key in features if _SIZE_NAME.fullmatch(key)]
    return min(
        (key for key in sizes if not _uninformative(features[key].to_numpy())),
        key=lambda key: (features[key].isna().sum(), not re.search("max.*diameter", key, re.IGNORECASE)),
        default=None,
    )


def group_of(key: str) -> str:
    """The catalogue's group; empty for a column from elsewhere."""
    feature = describe(key)
    return feature.group if feature else ""


def _require_matches(option: str, wanted: list[str], columns: list[str], ignored: dict[str, str]) -> None:
    for pattern in wanted:
        if not any(matches(key, [pattern]) for key in columns):
            reasons = [f"{key} is {why}" for key, why in ignored.items() if matches(key, [pattern])]
            hint = listed(reasons) if reasons else f"The columns are {listed(columns, 8)}"
            raise InputError(f"No feature matches {option} {pattern!r}. {hint}.")


def _uninformative(values: np.ndarray) -> str:
    present = values[~np.isnan(values)]
    return "empty" if not len(present) else "constant" if present.min() == present.max() else ""


def _unsafe(key: str, values: np.ndarray, data: Dataset) -> str:
    feature = describe(key)
    if feature and not feature.trainable:
        return "not meant for models; include it by name to use it"
    if all(len(np.unique(values[data.labels == label])) == 1 for label in (0, 1)):
        return "a copy of the label; include it by name to use it"
    if not feature and is_counter(values, data.patients):
        return COUNTER
    return ""
