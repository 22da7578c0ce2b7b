"""What a modality gives in order to have its shipped models rebuilt, and the steps that recipes share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..case.feature_rows import RowIdentity, write_feature_rows
from ..case.results import LesionResult
from ..core.progress import Progress
from ..learning.dataset import Dataset
from ..learning.feature_table import read_feature_table
from ..scoring.model import Model

Card = dict[str, Any]
"""The figures that the manual quotes for a model."""


@dataclass(frozen=True)
class Recipe:
    data_set: str
    """The public set's folder, which holds `cases.csv`."""
    build: Callable[[Path, Path, Progress], Iterable[tuple[Model, Card]]]
    """From that sheet and the output folder, into which it writes any file that is no model."""
    needs_weights: bool = False


def table_of(rows: Iterable[tuple[RowIdentity, LesionResult]]) -> Dataset:
    """The table that a cohort of these lesions would write."""
    with TemporaryDirectory() as folder:
        write_feature_rows(Path(folder) / "features.csv", rows)
        return read_feature_table(Path(folder) / "features.csv")
