"""An ultrasound exam, and how picture files become one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..case.pictures import PictureExam, read_views
from ..core.errors import InputError
from .elastogram import Elastogram
from .settings import UltrasoundSettings

MOST_VIEWS = 2


@dataclass(kw_only=True, eq=False)
class UltrasoundExam(PictureExam):
    """The B-mode pictures of a case, with its strain elastogram if it has one."""

    elastogram: Elastogram | None = None

    def stored_frames(self) -> list[np.ndarray]:
        """With their colour, which decides what counts as tissue."""
        return [each.image.voxels if each.rgb is None else each.rgb[np.newaxis] for each in self.pictures]


def read_ultrasound(paths: Sequence[Path], settings: UltrasoundSettings) -> UltrasoundExam:
    if len(paths) > MOST_VIEWS:
        raise InputError(
            f"An ultrasound exam is one B-mode picture or two views at right angles, but {len(paths)} files "
            "were given. Give an elastogram with “Strain image”."
        )
    exam = UltrasoundExam.of(read_views(paths, settings.pixel_mm, settings.frame))
    for path, picture in zip(paths, exam.pictures, strict=True):
        if picture.modality not in ("", "US", "OT"):
            raise InputError(
                f"{path.name} is not an ultrasound picture: its DICOM modality is {picture.modality}. "
                "Give a B-mode picture."
            )
    # The published features' scales depend on it, so a model trained one way flags the other.
    known = all(picture.pixel_mm or picture.regions for picture in exam.pictures)
    exam.acquisition["pixel_size"] = "known" if known else "unknown"
    if settings.strain or settings.strain_pane or settings.strain_offset:
        exam.elastogram = Elastogram(exam.pictures[0], settings)
        exam.notes += exam.elastogram.notes
        exam.synthetic |= exam.elastogram.picture.synthetic
    elif settings.colour_bar:
        raise InputError("A colour bar was given without an elastogram. Add “Strain image” or “Strain pane”.")
    return exam
