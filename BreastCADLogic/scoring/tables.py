"""Finding a model's features among the columns of a table, and scoring its rows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.formatting import listed
from ..core.numbers import is_missing, parse_number
from ..core.scores import ScoringContext
from .covariates import Covariates, covariate_features, covariate_keys
from .lesion import check_input, check_lesion
from .model import Model
from .steps import Floats


def model_inputs(
    keys: Sequence[str], covariates: Covariates, columns: Mapping[Any, Any]
) -> tuple[Floats, list[str]]:
    """The (rows, `keys`) values, and for each row why its covariates do not fit, or "".

    `columns` is a DataFrame or the like, which `require_columns` has passed.
    """
    found = _headings(keys, covariates, columns)
    count = len(columns[next(iter(found.values()))])
    values = {key: np.full(count, np.nan) for key in covariate_keys(covariates)}
    values |= {
        key: _numbers(columns[heading], key) for key, heading in found.items() if key not in covariates
    }
    misfits = [""] * count
    for row, cells in enumerate(zip(*(columns[found[name]] for name in covariates), strict=True)):
        try:
            for key, number in covariate_features(
                covariates, dict(zip(covariates, cells, strict=True))
            ).items():
                values[key][row] = number
        except InputError as reason:
            misfits[row] = str(reason)
    matrix = np.column_stack([values[key] for key in keys])
    return np.where(np.isinf(matrix), np.nan, matrix), misfits


def _headings(keys: Sequence[str], covariates: Covariates, headings: Iterable[Any]) -> dict[str, Any]:
    """The heading, in any letter case, of each measured feature and covariate; None if there is none."""
    exact = {heading: heading for heading in headings}
    folded = {str(heading).strip().casefold(): heading for heading in exact}
    coded = set(covariate_keys(covariates))
    names = [*(key for key in keys if key not in coded), *covariates]
    return {name: exact.get(name, folded.get(name.casefold())) for name in names}


def require_columns(model: Model, headings: Iterable[Any]) -> None:
    """Refuse a table that lacks one of the model's inputs, and name the remedy."""
    found = _headings(model.feature_keys, model.covariates, headings)
    if not (absent := [name for name, heading in found.items() if heading is None]):
        return
    if set(absent) <= set(model.covariates):
        remedy = "Add these covariates to the table, or have the cohort keep them from its sheet"
    elif model.modality:
        remedy = f"Measure the cases as a cohort of {model.modality} with this model, or choose another model"
    else:
        remedy = (
            "Give the columns these headings, or choose a model that was trained on this table's features"
        )
    raise InputError(
        f"The model {model.name} needs columns that the table lacks: {listed(absent, 6)}. {remedy}."
    )


def _numbers(cells: Any, key: str) -> Floats:
    try:
        return np.asarray(cells, dtype=float)
    except (TypeError, ValueError):
        return np.array([np.nan if is_missing(str(cell)) else parse_number(cell, key) for cell in cells])


def row_probabilities(model: Model, table: Any) -> Floats:
    """For `Model.predict_proba`. The `meta.` columns of a cohort's table are heeded where they are there."""
    if hasattr(table, "columns"):
        require_columns(model, table)
        values, reasons = model_inputs(model.feature_keys, model.covariates, table)
        names = [f"meta.{name}" for name in ("modality", "lesion_type", "settings", "unscorable", "doubt")]
        meta = table.reindex(columns=names).astype(object).fillna("").to_numpy()
    else:
        values = np.asarray(table, dtype=float)
        if values.ndim != 2 or values.shape[1] != len(model.features):
            raise InputError(f"Give a DataFrame, or an array with the columns {listed(model.feature_keys)}.")
        reasons, meta = [""] * len(values), [("",) * 5] * len(values)
    probabilities = model.probabilities(model.scores(values))
    for row, (modality, lesion_type, settings, unscorable, doubt) in enumerate(meta):
        context = ScoringContext(
            modality=modality, lesion_type=lesion_type, method=json.loads(settings or "{}")
        )
        try:
            check_input(model, unscorable, doubt)
            check_lesion(model, values[row], {}, context)
        except NotMeasurableError as reason:
            reasons[row] = reasons[row] or str(reason)
    if reasons and all(reasons):
        raise InputError(f"No row could be scored. {reasons[0]}")
    return np.where(list(map(bool, reasons)), np.nan, probabilities)
