"""Simulated DCE exams with known lesions and kinetics. They test the software, not its clinical accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..case.marks import MaskFile
from ..case.request import CaseRequest
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..phantoms.anatomy import (
    Body,
    LesionKind,
    LesionShape,
    TissueKind,
    centred_grid,
    phantom_patient,
    smooth_field,
)
from ..phantoms.scanner import with_rician_noise, write_synthetic
from .exam import DceExam
from .timing.attributes import times_metadata
from .tofts import tofts_enhancement

DEFAULT_GRID = centred_grid((24, 104, 192), (2.0, 1.3, 1.3))
DEFAULT_TIMES_S = (-45.0, 45.0, 100.0, 180.0, 300.0, 450.0)
LESION_SIGNAL = 190.0
TISSUES: dict[TissueKind, tuple[float, float, float]] = {
    TissueKind.SKIN: (170, 7, 0.15),
    TissueKind.VESSEL: (130, 900, 4.0),
    TissueKind.HEART: (120, 1200, 5.0),
    TissueKind.MUSCLE: (140, 8, 0.25),
    TissueKind.GLAND: (200, 14, 0.12),
    TissueKind.FAT: (55, 1, 0.1),
}
"""Signal before contrast with fat suppression, Ktrans (%/min) and kep (1/min)."""
UNSUPPRESSED_FAT_SIGNAL = 520


@dataclass(frozen=True)
class PhantomLesion:
    """A lesion of a `DcePhantom`, which enhances by the Tofts model."""

    shape: LesionShape
    ktrans: float = 150.0
    """%/min, with the slow plasma curve."""
    kep: float = 0.8
    """1/min, the same in every voxel."""
    heterogeneity: float = 0.0
    """The SD of the logarithm of Ktrans across the lesion."""
    necrosis: float = 0.0
    """The radius of a centre that hardly enhances, as a share of the lesion's."""


@dataclass(frozen=True, kw_only=True)
class DcePhantom:
    """A simulated DCE exam with known lesions. `exam()` gives its images, and `masks()` the true outlines."""

    lesions: tuple[PhantomLesion, ...] = ()
    body: Body = field(default_factory=Body)
    grid: Grid = DEFAULT_GRID
    times_s: tuple[float, ...] = DEFAULT_TIMES_S
    noise_sd: float = 5.0
    """Of the Rician noise; gland has a signal of 200."""
    gland_ktrans: float = TISSUES[TissueKind.GLAND][1]
    """Sets the background enhancement, in %/min."""
    fat_suppressed: bool = True
    shifts_lps_mm: Mapping[int, tuple[float, float, float]] = field(default_factory=dict)
    """How far the patient has moved, by frame."""

    @classmethod
    def random(cls, seed: int, malignant: bool, kind: LesionKind | None = None) -> "DcePhantom":
        """One lesion. Cancers tend to take up and wash out faster, but the classes overlap."""
        body, shape = phantom_patient(seed, malignant, kind)
        random = np.random.default_rng([seed, 1])
        kep = float(np.clip(random.lognormal(np.log(0.85 if malignant else 0.33), 0.5), 0.08, 1.9))
        lesion = PhantomLesion(
            shape,
            ktrans=(kep + 0.15) * random.uniform(115, 200),
            kep=kep,
            heterogeneity=random.uniform(0.08, 0.25) if malignant else random.uniform(0.03, 0.17),
            necrosis=0.45 if shape.radius_mm > 8 and random.random() < (0.4 if malignant else 0.05) else 0,
        )
        noise_sd, gland_ktrans = random.uniform(3, 6), random.uniform(5, 20)
        return cls(lesions=(lesion,), body=body, noise_sd=noise_sd, gland_ktrans=gland_ktrans)

    def masks(self) -> list[Mask]:
        return [lesion.shape.mask(self.grid) for lesion in self.lesions]

    def exam(self) -> DceExam:
        times_s = np.array(self.times_s)
        voxels = np.empty((len(times_s), *self.grid.shape), np.int16)
        shifts = [tuple(self.shifts_lps_mm.get(frame, (0, 0, 0))) for frame in range(len(times_s))]
        for shift in set(shifts):
            frames = [frame for frame, own in enumerate(shifts) if own == shift]
            index_to_lps = self.grid.index_to_lps.copy()
            index_to_lps[:3, 3] -= shift
            sampled = Grid(self.grid.shape, index_to_lps)
            for slab in sampled.slabs():
                signals = self._signals(sampled.crop(slab), times_s[frames])
                for frame, signal in zip(frames, signals, strict=True):
                    seed = [self.body.seed, frame, slab[0].start]
                    voxels[frame][slab] = with_rician_noise(signal, self.noise_sd, seed)
        images = [Image(frame, self.grid) for frame in voxels]
        return DceExam(frames=images, times_s=times_s, found={"times_s": times_s.tolist()}, synthetic=True)

    def _signals(self, grid: Grid, times_s: np.ndarray) -> np.ndarray:
        baseline, _, kep = TISSUES[TissueKind.GLAND]
        tissues = TISSUES | {TissueKind.GLAND: (baseline, self.gland_ktrans, kep)}
        if not self.fat_suppressed:
            tissues[TissueKind.FAT] = (UNSUPPRESSED_FAT_SIGNAL, *TISSUES[TissueKind.FAT][1:])
        curves = {
            tissue: baseline * (1 + tofts_enhancement(times_s, ktrans, kep) / 100)
            for tissue, (baseline, ktrans, kep) in tissues.items()
        }
        signals = self.body.paint(grid, curves)
        for lesion in self.lesions:
            shape, window = lesion.shape, lesion.shape.window(grid)
            part, around = grid.crop(window), signals[:, *window]
            uptake = np.exp(lesion.heterogeneity * smooth_field(part, shape.seed + 2, 11.0))
            if lesion.necrosis:
                centre = replace(shape, kind="smooth", radius_mm=lesion.necrosis * shape.radius_mm)
                uptake *= 1 - 0.95 * centre.coverage(part)
            curve = tofts_enhancement(times_s, lesion.ktrans, lesion.kep) / 100
            around += shape.coverage(part) * (LESION_SIGNAL * (1 + np.multiply.outer(curve, uptake)) - around)
        return signals


def write_phantom(folder: Path, seed: int, malignant: bool, kind: LesionKind | None = None) -> CaseRequest:
    """Write a random exam and its true mask.

    Over a run of seeds, one lesion in five is non-mass and one in seven mimics the other class.
    """
    kind = kind or ("non-mass" if seed % 10 >= 8 else None)
    phantom = DcePhantom.random(seed, malignant != (seed % 14 >= 12), kind)
    exam_path = write_synthetic(folder / "dce.nrrd", phantom.exam().frames, times_metadata(phantom.times_s))
    mask_path = write_synthetic(folder / "mask.nrrd", phantom.masks()[0])
    settings = {"lesion_type": "non-mass"} if kind == "non-mass" else {}
    return CaseRequest("dce", [exam_path], [MaskFile(mask_path)], settings)
