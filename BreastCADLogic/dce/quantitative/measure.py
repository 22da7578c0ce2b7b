"""Quantitative Tofts parameters of one lesion, as features, maps and a plot."""

from ...case.measurement import Measurement
from ...features.catalogue import Feature
from ...imaging.image import Image
from ...imaging.mask import Mask
from ..exam import DceExam
from .settings import QuantitativeSettings

FEATURES: list[Feature] = []


def add_quantitative(
    measurement: Measurement, frames: list[Image], mask: Mask, exam: DceExam, settings: QuantitativeSettings
) -> None:
    if settings.t1_ms or settings.t1_map or settings.t1_images:
        raise NotImplementedError
