"""What DCE-MRI contributes to the path of a case."""

from typing import Any

from .. import dce
from ..case.contract import FrameAxis, Modality
from . import catalogue, tofts_features
from .exam import DceExam
from .kaiser import assess
from .quantitative import measure as quantitative
from .settings import DceSettings
from .timeline import Timeline


def _on_first_use(name: str) -> Any:
    """Listing the settings or features, as every command does, must not import the image code."""
    return lambda *arguments: getattr(dce, name)(*arguments)


MODALITY: Modality[DceExam, DceSettings] = Modality(
    name="dce",
    title="DCE-MRI",
    settings=DceSettings,
    features=[*catalogue.FEATURES, *tofts_features.FEATURES, *quantitative.FEATURES],
    marks=("mask", "seed"),
    frame_axis=FrameAxis("times_s", "Time from injection", "s"),
    read=_on_first_use("read_dce"),
    segment=_on_first_use("segment_lesion"),
    measure=_on_first_use("measure_lesion"),
    survey=_on_first_use("survey_exam"),
    assess=assess,
    backdrop=lambda exam: Timeline(exam.times_s).backdrop,
    write_phantom=_on_first_use("write_phantom"),
)
