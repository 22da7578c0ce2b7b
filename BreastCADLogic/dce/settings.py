"""The settings of a DCE analysis."""

from dataclasses import dataclass
from typing import Literal

from ..case.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class DceSettings(Settings):
    times_s: tuple[float, ...] | None = option(
        None,
        "exam",
        "Frame times (s)",
        "Seconds from injection to the middle of each frame; at most 0 before contrast.",
        alias="times",
    )
    series: tuple[float, ...] | None = option(
        None, "processing", "Series numbers", "The DICOM series to read, in place of the automatic choice."
    )
    lesion_type: Literal["mass", "non-mass"] = option(
        "mass", "lesion", "Lesion type", "Shape is measured for masses only.", shortcuts=("non-mass",)
    )
    plasma_curve: Literal["slow", "medium", "fast"] = option(
        "slow", "method", "Plasma curve", "The bi-exponential input of the percent-enhancement Tofts fit."
    )
