"""Finding a model's features among the columns of a table, and scoring its rows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.formatting import listed
from ..core.numbers import is_missing, parse_number
from ..core.scores import ScoringContext
from ..features.pretrained import weights
from .covariates import Covariates, covariate_features, covariate_keys
from .lesion import category_of, check_input, check_lesion, checked_probability, score_group_of
from .model import Model
from .steps import Floats

CONTEXT_COLUMNS = ("meta.modality", "meta.lesion_type", "meta.settings", "meta.acquisition", "meta.data")


class RowScore(NamedTuple):
    probability: float = np.nan
    category: str = ""
    score_group: str = ""
    warnings: str = ""
    withheld: str = ""


def context_of(cells: Sequence[str], place: str) -> ScoringContext:
    """From a row's `CONTEXT_COLUMNS`. A refusal names its `place`."""
    modality, lesion_type, method, acquisition, data = cells
    try:
        return ScoringContext(
            modality=modality.casefold(),
            lesion_type=lesion_type.casefold(),
            method=dict(json.loads(method or "{}")),
            acquisition=dict(json.loads(acquisition or "{}")),
            synthetic=data.casefold() == "synthetic",
        )
    except (ValueError, TypeError, RecursionError) as cause:
        raise InputError(f"{place}: meta.settings or meta.acquisition was changed. Restore it.") from cause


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
        given = dict(zip(covariates, cells, strict=True))
        try:
            for key, number in covariate_features(covariates, given).items():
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
    elif all(map(weights.is_pretrained, absent)) and not weights.installed():
        remedy = f"These need the pretrained weights. {weights.HOW_TO_INSTALL} Then measure the cases again"
    elif model.modality:
        remedy = f"Measure the cases as a cohort of {model.modality} with this model, or choose another model"
    else:
        remedy = "Give the columns these headings, or choose a model trained on this table's features"
    raise InputError(
        f"The model {model.name} needs columns that the table lacks: {listed(absent, 6)}. {remedy}."
    )


def _numbers(cells: Any, key: str) -> Floats:
    try:
        return np.asarray(cells, dtype=float)
    except (TypeError, ValueError):
        return np.array([np.nan if is_missing(str(cell)) else parse_number(cell, key) for cell in cells])


def score_values(
    model: Model,
    values: Floats,
    contexts: Sequence[ScoringContext],
    unscorable: Iterable[str],
    doubts: Iterable[str],
) -> list[RowScore]:
    """What `score_lesion` would say of each row of (rows, `feature_keys`) values, without the drivers."""
    rows = []
    for row, score, context, *reasons in zip(
        values, model.scores(values), contexts, unscorable, doubts, strict=True
    ):
        try:
            warnings = " ".join(check_input(model, *reasons) + check_lesion(model, row, {}, context, {}))
            probability = checked_probability(model, score)
        except NotMeasurableError as withheld:
            rows.append(RowScore(withheld=str(withheld)))
        else:
            category, group = category_of(model, probability), score_group_of(model, score)
            rows.append(RowScore(probability, category or "", group or "", warnings))
    return rows


def row_probabilities(model: Model, table: Any) -> Floats:
    """For `Model.predict_proba`. The `meta.` columns of a cohort's table are heeded where they are there."""
    names = [*CONTEXT_COLUMNS, "meta.unscorable", "meta.doubt"]
    if hasattr(table, "columns"):
        require_columns(model, table)
        values, misfits = model_inputs(model.feature_keys, model.covariates, table)
        meta = table.reindex(columns=names).astype(object).fillna("").to_numpy()
    else:
        values = np.asarray(table, dtype=float)
        if values.ndim != 2 or values.shape[1] != len(model.features):
            raise InputError(f"Give a DataFrame, or an array with the columns {listed(model.feature_keys)}.")
        misfits, meta = [""] * len(values), np.full((len(values), len(names)), "")
    contexts = [context_of(cells, f"Row {row}") for row, cells in enumerate(meta[:, :-2], 1)]
    rows = score_values(
        model, values, contexts, np.where(meta[:, -2] == "", misfits, meta[:, -2]), meta[:, -1]
    )
    if rows and all(row.withheld for row in rows):
        raise InputError(f"No row could be scored. {rows[0].withheld}")
    return np.array([row.probability for row in rows])
