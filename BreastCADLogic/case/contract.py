"""What a modality's folder contributes. Nothing outside those folders knows a modality by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from ..core.feature import Feature
from ..files.dicom.inventory import Inventory
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.mask import Mask
from .exam import Exam, Lesion
from .marks import Mark
from .measurement import Assessment, Descriptor, LesionMeasurement, Measurement
from .request import CaseRequest
from .settings import Settings

ExamT = TypeVar("ExamT", bound=Exam)
SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class FrameAxis:
    """What tells the frames of a series apart."""

    setting: str
    """The setting, and the attribute of the exam, with one value per frame, such as `times_s`."""
    title: str
    unit: str


@dataclass(frozen=True)
class Companion:
    """Another sequence that the same export may hold, and what of it is given beside each lesion."""

    modality: str
    features: Mapping[str, str]
    """From its keys to those that they get here, where they are measured in an outline carried over."""
    facts: tuple[str, ...]
    map_name: str


@dataclass(frozen=True, kw_only=True)
class Modality(Generic[ExamT, SettingsT]):
    name: str
    """Its folder, its word in commands and the prefix of its feature keys."""
    title: str
    settings: type[SettingsT]
    features: Sequence[Feature]
    feature_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The keys of the arms of published protocols, by names that `learning.protocols` asks for."""
    marks: tuple[str, ...]
    """The kinds of mark that it takes, the usual one first."""
    frame_axis: FrameAxis | None = None
    """None where each frame is a view with a grid of its own."""

    read: Callable[[Sequence[Path], SettingsT], ExamT]
    """Files to an exam. Also reads one NRRD file per frame, which is what the scene hands over."""
    read_beside: Callable[[Inventory, Grid], ExamT | None] | None = None
    """Its exam in an export that was read for another modality, whose grid is given; None if it has none."""
    companions: tuple[Companion, ...] = ()
    prepare: Callable[[ExamT, SettingsT], object] | None = None
    """Finds and caches what any analysis of the exam needs. The panel has it done while the user marks."""
    segment: Callable[[ExamT, Mark, SettingsT], Mask] | None = None
    """A seed, box or ellipse, whose `view` is set, to the lesion's mask."""
    detect: Callable[[ExamT, SettingsT], list[Mask]] | None = None
    """The few lesions of an unmarked exam that matter, the most distinct first."""
    measure: Callable[[ExamT, Lesion, SettingsT], LesionMeasurement]
    """Every feature of one lesion, with its maps and plots."""
    summarize: Callable[[ExamT, Sequence[Lesion], SettingsT], Measurement] | None = None
    """Landmarks, and facts about the lesions taken together."""
    survey: Callable[[ExamT, Sequence[Lesion], SettingsT], Measurement] | None = None
    """Whole-exam maps, which replace lesion maps of their name. Cohorts skip it, so it gives no features."""
    assess: Callable[[Mapping[str, float | None], SettingsT], list[Assessment]] | None = None
    """Published rules from features and the reader's findings. Cheap: the panel calls it on every tick."""
    headline_facts: tuple[str, ...] = ()
    """How the titles start of those facts that are shown with the main measurements."""
    descriptors: tuple[str, ...] = ()
    """The settings of role "lesion" by which a reader states BI-RADS findings, such as `margin`."""
    suggest: Callable[[Mapping[str, float | None]], list[Descriptor]] | None = None
    """Findings from a lesion's features, for those descriptors that can be judged from them."""
    backdrop: Callable[[ExamT], int] | None = None
    """The frame on which lesions show best, where there is a frame axis."""

    shipped_models: tuple[str, ...] = ()
    """Names in `models/`. By default a lesion is scored by the first that can score it.

    Those that need the pretrained weights have "fused" in their names.
    """
    write_phantom: Callable[[Path, int, bool], CaseRequest]
    """(folder, random seed, malignant) to a small simulated case, marked by its true mask or an ellipse."""

    def view_image(self, exam: ExamT, view: int) -> Image:
        """The image that lesions in `view` are drawn on."""
        return exam.frames[self.backdrop(exam) if self.backdrop else view]

    def findings(self, features: Mapping[str, float | None], settings: SettingsT) -> list[Descriptor]:
        """Each descriptor as the reader stated it, or else as it is suggested."""
        found = {each.key: each for each in self.suggest(features)} if self.suggest else {}
        for key in self.descriptors:
            if stated := getattr(settings, key):
                found[key] = Descriptor(key, stated, suggested=False)
        return [found[key] for key in self.descriptors if key in found]

    def view_count(self, exam: ExamT) -> int:
        return 1 if self.frame_axis else len(exam.frames)
