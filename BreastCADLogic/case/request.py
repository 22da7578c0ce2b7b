"""One case to analyse, as the command, a cohort row and the panel all state it."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .marks import Mark


@dataclass(frozen=True)
class CaseRequest:
    """One case to analyse.

    Parameters
    ----------
    modality
        "dce", "dwi", "ultrasound" or "mammography".
    inputs
        The exam's folder or files.
    marks
        Where the lesions are: a `MaskFile`, `Outline`, `Seed`, `Box` or `Ellipse` each, as the modality
        allows. A DCE exam with none is searched for candidates.
    """

    modality: str
    inputs: Sequence[Path]
    marks: Sequence[Mark] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values by field name of the modality's settings; the rest keep their defaults."""
    lesion_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Values that hold for one lesion alone, by its name."""
    model: str | Path | None = None
    """A model file or a shipped model's name. None uses the modality's shipped models, if it has any."""
    covariates: Mapping[str, str | float] = field(default_factory=dict)
    """The patient's clinical values that the model was trained with, such as {"age": 57}."""
    prevalence: float | None = None
    """The share of malignant lesions that probabilities assume. None uses the model's own."""

    def to_json(self) -> str:
        marks = [{"kind": mark.kind, **dataclasses.asdict(mark)} for mark in self.marks]
        return json.dumps(vars(self) | {"marks": marks}, default=os.fspath, sort_keys=True)
