"""Maps of the whole breast, for those who ask for them."""

from collections.abc import Sequence

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import Measurement
from .exam import DwiExam
from .maps import SupportedModels
from .preprocessing import decay_curves, lesion_curves
from .settings import DwiSettings

VOXELS_AT_ONCE = 200_000


def survey(exam: DwiExam, lesions: Sequence[Lesion], settings: DwiSettings) -> Measurement:
    """Every voxel that is brighter than air at the lowest b-value, and every voxel of a lesion."""
    if not settings.whole_breast:
        return Measurement()
    first, protocol = exam.frames[0], SupportedModels(exam.b_values)
    inside = first.voxels > exam.levels.least_tissue
    for lesion in lesions:
        inside[lesion.mask.window] |= lesion.mask.voxels
    curves = decay_curves(exam, first.grid.whole, inside, settings)
    starts = range(0, max(len(curves.signal), 1), VOXELS_AT_ONCE)
    parts = [protocol.fit(curves.of(slice(start, start + VOXELS_AT_ONCE))) for start in starts]
    del curves
    values = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    # A lesion is smoothed on its own, and the maps must hold what its features were measured on.
    for lesion in lesions:
        rows = lesion.mask.within(first.grid.whole)[inside]
        for name, fitted in protocol.fit_lesion(lesion_curves(exam, lesion.mask, settings)).items():
            values[name][rows] = fitted
    whole = Measurement()
    protocol.add_maps(whole, values, inside, first.grid, settings)
    return whole
