"""Maps of the whole breast, for those who ask for them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import Measurement
from .exam import DwiExam
from .maps import Protocol, as_maps, voxel_values
from .preprocessing import correction_of, decay_curves, lesion_curves
from .settings import DwiSettings

VOXELS_AT_ONCE = 200_000


def survey(exam: DwiExam, lesions: Sequence[Lesion], settings: DwiSettings) -> Measurement:
    """Every voxel that is brighter than air at the lowest b-value, and every voxel of a lesion."""
    if not settings.whole_breast:
        return Measurement()
    first, protocol = exam.frames[0], Protocol(exam.b_values)
    inside = first.voxels > correction_of(exam, settings).levels.least_tissue
    for lesion in lesions:
        inside[lesion.mask.window] |= lesion.mask.voxels
    curves = decay_curves(exam, first.grid.whole, inside, settings)
    rows = np.flatnonzero(inside)
    for lesion in lesions:
        own = np.flatnonzero(lesion.mask.within(first.grid.whole))
        curves.signal[rows.searchsorted(own)] = lesion_curves(exam, lesion.mask, settings).signal
    parts = defaultdict(list)
    for start in range(0, max(len(curves.signal), 1), VOXELS_AT_ONCE):
        fits = protocol.fit(curves.of(slice(start, start + VOXELS_AT_ONCE)))
        for name, values in voxel_values(fits).items():
            parts[name].append(values)
    del curves
    whole = Measurement(
        maps=as_maps(
            {name: np.concatenate(parts.pop(name)) for name in list(parts)}, inside, first.grid, settings
        )
    )
    protocol.omit_unsupported_maps(whole)
    return whole
