"""Simulated diffusion exams with known parameters. They test the software, not its clinical accuracy."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..case.marks import MaskFile
from ..case.request import CaseRequest
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..phantoms.anatomy import Body, LesionShape, TissueKind, centred_grid, phantom_patient, smooth_field
from ..phantoms.scanner import with_rician_noise, write_synthetic
from .b_values import b_values_metadata
from .exam import DwiExam
from .models import adc_signal, kurtosis_signal

DEFAULT_GRID = centred_grid((16, 66, 124), (3.0, 2.0, 2.0))
DEFAULT_B_VALUES = (0, 10, 30, 50, 100, 150, 200, 500, 800, 1000, 1500, 2000, 2500)


class Diffusion(NamedTuple):
    """A share `f` of perfusion, and tissue that decays with kurtosis. Diffusivities are in mm²/s."""

    s0: float
    d: float
    k: float = 0.0
    f: float = 0.0
    d_star: float = 0.02

    def signal(self, b_values: ArrayLike, slowing: ArrayLike = 1.0) -> np.ndarray:
        """With b last. `slowing` divides D and multiplies K, as denser tissue does."""
        tissue = kurtosis_signal(b_values, np.divide(self.d, slowing), np.multiply(self.k, slowing))
        return self.s0 * ((1 - self.f) * tissue + self.f * adc_signal(b_values, self.d_star))


TISSUES = {
    TissueKind.SKIN: Diffusion(250, 1.3e-3, 0.7, 0.05),
    TissueKind.VESSEL: Diffusion(500, 1.6e-3, 0.3, 0.7, 0.05),
    TissueKind.HEART: Diffusion(200, 2.0e-3, 0.3, 0.8, 0.08),
    TissueKind.MUSCLE: Diffusion(220, 1.5e-3, 0.6, 0.08),
    TissueKind.GLAND: Diffusion(600, 1.9e-3, 0.5, 0.06),
    TissueKind.FAT: Diffusion(70, 0.4e-3),
}
"""With fat suppression."""


@dataclass(frozen=True, kw_only=True)
class DwiPhantom:
    """A simulated diffusion exam. `exam()` gives its images, and `mask()` the lesion's true outline."""

    body: Body
    shape: LesionShape
    lesion: Diffusion
    heterogeneity: float = 0.0
    """The SD of the logarithm of D across the lesion."""
    noise_sd: float = 12.0
    """Of the Rician noise; gland has a signal of 600."""
    bias: float = 0.3
    """The amplitude of the logarithm of the coil's gain."""
    grid: Grid = DEFAULT_GRID
    b_values: tuple[float, ...] = DEFAULT_B_VALUES

    @classmethod
    def random(cls, seed: int, malignant: bool) -> "DwiPhantom":
        """The patient and lesion of the DCE phantom of this seed and class. The classes overlap."""
        body, shape = phantom_patient(seed, malignant)
        random = np.random.default_rng([seed, 2])
        d = random.lognormal(np.log(1.08e-3 if malignant else 1.5e-3), 0.2)
        lesion = Diffusion(
            s0=random.uniform(650, 1000),
            d=d,
            # Up to the K at which the curve would turn upward at the highest b-value.
            k=random.uniform(0.6, 0.95) * 3 / (d * max(DEFAULT_B_VALUES)),
            f=random.uniform(0.05, 0.16) if malignant else random.uniform(0.03, 0.14),
            d_star=random.uniform(0.01, 0.035),
        )
        heterogeneity = random.uniform(0.08, 0.2) if malignant else random.uniform(0.04, 0.16)
        return cls(
            body=body, shape=shape, lesion=lesion, heterogeneity=heterogeneity, noise_sd=random.uniform(9, 16)
        )

    def mask(self) -> Mask:
        return self.shape.mask(self.grid)

    def gain(self) -> np.ndarray:
        """The bias field."""
        return np.exp(self.bias * smooth_field(self.grid, self.body.seed + 5, 500.0))

    def exam(self) -> DwiExam:
        b_values = np.array(self.b_values, float)
        signals = self.body.paint(
            self.grid, {tissue: own.signal(b_values) for tissue, own in TISSUES.items()}
        )
        window = self.shape.window(self.grid)
        part = self.grid.crop(window)
        slowing = np.exp(self.heterogeneity * smooth_field(part, self.shape.seed + 2, 11.0))
        around = signals[:, *window]
        around += self.shape.coverage(part) * (
            np.moveaxis(self.lesion.signal(b_values, slowing), -1, 0) - around
        )
        signals *= self.gain()

        noisy = with_rician_noise(signals, self.noise_sd, [self.body.seed, 3])
        frames = [Image(signal, self.grid) for signal in noisy]
        return DwiExam(
            frames=frames, b_values=b_values, found={"b_values": b_values.tolist()}, synthetic=True
        )


def write_phantom(folder: Path, seed: int, malignant: bool) -> CaseRequest:
    """Write a random exam and its true mask."""
    phantom = DwiPhantom.random(seed, malignant)
    exam_path = write_synthetic(
        folder / "dwi.nrrd", phantom.exam().frames, b_values_metadata(phantom.b_values)
    )
    mask_path = write_synthetic(folder / "mask.nrrd", phantom.mask())
    return CaseRequest("dwi", [exam_path], [MaskFile(mask_path)])
