"""Reads a DCE exam from DICOM, one 4D file, or one file per frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import InputError
from ...files.mri import MriVolumes, read_mri
from ..exam import DceExam
from ..timing.attributes import TIMES_KEY, labelled_starts_s
from ..timing.dicom import phase_sort_keys, read_clock
from ..timing.frame_times import Clock, checked_arrival, clock_times, given_times
from . import phases
from .missing import checked_times
from .series import choose_dynamic_series

if TYPE_CHECKING:
    from ..settings import DceSettings


def read_dce(paths: Sequence[Path], settings: "DceSettings") -> DceExam:
    """Read the phases of a dynamic exam and their times.

    Parameters
    ----------
    paths
        DICOM folders, zips and files, which may hold other series too; or one 4D file; or a file per frame.
    settings
        Those that describe the exam, such as `times_s` and `series`, replace what the files say.
    """
    volumes = read_mri(
        paths,
        lambda found: choose_dynamic_series(found, settings.series),
        phase_sort_keys,
        slab=settings.slab,
    )
    inventory = volumes.inventory
    if len(volumes.frames) < 2:
        name = f"Series {volumes.firsts[0].series_number}" if inventory else volumes.files[0].path.name
        remedy = inventory.contents() if inventory else "Give a 4D file, or one file per frame."
        raise InputError(f"{name} holds one volume, but a dynamic exam needs at least two. {remedy}")
    if inventory:
        if clock := read_clock(volumes.headers):
            volumes = volumes.select(np.argsort(clock.starts_s).tolist())
        elif settings.times_s is not None:
            volumes = phases.in_known_order(volumes, paths)
        if not settings.series:
            volumes = phases.on_one_scale(phases.without_redated_copies(volumes))

    if settings.times_s is not None:
        times = given_times(settings.times_s, volumes.voxels, "Frame times are as given.")
    elif inventory:
        times = checked_times(volumes, inventory)
    elif TIMES_KEY in volumes.files[0].metadata:
        stated_s = volumes.files[0].numbers(TIMES_KEY).tolist()
        times = given_times(stated_s, volumes.voxels, "Frame times come from the file's header.")
    else:
        source, starts_s = labelled_starts_s(volumes.files[0], len(volumes.frames))
        volumes = volumes.select(np.argsort(starts_s).tolist())
        times = clock_times(Clock(source, np.sort(starts_s)), checked_arrival(volumes.voxels))

    own = _sequence(volumes)
    sequence: dict[str, Any] = {name: getattr(settings, name) or own[name] for name in own}
    return DceExam(
        frames=volumes.frames,
        times_s=times.times_s,
        **sequence,
        found={"times_s": times.times_s.tolist()}
        | {name: value for name, value in sequence.items() if value},
        acquisition=volumes.acquisition() | {"injection_time": times.injection},
        notes=volumes.notes() + times.notes,
        warnings=times.warnings + volumes.warnings(),
        synthetic=volumes.synthetic or settings.synthetic,
        sources=volumes.sources(),
        inventory=inventory,
        is_oriented=volumes.is_oriented,
    )


def _sequence(volumes: MriVolumes) -> dict[str, float | None]:
    """From DICOM, or from the keys in which Slicer passes them on."""

    def stated(keyword: Any) -> float | None:
        if volumes.headers:
            values = volumes.firsts[0].numbers(keyword)
        else:
            values = tuple(volumes.files[0].numbers(f"MultiVolume.DICOM.{keyword}"))
        return float(values[0]) if len(values) == 1 and values[0] > 0 else None

    field = stated("MagneticFieldStrength")
    return {
        "repetition_time_ms": stated("RepetitionTime"),
        "flip_angle_deg": stated("FlipAngle"),
        "field_strength_t": field / 10_000
        if field and field > 100
        else field,  # Older GE scanners use gauss.
    }
