"""Fits the network that finds calipers and text, on pictures with such marks drawn in at random."""

import io
from collections.abc import Iterable

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from numpy.random import Generator
from scipy import ndimage

from ...imaging.windows import grown, overlap, size_of, start_of
from ...ultrasound.network import Network
from ...ultrasound.overlays import candidate_pixels, pixel_features
from ...ultrasound.tissue import WHITE, grey_levels, whole_frame
from .networks import fit_network
from .variations import Marked

COPIES = 5
MARKED_PIXELS, CLEAN_PIXELS = 100, 360
"""Drawn from each copy."""
EPOCH_LEARNING_RATES = (6e-3, 6e-3, 4e-3, 3e-3, 2e-3, 1e-3, 5e-4, 2e-4)


def random_ink(shape: tuple[int, ...], centre: np.ndarray, size: np.ndarray, rng: Generator) -> np.ndarray:
    """The opacity of two pairs of calipers on a lesion's edge, with or without lines, and of some text."""
    ink = PIL.Image.new("L", (shape[1], shape[0]))
    pen, font = PIL.ImageDraw.Draw(ink), PIL.ImageFont.load_default(int(rng.integers(10, 30)))
    width = int(rng.choice([1, 1, 1, 2, 2, 3, 4, 5, 6]))
    arm = int(rng.integers(width + 3, 2 * width + 8))
    arms = arm * np.array([[1, 0], [0, 1]] if rng.random() < 0.6 else [[1, 1], [1, -1]])
    for number, angle in enumerate(rng.uniform(-0.4, 0.4) + np.array([0, np.pi / 2]), 1):
        ends = np.rint(centre + np.outer([-0.5, 0.5], size * (np.sin(angle), np.cos(angle))))[:, ::-1]
        for end in ends:
            for stroke in arms:
                pen.line([*(end - stroke), *(end + stroke)], 255, width)
        pen.text(tuple(ends[0] + arm), str(number), 255, font)
        style, dot = rng.random(), rng.integers(2)
        if style < 0.4:
            for place in np.linspace(ends[0], ends[1], int(np.ptp(ends, axis=0).max() / rng.uniform(5, 12))):
                pen.rectangle([*place, *(place + dot)], 255)
        elif style < 0.55:
            pen.line(ends.ravel().tolist(), 255, min(width, 2))
    words = "".join(rng.choice(list("ABCDEFGHILMNORSTUVXcm0123456789:.   "), 12))
    corner = centre + rng.uniform(-0.5, 0.5, 2) * (size + 60) - (10, 50)
    pen.text(tuple(corner[::-1]), words, 255, font, stroke_width=int(rng.random() < 0.35))
    return np.asarray(ink, np.float32) / 255


def _resized(pixels: np.ndarray, zoom: float) -> np.ndarray:
    size = np.rint(np.multiply(pixels.shape[::-1], zoom)).astype(int).tolist()
    return np.asarray(PIL.Image.fromarray(pixels.astype(np.float32)).resize(size))


def _inked_copy(marked: Marked, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The lesion's surroundings as a harsher scanner might show and store them, and the ink's opacity."""
    lesion = marked.mask.window[1:]
    window = overlap(grown(lesion, 70), whole_frame(marked.picture))
    zoom = min(rng.uniform(0.35, 1.3), 1, 250 / size_of(window).mean())
    grey = _resized(grey_levels(marked.picture, window), zoom)
    if rng.random() < 0.7:
        speckle = ndimage.gaussian_filter(rng.standard_normal(grey.shape), rng.uniform((0, 0), (1, 2)))
        grey = grey * (1 + 0.35 * rng.random() ** 2 * speckle / speckle.std())
        grey += rng.uniform(0, 1.5) * (grey - ndimage.gaussian_filter(grey, 1.5))
        grey = np.clip(
            (grey - rng.uniform(0, 50)) * rng.uniform(0.8, 2.5), max(rng.uniform(-40, 50), 0), WHITE
        )
    if rng.random() < 0.4:
        # The frame's border is as sharp as any mark.
        top, left, right = rng.integers(1, 25, 3)
        grey = np.pad(grey[top:, left:-right], ((top, 0), (left, right)), constant_values=rng.choice([0, 16]))
    centre = (start_of(lesion) - start_of(window) + size_of(lesion) / 2) * zoom
    ink = random_ink(grey.shape, centre, size_of(lesion) * zoom, rng)
    grey = grey + (min(rng.uniform(120, 320), WHITE) - grey) * ink
    if rng.random() < 0.45:
        zoom, sigma = rng.uniform(0.8, 1.7), rng.uniform(0, 0.7)
        grey, ink = (_resized(ndimage.gaussian_filter(layer, sigma), zoom) for layer in (grey, ink))
    stored = PIL.Image.fromarray(np.rint(grey).clip(0, WHITE).astype(np.uint8))
    if rng.random() < 0.3:
        stored.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 96)))
        return np.asarray(PIL.Image.open(file)), ink
    return np.asarray(stored), ink


def fit_caliper_network(scans: Iterable[Marked]) -> Network:
    rows, labels, rng = [], [], np.random.default_rng(0)
    for grey, ink in (_inked_copy(scan, rng) for scan in scans for _ in range(COPIES)):
        candidates = candidate_pixels(grey)
        inked, clean = np.flatnonzero(candidates & (ink > 0.45)), np.flatnonzero(candidates & (ink < 0.1))
        if len(inked) and len(clean):
            # Tissue is mistaken for ink where it is steepest.
            chances = (grey - ndimage.minimum_filter(grey, 3)).take(clean).astype(float) ** 2 + 400
            drawn = np.r_[
                rng.choice(inked, MARKED_PIXELS), rng.choice(clean, CLEAN_PIXELS, p=chances / chances.sum())
            ]
            rows += [part.T for part in pixel_features(grey, drawn)]
            labels.append(np.arange(len(drawn)) < MARKED_PIXELS)
    return fit_network(rows, labels, 0.02, EPOCH_LEARNING_RATES, rng)
