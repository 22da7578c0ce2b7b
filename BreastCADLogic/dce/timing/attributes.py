"""Frame times in the keys of a NRRD header, where Slicer also puts the attributes of a node."""

from collections.abc import Iterable

import numpy as np

from ...core.errors import InputError
from ...files.volumes.images import VolumeFile
from .frame_times import ASK_FOR_TIMES, across_midnight

TIMES_KEY = "BreastCAD_times_s"
CLOCK_LABELS = ("AcquisitionTime", "SeriesTime", "ContentTime", "TriggerTime", "DeltaStartTime")
SECONDS_PER_UNIT = {"ms": 1e-3, "s": 1.0, "sec": 1.0}


def times_metadata(times_s: Iterable[float]) -> dict[str, str]:
    """The header key with which a 4D NRRD file carries its times from injection."""
    return {TIMES_KEY: ",".join(repr(float(time)) for time in times_s)}


def labelled_starts_s(file: VolumeFile, frame_count: int) -> tuple[str, np.ndarray]:
    """The clock with which Slicer labelled the frames, and its times. InputError if they are no times."""
    values, name, unit = file.frame_labels()
    if len(values) != frame_count:
        cause = f"The times of the {frame_count} frames are not recorded"
    elif name == "Time":
        cause = (
            "The frames are labelled with TR times their number, which Slicer makes up if it finds no times"
        )
    elif name not in CLOCK_LABELS or unit not in SECONDS_PER_UNIT:
        cause = f"The frames are labelled by {name or 'number'} ({unit or 'no unit'}), not by time"
    else:
        return name, across_midnight(values * SECONDS_PER_UNIT[unit])
    raise InputError(f"{cause}. {ASK_FOR_TIMES}")
