"""What in a table would flatter any validation: copies, and columns that tell the label."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..case.fingerprint import same_images
from ..core.formatting import listed
from ..imaging.neighbours import close_pairs
from ..scoring.covariates import level_of
from .dataset import FINGERPRINT, Dataset, has_patients
from .folds import deal_folds
from .identifiers import is_counter, plain_words
from .statistics.auc import estimate_auc

_NEAR = 0.03
"""The root mean square difference of two rows' percentile ranks. Unrelated rows differ by 0.4."""
_LEAST_FEATURES = 8
_LEAST_VALUES = 10
"""Rows of a few features, or of coded findings, come close by chance."""
_MOST_FEATURES = 64
_MOST_NEAR_COPIES = 10
"""A longer chain of neighbours means only that the features follow each other."""
_CHANCE = 0.01
"""How seldom a table without copies may hold a pair of rows that is taken for one."""
_LEAST_TO_TELL = 10
"""Patients of each class. Fewer are often parted by chance."""
_ACQUISITION = re.compile(
    r"\b(site|cent(er|re)(?! (x|y|z|of)\b)|hospital|institution|scanner|vendor|manufacturer|device"
    r"|machine|probe|transducer|coil|protocol|batch|source|field strength|tesla|slice thickness"
    r"|(pixel|voxel) (size|spacing|mm))\b"
)


def copied_rows(data: Dataset, keys: Sequence[str]) -> np.ndarray:
    """(pairs, 2) rows that were measured on one image, or hold the same numbers beyond any chance."""
    pairs = [same_images(data.column(FINGERPRINT).tolist())]
    values, ranks = _measurements(data, keys)
    if values.shape[1] > 1:
        # Features that follow each other agree or differ together, and so are one piece of evidence.
        related = np.abs(np.corrcoef(ranks.T)) > 0.9
        independent = ~np.triu(related, 1).any(0)
        rounding = _rounding(values)
        spread = np.maximum(np.subtract(*np.nanpercentile(values, [75, 25], axis=0)), 1e-300)

        def beyond_chance(tolerance: np.ndarray) -> np.ndarray:
            return (
                np.fmin(2 * tolerance / spread, 1)[..., independent].prod(-1) * len(values) ** 2 / 2 < _CHANCE
            )

        if beyond_chance(np.nanmin(rounding, axis=0)):
            # In a long table of few features, a smaller distance keeps each row's neighbours few.
            near = _near_rows(ranks, min(_NEAR, (10 / len(ranks)) ** (1 / independent.sum()) / 2))
            tolerance, (first, second) = np.maximum(*rounding[near.T]), values[near.T]
            pairs.append(near[beyond_chance(tolerance) & ~(np.abs(first - second) > tolerance).any(1)])
    return np.vstack(pairs)


def _measurements(data: Dataset, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The values and percentile ranks of the features that are not mere codes, or of a spread of them."""
    features = data.features[list(keys)]
    features = features.loc[:, features.nunique() >= _LEAST_VALUES]
    features = features.iloc[:, :: features.shape[1] // _MOST_FEATURES + 1]
    return features.to_numpy(), features.rank(pct=True).fillna(0.5).to_numpy()


def _near_rows(ranks: np.ndarray, distance: float = _NEAR) -> np.ndarray:
    # Rounding moves a value past a neighbour or two, which in a short table is more than `_NEAR`.
    return close_pairs(ranks, max(distance, 2 / len(ranks)) * np.sqrt(ranks.shape[1]))


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of each value's last decimal, and at least the error of single precision."""
    half_units = np.zeros(values.shape)
    for decimals in range(12, -1, -1):
        half_units[np.isclose(values.round(decimals), values, rtol=1e-13, atol=0)] = 0.5 * 10.0**-decimals
    return np.maximum(half_units * (1 - 1e-9), 2e-7 * np.abs(values)) + 1e-9 * half_units


def join_copies(data: Dataset) -> Dataset:
    """Patients who share a copied row become one. If the table names none, nearly equal rows do too."""
    # A copy shares its measurements, whatever it was given for a number or an age.
    keys = [key for key in data.features if "." in key and data.contexts[0].modality]
    keys = keys or [
        key for key, column in data.features.items() if not is_counter(column.to_numpy(), data.patients)
    ]
    pairs = copied_rows(data, keys)
    if not data.names_patients and (ranks := _measurements(data, keys)[1]).shape[1] >= _LEAST_FEATURES:
        near = _near_rows(ranks)
        group = _groups(len(ranks), near)
        pairs = np.vstack([pairs, near[np.bincount(group)[group[near[:, 0]]] <= _MOST_NEAR_COPIES]])
    group = _groups(data.patients.max() + 1, data.patients[pairs])[data.patients]
    names, lesions = data.rows["patient_id"], data.rows["lesion"]
    joined = names.groupby(group).transform("first")
    moved = joined != names
    if not moved.any():
        return data
    examples = list(dict.fromkeys(names[moved] + " with " + joined[moved]))
    # Two cases may each have a "lesion 1", and these stay two lesions.
    rows = data.rows.assign(patient_id=joined, lesion=lesions.mask(moved, names + " " + lesions))
    return replace(data, rows=rows).warned(
        f"{moved.sum()} rows are copies of another patient's image or values, so they count as hers and are "
        f"never split from her: {listed(examples, 5)}."
    )


def _groups(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that the pairs connect it to."""
    group = np.arange(count)
    while (group[pairs[:, 0]] != group[pairs[:, 1]]).any():
        np.minimum.at(group, pairs, group[pairs].min(1, keepdims=True))
        group = group[group]
    return group


def telltale_warnings(data: Dataset, keys: list[str]) -> list[str]:
    """About columns whose values, or whose gaps, give away every label."""
    benign, malignant = (data.features.loc[data.labels == label, keys] for label in (0, 1))
    apart = (benign.max() < malignant.min()) | (malignant.max() < benign.min())
    one_class_only = benign.isna().all() | malignant.isna().all()
    telltale = [key for key in keys if apart[key] or one_class_only[key]]
    for name in dict.fromkeys(key.partition("=")[0] for key in keys if "=" in key):
        # A covariate whose levels each belong to one class, such as the histology.
        classes = pd.Series(data.labels).groupby(data.column(name).map(level_of)).transform("nunique")
        if (classes == 1).mean() > 0.9:
            telltale.append(name)
    if not telltale or not has_patients(data, _LEAST_TO_TELL):
        return []
    return [
        f"These columns part the classes perfectly, or are filled for one class only: {listed(telltale)}. "
        "If they were recorded after the diagnosis, the AUC means nothing: leave them out with “Exclude”."
    ]


def acquisition_columns(data: Dataset) -> dict[str, pd.Series]:
    """By row: what the readers recorded of each exam, and columns with headings such as site or scanner."""
    recorded = pd.DataFrame([context.acquisition for context in data.contexts], index=data.rows.index)
    named = [
        heading
        for heading in (*data.rows, *data.features)
        if "." not in heading and "=" not in heading
        if _ACQUISITION.search(plain_words(heading))
    ]
    return dict(recorded.items()) | {heading: data.column(heading) for heading in named}


def confounding(data: Dataset) -> dict[str, float]:
    """The cross-validated AUC of each part of the acquisition that predicts the label by itself."""
    if not has_patients(data, _LEAST_TO_TELL):
        return {}
    columns = _levels(acquisition_columns(data))
    folds = deal_folds(data.patients, data.labels, 10, np.random.default_rng(0))
    found = {}
    for name, levels in columns.items():
        cells = np.zeros((2, 10, levels.max() + 1))
        np.add.at(cells, (data.labels, folds, levels), 1)
        # A row's score is the share of cancers at its level in the other folds, with two rows of no opinion.
        benign, cancers = (cells.sum(1, keepdims=True) - cells) / cells.sum((1, 2), keepdims=True)
        prior = 1 / len(levels)
        scores = ((cancers + prior) / (benign + cancers + 2 * prior))[folds, levels]
        estimate = estimate_auc(scores, data.labels, data.patients)
        if estimate.auc >= 0.6 and estimate.p * len(columns) < 0.01:
            found[name] = estimate.auc
    return {name: auc for name, auc in found.items() if " with " not in name or len(found) == 1}


def _levels(columns: dict[str, pd.Series]) -> dict[str, np.ndarray]:
    """Each column that varies, as codes; a number with many values by its fifths. Then all together."""
    codes: dict[str, np.ndarray] = {}
    for name, cells in columns.items():
        if pd.api.types.is_numeric_dtype(cells) and cells.nunique() > _LEAST_VALUES:
            cells = np.ceil(5 * cells.rank(pct=True))
        if (levels := pd.factorize(cells.map(level_of))[0]).any():
            codes[name] = levels
    if len(codes) > 1:
        together = np.unique(np.array(list(codes.values())), axis=1, return_inverse=True)[1].ravel()
        codes[" with ".join(codes)] = together
    return codes


def confounding_warnings(aucs: dict[str, float]) -> list[str]:
    found = listed([f"{name} (AUC {auc:.2f})" for name, auc in aucs.items()])
    return [
        f"The acquisition alone predicts the label: {found}. A model may tell the scanners apart and not the "
        "lesions, so judge it by the subgroups that share one acquisition."
    ] * bool(aucs)
