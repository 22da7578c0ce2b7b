"""What a modality gives in order to have its shipped models rebuilt, and the steps that recipes share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..case.analysis import measure_exam
from ..case.exam import Exam
from ..case.marks import Mark
from ..case.request import CaseRequest
from ..case.results import LesionResult
from ..core.progress import Progress
from ..learning.dataset import Dataset
from ..learning.training import Training

Card = dict[str, Any]
"""The numbers that the manual quotes for a model."""
TERM = "term."
"""Starts the heading of a column with the readers' answer to a question, such as `margin`, if it is known."""


@dataclass(frozen=True)
class Recipe:
    data_set: str
    """The public set's folder, which holds `cases.csv`."""
    measure: Callable[[Path, Path, Progress], tuple[Dataset, Card]]
    """That sheet to a table of marks. It writes any networks that it fits to the given folder."""
    train: Callable[[str, Dataset], dict[str, Training]]
    """From a model's name and that table: the "shipped" training, and any that the card sets beside it."""
    groups: Callable[[Dataset], Mapping[str, np.ndarray]]
    """Which lesions belong to each group that the card reports on, beside "all"."""
    quoted_group: str = "all"
    """The one whose validation a score quotes."""
    term_keys: Mapping[str, list[str]] = field(default_factory=dict)
    """The features of each term model, the pretrained ones last."""
    lesions_withheld: float = 0.0
    """The share of real lesions that the check for normal tissue may cost."""


def measure_mark(modality: str, exam: Exam, mark: Mark) -> LesionResult:
    request = CaseRequest(modality, [], [mark], {"input_check": False})
    return measure_exam(exam, request, survey=False).lesions[0]


def table_of(marks: Iterable[tuple[dict[str, str], LesionResult]]) -> Dataset:
    """From each mark's text columns and its result. Marks on normal tissue have no `label`."""
    described, results = zip(*(mark for mark in marks if not mark[1].unscorable), strict=True)
    rows = pd.DataFrame(described).fillna("").assign(split="", reader="")
    labels = rows.pop("label").map({"benign": 0, "malignant": 1}).to_numpy(float)
    features = pd.DataFrame([result.features for result in results], dtype=float)
    return Dataset(rows, features, labels, [replace(result.context, acquisition={}) for result in results])
