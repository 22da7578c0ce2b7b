"""What a modality measures, in the terms that tables, reports and the scene all understand."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..core.errors import NotMeasurableError
from ..imaging.parameter_map import ParameterMap


@dataclass(frozen=True)
class PlotLine:
    title: str
    x: list[float]
    y: list[float]
    fitted: bool = False
    """A model's curve, drawn as a line in the colour of the measured series before it."""


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: list[PlotLine]


@dataclass(frozen=True)
class Assessment:
    """The outcome of a published rule, which needs no training."""

    key: str
    title: str
    value: str
    explanation: str = ""
    complete: bool = True
    """False where it only asks for what is missing, and so is no finding."""


@dataclass(frozen=True)
class Descriptor:
    """A BI-RADS finding, stated by the reader or suggested by the computer."""

    key: str
    """The setting by which the reader states it, such as `margin`."""
    term: str
    """In lower case, such as `spiculated`."""
    suggested: bool = True
    evidence: str = ""
    """A sentence on how well such suggestions were checked."""


@dataclass
class Measurement:
    """All that was measured on one lesion, or on the exam as a whole."""

    features: dict[str, float | None] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)
    """Why each feature that is None, and each map that is absent (as `maps.NAME`), could not be measured."""
    facts: dict[str, str] = field(default_factory=dict)
    """Results that are not for models, by title: the side, the frames used, the motion found."""
    landmarks: dict[str, list[float]] = field(default_factory=dict)
    """Points of the anatomy in LPS mm, by name, such as "Left nipple"."""
    maps: list[ParameterMap] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, values: Mapping[str, float], *, prefix: str = "", undefined: str = "") -> None:
        """Record features. One that is NaN or infinite is omitted, with `undefined` as its reason."""
        for name, value in values.items():
            if math.isfinite(value):
                self.features[prefix + name] = float(value)
            else:
                self.omit([prefix + name], undefined or "Its formula is undefined for this lesion.")

    def omit(self, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            self.omitted[key] = reason
            if not key.startswith("maps."):
                self.features[key] = None

    @contextmanager
    def attempt(self, keys: Iterable[str]) -> Iterator[None]:
        """Omit those of `keys` that the block has not measured if it raises `NotMeasurableError`."""
        try:
            yield
        except NotMeasurableError as reason:
            made = {*self.features, *(f"maps.{part.name}" for part in self.maps)}
            self.omit([key for key in keys if key not in made], str(reason))


@dataclass
class LesionMeasurement(Measurement):
    unscorable: str = ""
    """Why no model may score this lesion, such as a poor fit."""
    doubt: str = ""
    """Why the shipped models may not: it is unlike what they learnt from."""
    method: dict[str, object] = field(default_factory=dict)
    """What its record of the method holds beyond the settings."""
