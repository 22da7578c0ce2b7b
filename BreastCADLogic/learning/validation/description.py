"""What a study's lesions and features are like, apart from any model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...modalities import describe
from ...scoring.covariates import level_of
from ..dataset import Dataset, birads_category, birads_rank
from ..leaks import acquisition_columns
from ..statistics.comparison import holm, icc_2_1, welch_p_values
from ..statistics.roc import empirical_auc

Metrics = dict[str, Any]

MISSING = "(missing)"
MOST_CODES = 6
"""A numeric column with more values is an amount."""
MOST_GROUPS = 30
MOST_CORRELATED = 12


def lesion_column(data: Dataset, name: str) -> pd.Series | None:
    """A column of the table or a part of the acquisition, by lesion: numbers, or words with "" if missing."""
    if name.casefold() == "lesion_type":
        cells = pd.Series(data.lesion_types)
    elif heading := data.heading(name):
        cells = data.column(heading)
    elif (cells := acquisition_columns(data).get(name)) is None:
        return None
    if name.casefold() == "birads":
        highest = cells.map(birads_rank).fillna(0).groupby(data.lesions).idxmax()
        by_lesion = cells.map(birads_category).iloc[highest]
    elif pd.api.types.is_numeric_dtype(cells) and cells.nunique() > MOST_CODES:
        by_lesion = cells.groupby(data.lesions).mean()
    else:
        by_lesion = cells.map(level_of)
        if len(data.first_rows) < len(data.rows):
            by_lesion = by_lesion.groupby(data.lesions).agg(
                lambda views: " + ".join(sorted(set(views) - {""}))
            )
    return by_lesion.reset_index(drop=True)


def subgroups_of(data: Dataset, names: Iterable[str], *, required: bool = True) -> dict[str, pd.Series]:
    """Each lesion's group under each column. An amount is divided at its median."""
    groupings = {}
    for name in dict.fromkeys(names):
        cells = lesion_column(data, name)
        if cells is not None and pd.api.types.is_numeric_dtype(cells):
            median = float(f"{cells.median():.3g}")
            order = [f"up to {median:g}", f"over {median:g}"]
            cells = pd.Series(np.select([cells <= median, cells > median], order, ""))
        elif cells is not None and cells.nunique() <= MOST_GROUPS:
            order = sorted(set(cells) - {""})
        elif required:
            fault = "the table has no such column" if cells is None else f"it has over {MOST_GROUPS} values"
            raise InputError(
                f"“Subgroups” names {name}, but {fault}. The cohort can keep columns of its sheet."
            )
        else:
            continue
        groupings[name] = cells.replace("", MISSING).astype(pd.CategoricalDtype([*order, MISSING]))
    return groupings


def characteristics(data: Dataset, names: Sequence[str]) -> list[Metrics]:
    """A paper's first table: by class, the quartiles of each amount and the count of each category."""
    quality = [key for key in data.features if (feature := describe(key)) and feature.group == "quality"]
    usual = ["age", *names, "lesion_type", "birads", *acquisition_columns(data), *quality]
    classes = {"all": slice(None), "benign": data.lesion_labels == 0, "malignant": data.lesion_labels == 1}
    rows: list[Metrics] = []
    for name in {name.casefold(): name for name in usual}.values():
        cells = lesion_column(data, name)
        if cells is None or (cells == "").all():
            continue
        if pd.api.types.is_numeric_dtype(cells):
            quartiles = {
                title: cells[inside].quantile([0.5, 0.25, 0.75]).tolist() for title, inside in classes.items()
            }
            rows.append({"column": name, "level": None, **quartiles})
            cells = cells.isna().map({True: "", False: None})
        if cells.nunique() <= MOST_GROUPS:
            rows += [
                {"column": name, "level": level or MISSING}
                | {title: (cells[inside] == level).sum() for title, inside in classes.items()}
                for level in sorted(cells.dropna().unique(), key=lambda level: (not level, level))
            ]
    return rows


def case_flow(**sets: Dataset) -> Metrics:
    """How many cases a table had, why some were left out, and what each of its sets holds."""
    left_out = sum((data.left_out for data in sets.values()), Counter[str]())
    rows = left_out.total() + sum(len(data.rows) for data in sets.values())
    return {"rows": rows, "left_out": left_out, "sets": {name: data.counts() for name, data in sets.items()}}


def feature_statistics(data: Dataset, keys: Sequence[str], size_key: str | None) -> list[Metrics]:
    """Each feature alone, the most significant first: Lo's P value, its AUC, and its correlation with size.

    For Welch's test, a patient's lesions of one class count once, by their mean.
    """
    features, labels = data.lesion_features[list(keys)], data.lesion_labels
    by_patient = features.groupby([labels, data.lesion_patients]).mean()
    patient_labels = by_patient.index.get_level_values(0).to_numpy()
    sizes = data.lesion_features[size_key].to_numpy() if size_key else np.full(len(labels), np.nan)
    rows: list[Metrics] = []
    for key, values, means in zip(keys, features.to_numpy().T, by_patient.to_numpy().T, strict=True):
        present, known = ~np.isnan(values), ~np.isnan(means)
        if min(np.bincount(patient_labels[known], minlength=2)) < 2:
            continue
        row = {
            "feature": key,
            "lesions": present.sum(),
            "auc": empirical_auc(values[present], labels[present]),
        }
        for name, inside in (("benign", present & (labels == 0)), ("malignant", present & (labels == 1))):
            row |= {f"{name}_mean": values[inside].mean(), f"{name}_sd": values[inside].std(ddof=1)}
        row["p"] = welch_p_values(means[known, None], patient_labels[known])[0]
        rows.append(row | {"size_correlation": _pearson(values, sizes)})
    for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
        row["p_holm"] = adjusted
    return sorted(rows, key=lambda row: row["p"])


def correlations(data: Dataset, keys: Sequence[str]) -> Metrics:
    """Pearson's, between the first few of `keys`."""
    features = data.lesion_features[list(dict.fromkeys(keys))[:MOST_CORRELATED]]
    return {"features": list(features), "pearson": features.corr().to_numpy()}


def _pearson(first: np.ndarray, second: np.ndarray) -> float | None:
    both = np.array([first, second])[:, ~np.isnan(first + second)]
    return float(np.corrcoef(both)[0, 1]) if both.shape[1] > 2 and np.ptp(both, axis=1).all() else None


def reader_agreement(data: Dataset, keys: list[str]) -> Metrics | None:
    """ICC(2,1) of each feature, on the lesions that the same readers all outlined."""
    if data.column("reader").nunique() < 2:
        return None
    means = data.features[keys].groupby([data.lesions, data.rows["reader"].to_numpy()]).mean()
    readers_of = means.index.to_frame(index=False).groupby(0)[1].agg(tuple)
    teams = Counter(team for team in readers_of if len(team) > 1)
    if not teams or max(teams.values()) < 3:
        return None
    team = teams.most_common(1)[0][0]
    lesions = [lesion for lesion, readers in readers_of.items() if set(team) <= set(readers)]
    ratings = np.stack([means.xs(reader, level=1).loc[lesions].to_numpy().T for reader in team], axis=2)
    iccs = pd.Series(map(icc_2_1, ratings), keys).dropna().sort_values(kind="stable")
    summary = {"readers": team, "lesions": len(lesions), "median": iccs.median(), "icc": iccs.to_dict()}
    return summary | {"share_above_0.8": (iccs > 0.8).mean()} if len(iccs) else None
