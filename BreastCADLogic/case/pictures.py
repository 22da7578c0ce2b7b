"""What the modalities of 2D pictures share: several views of one patient, and two settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..core.errors import InputError
from ..core.options import option
from ..features.pretrained.weights import HOW_TO_INSTALL, installed
from ..files.pictures.reading import Picture, read_picture
from .exam import Exam
from .finding import LOCATION
from .measurement import LesionMeasurement
from .settings import Settings

_SIDES = {"L": "Left breast", "R": "Right breast"}


@dataclass(frozen=True, kw_only=True)
class PictureSettings(Settings):
    pretrained: bool = option(
        True,
        "processing",
        "Pretrained features",
        "Measure them, and score with the fused model, if the pretrained weights are installed.",
    )
    input_check: bool = option(
        True,
        "processing",
        "Input check",
        "The shipped models give no score to normal tissue or other kinds of picture; your own only warn.",
    )


@dataclass(kw_only=True, eq=False)
class PictureExam(Exam):
    pictures: list[Picture]
    """One for each view."""

    @classmethod
    def of(cls, pictures: list[Picture]) -> Self:
        sizes_mm = [size for picture in pictures for size in picture.pixel_mm or (0.0, 0.0)]
        if sizes_mm == sizes_mm[:2] * len(pictures):
            sizes_mm = sizes_mm[:2]
        sources = [picture.source for picture in pictures if picture.source]
        warnings = [warning for picture in pictures for warning in picture.warnings]
        if len({picture.study for picture in pictures} - {None}) > 1:
            warnings.append("The pictures are from different studies. Check that they show the same visit.")
        return cls(
            frames=[picture.image for picture in pictures],
            pictures=pictures,
            found={"pixel_mm": sizes_mm} if all(sizes_mm) else {},
            notes=list(dict.fromkeys(note for picture in pictures for note in picture.notes)),
            warnings=list(dict.fromkeys(warnings)),
            synthetic=any(picture.synthetic for picture in pictures),
            sources=sources if len(sources) == len(pictures) else [],
        )

    def new_measurement(self, view: int, settings: PictureSettings) -> LesionMeasurement:
        """With the facts that need no measuring."""
        facts = {LOCATION: side} if (side := _SIDES.get(self.pictures[view].laterality)) else {}
        if settings.pretrained and not installed():
            facts["Pretrained features"] = (
                f"Not measured, since their weights are not installed. {HOW_TO_INSTALL}"
            )
        return LesionMeasurement(facts=facts)


def read_views(paths: Sequence[Path], pixel_mm: tuple[float, ...] | None, frame: int | None) -> list[Picture]:
    """`pixel_mm` is one size, a width and a height, or a width and a height for each picture."""
    if not paths:
        raise InputError("No picture was given. Give one for each view.")
    stated = [pixel_mm or None] * len(paths)
    if pixel_mm and len(pixel_mm) > 2:
        if len(pixel_mm) != 2 * len(paths):
            raise InputError(
                f"The pixel size has {len(pixel_mm)} numbers for {len(paths)} image(s). "
                "Give one size, a width and a height, or a width and a height for each image."
            )
        stated = list(zip(pixel_mm[::2], pixel_mm[1::2], strict=True))
    pictures = [
        read_picture(path, pixel_mm=size, frame=frame) for path, size in zip(paths, stated, strict=True)
    ]
    if len({picture.patient for picture in pictures} - {None}) > 1:
        raise InputError("The pictures are of different patients. Give the views of one patient's lesion.")
    return pictures
