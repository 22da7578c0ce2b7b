"""The scanner's noise floor and its coil's gain, estimated once from a sparse sample of the whole exam."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..imaging.grid import Window
from ..imaging.image import Image

NOISE_SAMPLE_VOXELS = 50_000
LEAST_AIR_VOXELS = 20
LEAST_NOISE_SPREAD = 0.12
"""SD over mean. That of air is 0.52, and falls with the root of the number of images averaged."""
PLAIN_NOISE_SPREAD = 0.35
LEAST_TISSUE_SHARE = 0.050001
"""Of the bright signal; not round, so that no whole-number signal lies on the threshold."""
N4_SAMPLE_VOXELS = 3_000
LEAST_TISSUE_SAMPLES = 200
KNOT_SPACING_MM = 120.0
"""Far wider than a lesion, so that the spline cannot follow its contrast."""
ITERATIONS = 10
LOG_GAIN_FWHM = 0.5
"""Breast coils have a strong gradient, which N4's default of 0.15 takes many times more rounds to find."""


class SignalLevels(NamedTuple):
    background: float
    """The mean of air at the highest b-value, which is the noise floor; 0 if the exam shows none."""
    bright: float
    """The 99th percentile at the lowest b-value."""
    noise_sd: float = 0.0
    """Of that air."""

    @property
    def least_tissue(self) -> float:
        """At the lowest b-value, anything darker is taken for air."""
        return max(2.5 * self.background, LEAST_TISSUE_SHARE * self.bright)


class BiasField(NamedTuple):
    """By default none, and `note` says why."""

    note: str
    indices: Sequence[np.ndarray] = (np.zeros(1),) * 3
    log_gain: np.ndarray = np.zeros((1, 1, 1))
    """At those indices; its mean over tissue is 0."""

    def gain(self, window: Window) -> np.ndarray:
        weights = (
            np.array(
                [np.interp(np.arange(span.start, span.stop), known, unit) for unit in np.eye(known.size)]
            )
            for known, span in zip(self.indices, window, strict=True)
        )
        return np.exp(weighted_sums(self.log_gain, weights))


def weighted_sums(voxels: np.ndarray, weights: Iterable[np.ndarray]) -> np.ndarray:
    """A separable filter: for each axis, a matrix of shape (index in `voxels`, index in the result)."""
    for along_axis in weights:
        voxels = np.tensordot(voxels, along_axis, (0, 0))
    return voxels


def signal_levels(frames: Sequence[Image]) -> SignalLevels:
    """Air is the darkest tenth of the first frame, provided that it is noisy and does not decay.

    It is measured in other frames, whose noise is independent of that choice. Zeros are air that the
    scanner has blanked, and say nothing about noise.
    """
    _, (first, second, last) = _sample([frames[0], frames[1], frames[-1]], NOISE_SAMPLE_VOXELS)
    measured = first > 0
    if not measured.any():
        return SignalLevels(0.0, 0.0)
    dark, bright = np.quantile(first[measured], (0.1, 0.99)).tolist()
    air = measured & (first <= dark)
    background, spread = float(last[air].mean()), float(last[air].std())
    earlier = max(float(frame[air].mean()) for frame in (first, second))
    # Suppressed fat is dark and decays slowly too, but is smoother than noise. Ghosts in air decay a little.
    if spread > PLAIN_NOISE_SPREAD * background:
        is_noise = earlier < 1.5 * background
    else:
        is_noise = spread > LEAST_NOISE_SPREAD * background and earlier / 1.2 < background < 0.2 * bright
    if air.sum() < LEAST_AIR_VOXELS or not is_noise:
        return SignalLevels(0.0, bright)
    return SignalLevels(background, bright, spread)


def bias_field(image: Image, b_value: float, least_tissue: float) -> BiasField:
    """By N4 (Tustison et al., IEEE Trans Med Imaging 29:1310, 2010)."""
    indices, (signal,) = _sample([image], N4_SAMPLE_VOXELS)
    tissue = signal > least_tissue
    extents_mm = (np.array(image.grid.shape) - 1) * image.grid.spacing_mm
    is_small = signal.squeeze().ndim < 2 or extents_mm.max() < KNOT_SPACING_MM / 2
    if is_small or tissue.sum() < LEAST_TISSUE_SAMPLES:
        return BiasField(
            "Not applied. The exam shows too little tissue to tell a bias field from the lesion."
        )
    if signal[tissue].max() < 1.001 * signal[tissue].min():
        return BiasField("Not applied. The tissue's signal is already uniform.")

    # N4's rounding depends on the order of the voxels, and a last digit can move one to another grey level.
    # So the array is turned by its own moments, into the same pose however the file stores it.
    profiles = (signal.sum(others) for others in ((1, 2), (0, 2), (0, 1)))
    moments = np.array([each @ (np.arange(each.size) - (each.size - 1) / 2) for each in profiles])
    flips = tuple(np.flatnonzero(moments < 0).tolist())
    order = np.lexsort((np.abs(moments), signal.shape))
    relative = np.flip(np.where(tissue, signal / signal.max(), 0), flips).transpose(order)
    log_gain = np.flip(_n4(relative, extents_mm[order]).transpose(np.argsort(order)), flips)
    # Away from tissue the spline is unconstrained.
    log_gain = log_gain.clip(log_gain[tissue].min(), log_gain[tissue].max())
    note = f"One N4 field from b = {b_value:g}, for all b-values."
    return BiasField(note, indices, log_gain - log_gain[tissue].mean())


def _n4(signal: np.ndarray, extents_mm: np.ndarray) -> np.ndarray:
    """The log gain, from the voxels that are not 0."""
    import SimpleITK as sitk

    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    # One level and a fixed number of rounds: finer levels would take anatomy for bias.
    n4.SetMaximumNumberOfIterations([ITERATIONS])
    n4.SetConvergenceThreshold(0)
    spans = np.ceil(extents_mm[extents_mm > 0] / KNOT_SPACING_MM - 1e-3).clip(1, 8).astype(int)
    n4.SetNumberOfControlPoints((spans[::-1] + n4.GetSplineOrder()).tolist())
    n4.SetBiasFieldFullWidthAtHalfMaximum(LOG_GAIN_FWHM)
    image = sitk.GetImageFromArray(signal.squeeze().astype(np.float32), False)
    # Its inner filters take the global number of threads, which would change the rounding and save no time.
    threads = n4.GetGlobalDefaultNumberOfThreads()
    n4.SetNumberOfThreads(1)
    n4.SetGlobalDefaultNumberOfThreads(1)
    try:
        n4.Execute(image, image > 0)
        return sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image)).reshape(signal.shape).astype(float)
    finally:
        n4.SetGlobalDefaultNumberOfThreads(threads)


def _sample(images: Sequence[Image], most_voxels: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Indices about equally far apart in mm, which a flip maps onto themselves; the values there, or 0."""
    grid = images[0].grid
    sizes = np.array(grid.shape)
    step_mm = grid.spacing_mm.min()
    # The offset keeps round sizes and spacings away from the step in the rounding.
    while (
        counts := np.minimum(2 * np.ceil(sizes * grid.spacing_mm / step_mm / 2 - 1e-3), sizes)
    ).prod() > most_voxels:
        step_mm *= 1.05
    indices = []
    for size, count in zip(grid.shape, counts.astype(int), strict=True):
        first_half = np.rint(np.linspace(0, size - 1, max(count, 2))[: (max(count, 2) + 1) // 2]).astype(int)
        indices.append(np.union1d(first_half, size - 1 - first_half))
    sampled = (image.voxels[np.ix_(*indices)].astype(float) for image in images)
    return indices, [np.nan_to_num(values, posinf=0, neginf=0) for values in sampled]
