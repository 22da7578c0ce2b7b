"""Simulated exams: the shapes and curves of real lesions (AMBL), placed in real and in simulated breasts."""

import csv
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from BreastCADLogic.dce import DceExam, DceSettings, read_dce
from BreastCADLogic.dce.motion import exam_dynamics
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.phantoms.anatomy import Body, TissueKind, centred_grid, smooth_field

AMBL_TIMES_S = (0, 70, 156, 242, 328)
"""The scans are 86 s apart. The time of injection is not known, so the first is assumed."""
BACKGROUND_PERCENTS = (15, 35, 60, 90)
"""The gland's median enhancement at 6 minutes: minimal, mild, moderate and marked."""
PROTOCOLS = (
    ((2.0, 1.0, 1.0), (-40, 70, 156, 242, 328)),
    ((1.4, 1.1, 1.1), (-60, 90, 210, 330)),
    ((3.0, 0.9, 0.9), (-30, 60, 120, 240, 420)),
)


def data_folder():
    return Path(os.environ["BREASTCAD_DATA"])


@dataclass(frozen=True)
class RealLesion:
    name: str
    malignant: bool
    for_tuning: bool
    """True for every second woman. The figures that are reported come from the others."""
    enhancement: tuple

    def shape(self):
        """The publisher's mask and its spacing, in array order."""
        image = sitk.ReadImage(data_folder() / "ambl-kinetics" / "masks" / f"{self.name}.nii.gz")
        return sitk.GetArrayFromImage(image) > 0, np.array(image.GetSpacing()[::-1])

    @property
    def extent_mm(self):
        inside, spacing_mm = self.shape()
        return float(((np.ptp(np.argwhere(inside), axis=0) + 1) * spacing_mm).max())


def real_lesions():
    """Every labelled lesion that has a mask and measures 5 mm or more."""
    with (data_folder() / "ambl-kinetics" / "cases.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["mask"] and row["label_method"] != "ambiguous"]
    women = sorted({row["patient_id"] for row in rows})
    lesions = [
        RealLesion(
            row["case_id"],
            row["label"] == "malignant",
            women.index(row["patient_id"]) % 2 == 0,
            tuple(float(row[f"s{frame}"]) / float(row["s0"]) - 1 for frame in range(5)),
        )
        for row in rows
    ]
    return [lesion for lesion in lesions if lesion.extent_mm >= 5]


@dataclass(frozen=True, eq=False)
class Host:
    """An exam that lesions are placed in."""

    name: str
    exam: DceExam
    sites: np.ndarray
    """Indices at which a lesion may be centred: shape (site, 3)."""
    gland_signal: np.ndarray
    """Before contrast, at each site."""
    breasts: np.ndarray
    """Booleans on the exam's grid. A lesion is cut off where it would leave them."""
    own_lesions_lps: tuple = ()

    @property
    def kind(self):
        return "real" if self.own_lesions_lps else "simulated"

    def has_own(self, mask):
        """Whether a mask holds one of the exam's real lesions, which is neither found nor false."""
        inside = mask.within(mask.grid.whole)
        return any(inside[tuple(np.rint(mask.grid.to_index(at)).astype(int))] for at in self.own_lesions_lps)

    def with_lesion(self, lesion, seed):
        """The exam with the lesion at a random site, turned over at random, and the lesion's true mask."""
        random = np.random.default_rng(seed)
        grid, site = self.exam.frames[0].grid, random.integers(len(self.sites))
        inside, spacing_mm = lesion.shape()
        inside = np.flip(inside, np.flatnonzero(random.random(3) < 0.5).tolist())
        steps = grid.spacing_mm / spacing_mm
        blurred = ndimage.gaussian_filter(inside.astype(np.float32), 0.35 * steps)
        centre, at = np.argwhere(inside).mean(axis=0), self.sites[site]
        reach_mm = np.maximum(centre, inside.shape - centre) * spacing_mm
        window = grid.grow(tuple(slice(index, index + 1) for index in at.tolist()), reach_mm)
        part = grid.crop(window)
        offset = centre + steps * ([span.start for span in window] - at)
        share = ndimage.affine_transform(blurred, steps, offset, part.shape, order=1) * self.breasts[window]
        uptake = np.exp(0.2 * smooth_field(part, seed, 11.0) - 0.02)
        frames = []
        for frame, time_s in zip(self.exam.frames, self.exam.times_s, strict=True):
            own = self.gland_signal[site] * (1 + uptake * np.interp(time_s, AMBL_TIMES_S, lesion.enhancement))
            # The lesion replaces the host's signal, and the noise that goes with that is put back.
            noise = np.sqrt(1 - (1 - share) ** 2) * random.normal(0, self.noise_sd(window), part.shape)
            voxels = frame.voxels.copy()
            voxels[window] = np.abs(voxels[window] + share * (own - voxels[window]) + noise).round()
            frames.append(Image(voxels, grid))
        truth = Mask.from_voxels(share >= 0.5 * min(share.max(), 1), grid, window)
        return DceExam(frames=frames, times_s=self.exam.times_s, synthetic=True), truth

    def noise_sd(self, window):
        change = self.exam.frames[-1].voxels[window].astype(np.float32) - self.exam.frames[-2].voxels[window]
        return 1.4826 * np.median(np.abs(np.diff(change))) / 2


@cache
def real_host(name):
    """Lesions go into Duke's normal left breast, and into the fat about NACT's tumour."""
    path, gland_signal, air_signal, own, boxes = {
        "Duke": (
            "duke-breast-dce",
            140,
            25,
            ((-92.7, -107.4, -40.6), (-112, -80, -30)),
            [((65, -100, -46), (115, -10, -36))],
        ),
        "NACT": (
            "nact-pilot-breast-dce/UCSF-BR-06/dce.zip",
            60,
            0,
            ((113.8, -58.2, -17.6),),
            [((115, 5, -62), (135, 20, -42)), ((58, -50, -52), (66, -35, -35))],
        ),
    }[name]
    exam, random = read_dce([data_folder() / path], DceSettings()), np.random.default_rng(0)
    exam = DceExam(frames=list(exam_dynamics(exam, DceSettings()).frames), times_s=exam.times_s)
    points = np.concatenate([random.uniform(low, high, (100, 3)) for low, high in boxes])
    sites = np.rint(exam.frames[0].grid.to_index(points)).astype(int)
    body = ndimage.uniform_filter(exam.frames[0].voxels, (1, 7, 7)) > air_signal
    return Host(name, exam, sites, np.full(len(sites), gland_signal), body, own)


@cache
def simulated_host(seed):
    """Two breasts with patchy background enhancement, foci, vessels, nipples and uneven coil sensitivity."""
    random = np.random.default_rng([seed, 3])
    spacing_mm, times_s = PROTOCOLS[seed % 3]
    grid = centred_grid(np.ceil(np.divide((110, 135, 250), spacing_mm)).astype(int), spacing_mm)
    vessels = random.uniform((35, -20, -30), (90, 10, 30), (6, 3)) * np.tile([(1, 1, 1), (-1, 1, 1)], (3, 1))
    body = Body(seed, random.uniform(0.3, 1.0), tuple(map(tuple, vessels.tolist())))
    minutes = np.maximum(times_s, 0)[:, None, None, None].astype(np.float32) / 60
    slow = (1 - np.exp(-minutes / 4)) / (1 - np.exp(-6 / 4))
    blood = (minutes > 0) * (2.2 + 2 * np.exp(-minutes / 1.5))
    fat_signal, noise_sd = (520 if seed % 5 == 4 else 55), random.uniform(6, 16)
    voxels, gland, breasts, shading = np.empty((len(times_s), *grid.shape), np.int16), [], [], []
    for slab in grid.slabs():
        part = grid.crop(slab)
        shares = body.shares(part)
        # Patches twice as bright as the median are common; foci of a few mm reach three times.
        uptake = np.exp(
            0.3 * smooth_field(part, seed + 5, 30.0) + 0.35 * smooth_field(part, seed + 6, 9.0, 48)
        )
        points = part.to_lps(np.moveaxis(np.indices(part.shape), 0, -1))
        nipples = sum(
            np.linalg.norm(points - body.nipple_lps(side), axis=-1) < 6 for side in ("left", "right")
        )
        signals = {
            TissueKind.GLAND: 200 * (1 + uptake * slow * (BACKGROUND_PERCENTS[seed % 4] / 100)),
            TissueKind.FAT: fat_signal + 3 * slow,
            TissueKind.SKIN: 170 * (1 + 0.3 * slow + nipples * 1.2 * slow**0.5),
            TissueKind.MUSCLE: 140 * (1 + 0.3 * slow**0.5),
            TissueKind.VESSEL: 130 * (1 + blood),
            TissueKind.HEART: 120 * (1 + blood),
        }
        shading.append(np.exp(0.15 * smooth_field(part, seed + 7, 250.0)))
        signal = shading[-1] * sum(shares[tissue] * own for tissue, own in signals.items())
        real, imaginary = noise_sd * random.standard_normal((2, *signal.shape), np.float32)
        voxels[:, slab[0]] = np.hypot(signal + real, imaginary).round()
        gland.append(shares[TissueKind.GLAND] > 0.5)
        breasts.append(shares[TissueKind.GLAND] + shares[TissueKind.FAT] + shares[TissueKind.VESSEL] > 0.5)
    sites = random.choice(np.argwhere(np.concatenate(gland)), 200)
    exam = DceExam(frames=[Image(frame, grid) for frame in voxels], times_s=np.array(times_s, float))
    return Host(
        f"Simulated {seed}",
        exam,
        sites,
        200 * np.concatenate(shading)[tuple(sites.T)],
        np.concatenate(breasts),
    )
