"""Maps of the whole breast, for those who ask for them."""

from collections.abc import Sequence

from ..case.exam import Lesion
from ..case.measurement import Measurement
from .exam import DwiExam
from .maps import Fits
from .preprocessing import decay_curves, lesion_curves
from .settings import DwiSettings


def survey(exam: DwiExam, lesions: Sequence[Lesion], settings: DwiSettings) -> Measurement:
    """Every voxel that is brighter than air at the lowest b-value, and every voxel of a lesion."""
    if not settings.whole_breast:
        return Measurement()
    grid, inside = exam.frames[0].grid, exam.frames[0].voxels > exam.levels.least_tissue
    for lesion in lesions:
        inside[lesion.mask.window] |= lesion.mask.voxels
    fits = Fits(exam.b_values, decay_curves(exam, grid.whole, inside, settings), any_order=False)
    # A lesion is smoothed on its own, and the maps must hold what its features were measured on.
    for lesion in lesions:
        rows = lesion.mask.within(grid.whole)[inside]
        for name, values in Fits(exam.b_values, lesion_curves(exam, lesion.mask, settings)).values.items():
            fits.values[name][rows] = values
    del fits.curves  # They take a third as much memory as the maps.
    whole = Measurement()
    fits.add_maps(whole, inside, grid, settings)
    return whole
