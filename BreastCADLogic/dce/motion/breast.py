"""Whole-breast motion correction: each frame that moved is warped onto the one that lesions are shown on."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ...core.errors import NotMeasurableError
from ...imaging.coarse import dilated
from ...imaging.image import Image
from ...imaging.mask import Mask
from ..anatomy import Anatomy, exam_anatomy
from ..dynamics import Dynamics
from ..exam import DceExam
from ..settings import DceSettings
from .field import Field, Registration
from .resampling import warped

_found: "WeakKeyDictionary[DceExam, BreastMotion]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class BreastMotion:
    acquired: Dynamics
    anatomy: Anatomy
    fields: dict[int, Field] = field(default_factory=dict)
    """For each frame that moved."""
    shifts_mm: dict[int, float] = field(default_factory=dict)
    """For each of those, the shift that 5% of the breasts' detail exceeds."""
    unmatched: list[int] = field(default_factory=list)
    """Frames that share too little detail with the others, and are left as they are."""

    @cached_property
    def corrected(self) -> tuple[Dynamics, np.ndarray]:
        """The frames, and the flat indices of the voxels whose tissue left the image in one of them."""
        frames, unseen = list(self.acquired.frames), [np.zeros(0, int)]
        for frame, moved in self.fields.items():
            # The air that the skin moved into must be cleared too.
            near = dilated(self.anatomy.inside, self.anatomy.grid, self.shifts_mm[frame] + 2)
            frames[frame], lost = warped(frames[frame], moved, Image(near, self.anatomy.grid))
            unseen.append(lost)
        return Dynamics(frames, self.acquired.timeline), np.concatenate(unseen)

    def coarse(self, frame: int) -> np.ndarray:
        """A corrected frame on the anatomy's grid."""
        image = self.anatomy.coarse(self.acquired.frames[frame])
        if frame in self.fields:
            image, _ = warped(image, self.fields[frame], Image(self.anatomy.inside, image.grid))
        return image.voxels

    def describe(self) -> str:
        text = "None found"
        if self.shifts_mm:
            text = f"Corrected {_named(self.shifts_mm)}, by up to about {max(self.shifts_mm.values()):.0f} mm"
        return text + (f"; {_named(self.unmatched)} could not be matched" if self.unmatched else "")

    def onto(self, frame: int) -> "BreastMotion":
        """The same motion, undone onto the position of another frame."""
        if frame not in self.fields:
            return self
        grid, anchor = self.fields[frame].grid, self.fields[frame].amplitudes_mm
        fields = {other: Field(grid, -anchor) for other in range(len(self.acquired.frames))}
        fields |= {other: Field(grid, own.amplitudes_mm - anchor) for other, own in self.fields.items()}
        del fields[frame]
        return replace(self, fields=fields, shifts_mm=dict.fromkeys(fields, max(self.shifts_mm.values())))


def breast_motion(exam: DceExam, settings: DceSettings) -> BreastMotion:
    """The motion of the breasts, found once per exam; none unless the settings correct it."""
    anatomy = exam_anatomy(exam, settings)
    if settings.motion != "deformable":
        return BreastMotion(Dynamics.of(exam), anatomy)
    if exam not in _found:
        _found[exam] = _find(exam, anatomy)
    return _found[exam]


def exam_dynamics(exam: DceExam, settings: DceSettings) -> Dynamics:
    """The exam's frames with the breasts' motion undone. A frame that did not move is the very same image."""
    return breast_motion(exam, settings).corrected[0]


def _find(exam: DceExam, anatomy: Anatomy) -> BreastMotion:
    motion = BreastMotion(Dynamics.of(exam), anatomy)
    window = anatomy.grid.grow(Mask.from_voxels(anatomy.inside, anatomy.grid).window, 6)
    backdrop = motion.acquired.timeline.backdrop
    registration = Registration(anatomy.coarse(exam.frames[backdrop]).crop(window), anatomy.breast_mask)
    for frame in sorted(set(range(len(exam.frames))) - {backdrop}):
        try:
            if found := registration.motion_to(anatomy.coarse(exam.frames[frame]).crop(window)):
                motion.fields[frame], motion.shifts_mm[frame] = found
        except NotMeasurableError:
            motion.unmatched.append(frame)
    return motion


def _named(frames: Collection[int]) -> str:
    return f"frame{'s' * (len(frames) > 1)} {', '.join(str(frame + 1) for frame in sorted(frames))}"
