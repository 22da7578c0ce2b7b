"""How well the models explain a lesion's signal, and so whether it may be scored."""

import math

import numpy as np

from ..case.measurement import LesionMeasurement
from ..core.errors import NotMeasurableError
from ..imaging.image import Image
from ..imaging.mask import Mask
from .catalogue import CLINICAL, FIT_TITLES
from .exam import DwiExam
from .maps import Fits

LEAST_R_SQUARED = 0.8
LEAST_SHARE_WITH_SIGNAL = 0.5
LEAST_WEIGHTED_BACKGROUNDS = 1.5
"""Nearer to the level of air, noise adds over a fifth to the signal, and the ADC is far too low."""
MOST_EXCESS = 0.1
"""Of a frame's log signal over the line through its neighbours'. Drift of gain stays well below it."""
LEAST_EXCESS_SHARE = 0.03
"""Of the first frame's signal. A tail that has sunk into the noise wanders by less."""
RIM_MM = 6.0
STANDARD_ERRORS = 4
LEAST_VOXELS_FOR_ERRORS = 8


def add_fit_quality(measured: LesionMeasurement, fits: Fits) -> str:
    """Add each fit's mean R², and say why the fits are too poor to score, if they are."""
    curves, means = fits.curves, {}
    for name in FIT_TITLES:
        with measured.attempt([key := f"dwi.r_squared.{name}"]):
            if fits.require(name).used.sum() == 2:
                raise NotMeasurableError("A line through two b-values always fits, so R² says nothing.")
            if not (fitted := np.isfinite(r_squared := fits.values[f"{name}_r_squared"])).any():
                raise NotMeasurableError("No voxel of the lesion could be fitted.")
            means[name] = measured.features[key] = float(r_squared[fitted].mean(dtype=float))
    if len(means) > 1:
        # Over a wide range of b, sound tissue is not mono-exponential either: the other models decide.
        means.pop("adc", None)
    worst = min(means, key=means.__getitem__, default=None)
    # R² cannot judge two b-values, nor voxels that were not fitted.
    with_signal = curves.is_tissue.mean()
    if with_signal < LEAST_SHARE_WITH_SIGNAL:
        return (
            f"Only {with_signal:.0%} of the lesion's voxels have a decaying signal above the noise. "
            "Check that the mask lies on the lesion."
        )
    if worst and means[worst] < LEAST_R_SQUARED:
        return (
            f"{FIT_TITLES[worst]} fit: mean R² {math.floor(means[worst] * 100) / 100} is below "
            f"{LEAST_R_SQUARED}. Check for motion, low signal or a misplaced mask."
        )
    if model := fits.models.get(CLINICAL):
        weighted = np.flatnonzero(model.used)[-1]
        if np.mean(curves.signal[:, weighted] < LEAST_WEIGHTED_BACKGROUNDS * curves.background) > 0.5:
            return (
                f"At b = {model.b_values[weighted]:g} most of the lesion is as dark as the noise, "
                "so its diffusivities come out too low."
            )
    return ""


def add_signal_to_noise(measured: LesionMeasurement, exam: DwiExam, mask: Mask) -> None:
    """At the highest b-value, before any correction."""
    import SimpleITK as sitk  # Already loaded for N4, where SciPy would add a fifth to a small case's time.

    from ..imaging.sitk import to_sitk

    window = mask.grid.grow(mask.window, RIM_MM)
    inside, signal = mask.within(window), exam.frames[-1].voxels[window].astype(float)
    lesion_image = to_sitk(Image(inside, mask.grid.crop(window)))
    distances_mm = sitk.SignedMaurerDistanceMap(lesion_image, squaredDistance=False, useImageSpacing=True)
    rim = sitk.GetArrayViewFromImage(distances_mm) <= RIM_MM + 1e-6
    lesion, around = (
        signal[part].mean() if part.any() else math.nan
        for part in np.isfinite(signal) & [inside, rim & ~inside]
    )
    noise_sd = exam.levels.noise_sd or math.nan
    ratios = {"snr": lesion / noise_sd, "cnr": (lesion - around) / noise_sd}
    measured.add(
        ratios, prefix="dwi.quality.", undefined="It needs air with noise, and tissue about the lesion."
    )


def frame_out_of_line(exam: DwiExam, mask: Mask) -> str:
    """Why one frame cannot be trusted, if so. R² stays high with one bad frame, though an ADC may double.

    The logarithm of any mixture of decays is convex in b, also with a noise floor. So no frame may lie
    above the line through its neighbours, as it does when it is too bright or one of them too dark.
    """
    signal = np.array([frame.voxels[mask.window][mask.voxels] for frame in exam.frames], float)
    signal = signal[:, np.isfinite(signal).all(axis=0)]
    frame_count, voxel_count = signal.shape
    if frame_count < 3 or voxel_count < LEAST_VOXELS_FOR_ERRORS or (mean := signal.mean(axis=1)).min() <= 0:
        return ""
    b_values = exam.b_values
    share = ((b_values[1:-1] - b_values[:-2]) / (b_values[2:] - b_values[:-2]))[:, np.newaxis]

    def over_line(values: np.ndarray) -> np.ndarray:
        return values[1:-1] - (1 - share) * values[:-2] - share * values[2:]

    excess = over_line(np.log(mean[:, np.newaxis]))[:, 0]
    error = over_line(signal / mean[:, np.newaxis]).std(axis=1) / math.sqrt(voxel_count - 1)
    # Neighbouring voxels share much of their noise in an interpolated image, so both margins are needed.
    beyond = excess - MOST_EXCESS - STANDARD_ERRORS * error
    beyond[mean[1:-1] * -np.expm1(-excess) < LEAST_EXCESS_SHARE * mean[0]] = 0
    if beyond.max() <= 0:
        return ""
    at = int(beyond.argmax())
    before, middle, after = b_values[at : at + 3]
    return (
        f"The lesion's signal at b = {middle:g} is {math.expm1(excess[at]):.0%} above the decay from "
        f"b = {before:g} to {after:g}, which diffusion cannot cause. "
        "Check these images for motion or lost signal."
    )
