"""Reads a DCE exam from DICOM, one 4D file, or one file per frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..imaging.file_order import names_volumes, volume_paths
from ..imaging.frame_labels import numbers_in
from ..imaging.image import Image
from ..imaging.series import sampling_of
from ..imaging.volume_files import read_volumes
from .exam import DceExam
from .timing import FrameTimes, given_times
from .timing_attributes import times_from_attributes

if TYPE_CHECKING:
    from .settings import DceSettings

AS_GIVEN = "Frame times are as given."


def read_dce(paths: Sequence[Path], settings: "DceSettings") -> DceExam:
    paths = [Path(path) for path in paths]
    exam = _read_volume_files(paths, settings) if names_volumes(paths) else _read_dicom(paths, settings)
    exam.synthetic |= settings.synthetic
    return exam


def _read_volume_files(inputs: Sequence[Path], settings: "DceSettings") -> DceExam:
    paths, notes = volume_paths(inputs)
    volumes = read_volumes(paths)
    if len(volumes.frames) < 2:
        raise InputError(
            f"{paths[0].name} holds one volume, but a dynamic exam needs one before contrast and at least "
            "one after. Give a 4D file, or one file per frame."
        )
    voxels = [frame.voxels for frame in volumes.frames]
    if settings.times_s is None:
        times = times_from_attributes(volumes.metadata, voxels)
    else:
        times = given_times(settings.times_s, voxels, AS_GIVEN)

    def attribute(name: str) -> float | None:
        values = numbers_in(volumes.metadata.get(f"MultiVolume.DICOM.{name}", ""))
        return float(values[0]) if len(values) == 1 and values[0] > 0 else None

    return _exam(
        volumes.frames,
        times,
        notes,
        synthetic=volumes.synthetic,
        repetition_time_ms=attribute("RepetitionTime"),
        flip_angle_deg=attribute("FlipAngle"),
    )


def _read_dicom(paths: Sequence[Path], settings: "DceSettings") -> DceExam:
    raise InputError("DICOM cannot be read yet.")


def _exam(frames: Sequence[Image], times: FrameTimes, notes: list[str], **fields: Any) -> DceExam:
    return DceExam(
        frames=[frames[index] for index in times.order],
        times_s=times.times_s,
        found={"times_s": times.times_s.tolist()},
        acquisition=sampling_of(frames[0].grid) | {"injection_time": times.injection},
        notes=notes + times.notes,
        warnings=times.warnings,
        **fields,
    )
