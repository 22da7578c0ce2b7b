"""A simulated mammogram with one mass, for the demo and tests. It shows nothing about clinical accuracy."""

from pathlib import Path

import numpy as np
from numpy import fft
from scipy import special

from ..case.marks import Ellipse
from ..case.request import CaseRequest
from ..files.pictures.picture import picture_grid
from ..imaging.image import Image
from ..phantoms.scanner import write_synthetic

FIELD_MM = 60.0
PIXEL_MM = 0.15
# Breast tissue's power spectrum falls as the cube of frequency.
TISSUE_SPECTRUM_EXPONENT = 3.0


def mammogram_phantom(seed: int, malignant: bool, pixel_mm: float = PIXEL_MM) -> tuple[Image, Ellipse]:
    """A 12-bit image of a circumscribed oval mass, or of an irregular spiculated one, and its ellipse."""
    random = np.random.default_rng(seed)
    radius_mm = random.uniform(5.5, 8.5)
    centre_mm = FIELD_MM / 2 + random.uniform(-3, 3, 2)
    size = round(FIELD_MM / pixel_mm)
    y_mm, x_mm = (((np.arange(size) + 0.5) * pixel_mm - centre).astype(np.float32) for centre in centre_mm)
    offsets_mm = x_mm + 1j * y_mm[:, np.newaxis]
    mass, outline_mm = _mass(offsets_mm, radius_mm, malignant, random)
    if malignant:
        mass += _spicules(offsets_mm, radius_mm, random)
    grey = (
        1800
        + (450 if malignant else 260) * mass
        + 100 * _tissue(size, random)
        + random.normal(0, 8, mass.shape)
    )
    image = Image(np.rint(grey).astype(np.uint16)[np.newaxis], picture_grid(size, size, (pixel_mm, pixel_mm)))
    centre_y, centre_x = (centre_mm / pixel_mm - 0.5).tolist()
    radius_x, radius_y = (1.15 * np.abs(part).max() / pixel_mm for part in (outline_mm.real, outline_mm.imag))
    return image, Ellipse(*(round(float(value), 1) for value in (centre_x, centre_y, radius_x, radius_y)))


def write_phantom(folder: Path, seed: int, malignant: bool) -> CaseRequest:
    image, ellipse = mammogram_phantom(seed, malignant)
    return CaseRequest("mammography", [write_synthetic(folder / "mammogram.nrrd", image)], [ellipse])


def _mass(
    offsets_mm: np.ndarray, radius_mm: float, malignant: bool, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mass's brightness, 1 at its centre, and points on its outline."""
    angles = np.linspace(-np.pi, np.pi, 361)
    lobes = {2: 0.10, 3: 0.08, 5: 0.06, 7: 0.05} if malignant else {2: 0.12, 3: 0.02}
    radii_mm = radius_mm * (
        1
        + sum(depth * np.cos(count * angles + random.uniform(0, 2 * np.pi)) for count, depth in lobes.items())
    )
    edge_mm, distance_mm = np.interp(np.angle(offsets_mm), angles, radii_mm), np.abs(offsets_mm)
    dome = 1 - 0.35 * np.minimum(distance_mm / edge_mm, 1) ** 2
    blur_mm = 0.9 if malignant else 0.17
    return dome * special.expit((edge_mm - distance_mm) / blur_mm), radii_mm * np.exp(1j * angles)


def _spicules(offsets_mm: np.ndarray, radius_mm: float, random: np.random.Generator) -> np.ndarray:
    count = int(random.integers(18, 28))
    lines = np.zeros(offsets_mm.shape, np.float32)
    for angle in (np.arange(count) + random.uniform(-0.4, 0.4, count)) * 2 * np.pi / count:
        turned = offsets_mm * np.complex64(np.exp(-1j * angle))
        along, width_mm = turned.real / (radius_mm * random.uniform(1.9, 2.7)), random.uniform(0.2, 0.4)
        near = (np.abs(turned.imag) < 4 * width_mm) & (along > 0.2) & (along < 1)
        taper = np.sin(np.pi * (along[near] - 0.2) / 0.8)
        lines[near] += 0.14 * taper * np.exp(-0.5 * (turned.imag[near] / width_mm) ** 2)
    return lines


def _tissue(size: int, random: np.random.Generator) -> np.ndarray:
    """Power-law noise of unit SD."""
    cycles = np.hypot(fft.fftfreq(size)[:, np.newaxis], fft.rfftfreq(size)) * size
    spectrum = fft.rfft2(random.standard_normal((size, size)))
    texture = fft.irfft2(spectrum * (cycles**2 + 4) ** (-TISSUE_SPECTRUM_EXPONENT / 4), (size, size))
    return (texture - texture.mean()) / texture.std()
