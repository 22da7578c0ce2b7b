"""B-mode ultrasound with strain elastography (after Lo 2015)."""

from ..case.contract import Modality
from ..case.marks import Box, Mark
from ..imaging.mask import Mask
from .catalogue import FEATURES
from .measure import EMBEDDED_MODEL, FUSED_MODEL, TERMS, measure_lesion, suggest_descriptors
from .phantom import write_phantom
from .reading import UltrasoundExam, read_ultrasound
from .segmentation import Segmenter
from .settings import UltrasoundSettings

UNSCALED = "-unscaled"
"""Ends the name of a model for pictures without a pixel size."""


def _segment(exam: UltrasoundExam, mark: Mark, settings: UltrasoundSettings) -> Mask:
    assert isinstance(mark, Box)
    return Segmenter(exam.pictures[mark.view or 0], mark).mask(check=settings.input_check)


MODALITY = Modality(
    name="ultrasound",
    title="Ultrasound",
    settings=UltrasoundSettings,
    features=[*FEATURES, TERMS.feature],
    marks=("box", "mask"),
    read=read_ultrasound,
    segment=_segment,
    measure=measure_lesion,
    descriptors=("shape", "orientation", "margin", "echo_pattern", "posterior"),
    suggest=suggest_descriptors,
    shipped_models=(FUSED_MODEL, FUSED_MODEL + UNSCALED, EMBEDDED_MODEL, EMBEDDED_MODEL + UNSCALED),
    write_phantom=write_phantom,
)
