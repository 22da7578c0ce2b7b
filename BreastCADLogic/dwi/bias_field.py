"""The coil's smooth gain, by N4 (Tustison et al., IEEE Trans Med Imaging 29:1310, 2010)."""

from dataclasses import dataclass

import numpy as np

from ..errors import NotMeasurableError
from ..imaging.grid import Window
from ..imaging.image import Image
from .sampling import sample_indices, sampled

SAMPLE_VOXELS = 12_000
LEAST_TISSUE_SAMPLES = 200
KNOT_SPACING_MM = 120.0
"""Far wider than a lesion, so that the spline cannot follow its contrast."""
ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class BiasField:
    indices: list[np.ndarray]
    log_gain: np.ndarray
    """At those indices; its mean over tissue is 0."""

    def gain(self, window: Window) -> np.ndarray:
        log_gain = self.log_gain
        for known, span in zip(self.indices, window, strict=True):
            wanted = np.arange(span.start, span.stop)
            weights = np.array([np.interp(wanted, known, unit) for unit in np.eye(known.size)])
            log_gain = np.tensordot(log_gain, weights, (0, 0))
        return np.exp(log_gain)


def estimate_bias_field(image: Image, least_tissue: float) -> BiasField:
    import SimpleITK as sitk

    indices = sample_indices(image.grid, SAMPLE_VOXELS)
    signal = sampled(image, indices)
    tissue = signal > least_tissue
    extents_mm = ((np.array(image.grid.shape) - 1) * image.grid.spacing_mm)[np.array(signal.shape) > 1]
    if extents_mm.size < 2 or tissue.sum() < LEAST_TISSUE_SAMPLES or extents_mm.max() < KNOT_SPACING_MM / 2:
        raise NotMeasurableError("The exam shows too little tissue to tell a bias field from the lesion.")
    if signal[tissue].max() < 1.001 * signal[tissue].min():
        raise NotMeasurableError("The tissue's signal is already uniform.")

    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    # One level and a fixed number of rounds: finer levels would take anatomy for bias.
    n4.SetMaximumNumberOfIterations([ITERATIONS])
    n4.SetConvergenceThreshold(0)
    spans = np.ceil(extents_mm / KNOT_SPACING_MM - 1e-3).clip(1, 8).astype(int)
    n4.SetNumberOfControlPoints((spans[::-1] + n4.GetSplineOrder()).tolist())
    n4.SetNumberOfThreads(1)
    scaled = sitk.GetImageFromArray(np.where(tissue, signal / signal.max(), 1).squeeze(), False)
    n4.Execute(scaled, sitk.GetImageFromArray(tissue.squeeze().astype(np.uint8), False))
    log_gain = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(scaled)).reshape(signal.shape).astype(float)
    # Away from tissue the spline is unconstrained.
    log_gain = log_gain.clip(log_gain[tissue].min(), log_gain[tissue].max())
    return BiasField(indices, log_gain - log_gain[tissue].mean())
