"""A feature table in memory, with its rows grouped into lesions and patients."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import combinations
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.scores import ScoringContext
from ..scoring.method import method_conflict
from .folds import patients_by_class

FINGERPRINT, WARNINGS = "meta.fingerprint", "meta.warnings"
UNSCORABLE, DOUBT = "meta.unscorable", "meta.doubt"
ROW_NOTES = (FINGERPRINT, WARNINGS, UNSCORABLE, DOUBT)
"""The columns in which a cohort says something of a row's measurement."""
BIRADS_RANKS = {"1": 1, "2": 2, "3": 3, "4A": 4, "4": 5, "4B": 5, "4C": 6, "5": 7}
"""A category 4 that is not subdivided ranks with the middle one. 0 and 6 state no likelihood."""
_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4", "V": "5"}


@lru_cache(maxsize=256)
def birads_category(text: str) -> str:
    """A key of `BIRADS_RANKS`, from such as "4a", "IV b" or "BI-RADS 3"; empty for anything else."""
    words = re.sub(r"BI\W?RADS|CATEGORY|CAT|^BR|\.0$|[\W_]", "", normalize("NFKC", text).upper())
    number = words.rstrip("ABC")
    category = _ROMAN.get(number, number) + words.removeprefix(number)
    return category if category in BIRADS_RANKS else ""


def birads_rank(text: str) -> float:
    return BIRADS_RANKS.get(birads_category(text), np.nan)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that share `patient_id` and `lesion` are views of one lesion, or several readers' masks of it.

    Patients and lesions are numbered from 0, in the order of their first row.
    """

    rows: pd.DataFrame
    """Every column that is no feature, as text."""
    features: pd.DataFrame
    labels: np.ndarray
    """1 malignant, 0 benign, NaN unknown."""
    contexts: list[ScoringContext]
    ignored: dict[str, str] = field(default_factory=dict)
    """Why a column is not a feature, by heading."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many cases were dropped on the way here, for each reason."""
    warnings: tuple[str, ...] = ()
    names_patients: bool = True

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows of these numbers."""
        return replace(
            self,
            rows=self.rows.iloc[rows].reset_index(drop=True),
            features=self.features.iloc[rows].reset_index(drop=True),
            labels=self.labels[rows],
            contexts=[self.contexts[row] for row in rows],
        )

    def subset(self, rows: np.ndarray) -> "Dataset":
        """The rows where the mask is true."""
        return self if rows.all() else self.take(np.flatnonzero(rows))

    def without(self, reasons: np.ndarray) -> "Dataset":
        """Less the rows whose reason is not blank, which are counted in `left_out`."""
        left_out = self.left_out + Counter(reason.rstrip(".") for reason in reasons.tolist() if reason)
        return replace(self.subset(reasons == ""), left_out=left_out)

    def warned(self, *warnings: str) -> "Dataset":
        return replace(self, warnings=(*self.warnings, *warnings))

    def describe_left_out(self) -> str:
        return "; ".join(f"{count} {reason}" for reason, count in self.left_out.most_common())

    @cached_property
    def patients(self) -> np.ndarray:
        return pd.factorize(self.rows["patient_id"])[0]

    @cached_property
    def lesions(self) -> np.ndarray:
        return self.rows.groupby(["patient_id", "lesion"], sort=False).ngroup().to_numpy()

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each lesion's first row."""
        return np.unique(self.lesions, return_index=True)[1]

    @cached_property
    def lesion_labels(self) -> np.ndarray:
        return self.labels[self.first_rows]

    @cached_property
    def lesion_patients(self) -> np.ndarray:
        return self.patients[self.first_rows]

    @cached_property
    def lesion_names(self) -> pd.MultiIndex:
        """They find a lesion again in any subset."""
        return pd.MultiIndex.from_frame(self.rows[["patient_id", "lesion"]].iloc[self.first_rows])

    @cached_property
    def lesion_features(self) -> pd.DataFrame:
        """Each feature's mean over the rows that have it, as when a lesion's views are analysed together."""
        if len(self.first_rows) == len(self.rows):
            return self.features
        return self.features.groupby(self.lesions).mean()

    @cached_property
    def lesion_types(self) -> np.ndarray:
        """By row."""
        return np.array([context.lesion_type for context in self.contexts], dtype=str)

    @cached_property
    def birads_ranks(self) -> np.ndarray:
        """Each lesion's `birads_rank`. One whose views were read differently is managed by the highest."""
        ranks = np.full(len(self.first_rows), np.nan)
        np.fmax.at(ranks, self.lesions, list(map(birads_rank, self.column("birads"))))
        return ranks

    @property
    def prevalence(self) -> float:
        return float(self.lesion_labels.mean())

    def of_type(self, lesion_type: str) -> "Dataset":
        return self.subset(self.lesion_types == lesion_type) if lesion_type else self

    def heading(self, name: str) -> str | None:
        """The heading of a feature or another column, given in any letter case."""
        return name if name in self.features or name in self.rows else self._headings.get(name.casefold())

    @cached_property
    def _headings(self) -> dict[str, str]:
        return {heading.casefold(): heading for heading in (*self.rows, *self.features)}

    def column(self, heading: str) -> pd.Series:
        """By row. Text columns may be absent from a table made in memory, and are then blank."""
        if heading in self.features:
            return self.features[heading]
        return self.rows[heading] if heading in self.rows else pd.Series("", self.rows.index)

    def with_features(self, values: pd.DataFrame) -> "Dataset":
        kept = self.features.drop(columns=values.columns, errors="ignore")
        return replace(self, features=pd.concat([kept, values], axis="columns"))

    def counts(self) -> dict[str, int]:
        return {
            "patients": len(np.unique(self.patients)),
            "lesions": len(self.first_rows),
            "cancers": int(self.lesion_labels.sum()),
            "rows": len(self.rows),
        }

    def patients_by_class(self) -> tuple[int, int]:
        return patients_by_class(self.patients, self.labels)


def stacked(tables: Sequence[Dataset]) -> Dataset:
    """The rows of each table in turn. Columns that one lacks are blank there."""
    return Dataset(
        pd.concat([table.rows for table in tables], ignore_index=True).fillna(""),
        pd.concat([table.features for table in tables], ignore_index=True),
        np.concatenate([table.labels for table in tables]),
        [context for table in tables for context in table.contexts],
        ignored={heading: why for table in tables for heading, why in table.ignored.items()},
        left_out=sum((table.left_out for table in tables), Counter()),
        names_patients=all(table.names_patients for table in tables),
    )


def labelled_rows(table: Dataset, lesion_type: str = "all", name: str = "the table") -> Dataset:
    """The rows that can be learnt from. An infinite value counts as missing."""
    if np.isnan(table.labels).all():
        raise InputError(f"No row of {name} has a label. Give it a `label` column of benign and malignant.")
    reasons = np.array([reason and f"unscorable: {reason}" for reason in table.column(UNSCORABLE)], object)
    if lesion_type != "all":
        reasons[table.lesion_types != lesion_type] = f"not of type {lesion_type}"
    reasons[np.isnan(table.labels)] = "no label"
    kept = table.without(reasons)
    if not len(kept.rows):
        raise InputError(f"No row of {name} is left to use: {kept.describe_left_out()}.")
    values = kept.features.to_numpy(dtype=float)
    features = pd.DataFrame(np.where(np.isinf(values), np.nan, values), columns=kept.features.columns)
    return replace(kept, features=features, labels=kept.labels.astype(int))


def has_patients(data: Dataset, least: int = 2) -> bool:
    """Whether each class has enough patients; two are needed for an interval."""
    return min(data.patients_by_class()) >= least


def require_patients(data: Dataset, least: int, subject: str) -> None:
    benign, malignant = data.patients_by_class()
    if not benign or not malignant:
        only = "malignant" if malignant else "benign"
        raise InputError(f"{subject} has one class only: every lesion is {only}. Add lesions of the other.")
    if min(benign, malignant) < least:
        raise InputError(
            f"{subject} has too few patients: {benign} with benign and {malignant} with malignant lesions. "
            f"At least {least} of each are needed."
        )


def require_one_origin(contexts: Sequence[ScoringContext]) -> None:
    if 0 < (synthetic := sum(context.synthetic for context in contexts)) < len(contexts):
        raise InputError(
            f"The rows mix {synthetic} synthetic with {len(contexts) - synthetic} real lesions. "
            "Remove one kind."
        )


def require_one_kind(contexts: Sequence[ScoringContext], keys: Sequence[str]) -> None:
    """Rows whose `keys` were measured in different ways, or simulated and real ones, cannot share a model."""
    if len(modalities := {context.modality or "none" for context in contexts}) > 1:
        raise InputError(f"The rows mix modalities: {', '.join(sorted(modalities))}. Train on one at a time.")
    require_one_origin(contexts)
    methods = {json.dumps(context.method, sort_keys=True): context.method for context in contexts}
    for first, second in combinations(methods.values(), 2):
        if conflict := method_conflict(contexts[0].modality, first, second, keys):
            raise InputError(
                f"The rows were measured with different settings: some with {conflict}. "
                "Measure all cases with the same settings."
            )
