"""Other ways in which a lesion might have been scanned and marked, for training and validation."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...case.marks import Box
from ...files.pictures.picture import picture_grid
from ...files.pictures.reading import Picture
from ...imaging.grid import Window
from ...imaging.image import Image
from ...imaging.mask import Mask
from ...imaging.sampling import Sampling
from ...imaging.windows import grown, overlap, size_of, start_of
from ...ultrasound.tissue import BLANK, WHITE, grey_levels, whole_frame

LOOSE = (0.05, 0.35)
"""The range of a box's margin on each side, as a share of the lesion's width or height."""
TIGHT = (0.0, 0.05)
BRIGHT_SHARE = 0.25
CROPPED_SHARE = 0.1
"""Of rescans, those in which the lesion nearly fills the frame."""


class Marked(NamedTuple):
    picture: Picture
    mask: Mask


def random_box(mask: Mask, rng: np.random.Generator, margins: tuple[float, float] = LOOSE) -> Box:
    window = mask.window[1:]
    before, after = rng.uniform(*margins, (2, 2)) * size_of(window)
    corners = start_of(window) - before, start_of(window) + size_of(window) - 1 + after
    y0, x0, y1, x1 = np.clip(corners, 0, np.subtract(mask.grid.shape[1:], 1)).ravel().tolist()
    return Box(x0, y0, x1, y1)


def rescanned(marked: Marked, rng: np.random.Generator) -> Marked:
    """The lesion mirrored or not, at another zoom, depth, sharpness, speckle, gain and grey map."""
    frame, lesion = whole_frame(marked.picture), marked.mask.window[1:]
    depth = lesion[0].stop + round((frame[0].stop - lesion[0].stop) * rng.uniform(0.5, 1))
    window: Window = (slice(0, depth), frame[1])
    if rng.random() < CROPPED_SHARE:
        window = overlap(window, grown(lesion, size_of(lesion) * rng.uniform(0, 0.4)))
    step = float(np.exp(rng.uniform(-0.1, 0.9)))
    sampling = Sampling.covering(window, step)
    grey = sampling.sample(grey_levels(marked.picture, window), window) / np.float32(WHITE)
    inside = sampling.sample_mask(marked.mask.voxels[0], marked.mask.window[1:]) > 0.5

    grey = ndimage.gaussian_filter(grey, rng.uniform(0, 1.0) * np.array([1, 1.6]))
    speckle = ndimage.gaussian_filter(rng.standard_normal(grey.shape, np.float32), (0.6, 1.2))
    grey = np.maximum(grey + np.sqrt(grey) * speckle * (rng.uniform(0, 0.07) / speckle.std()), 0)
    depth_gain = np.exp(rng.uniform(-0.3, 0.3) * np.linspace(-1, 1, len(grey), dtype=np.float32))[:, None]
    grey = (grey * depth_gain) ** np.exp(rng.uniform(-0.35, 0.35), dtype=np.float32)
    grey *= rng.uniform(0.7, 0.95) / np.percentile(grey[::4, ::4], 99)
    grey = np.clip(np.rint(WHITE * (grey - rng.uniform(-0.03, 0.12))), 0, WHITE).astype(np.uint8)

    if rng.random() < 0.5:
        grey, inside = grey[:, ::-1], inside[:, ::-1]
    pixel_mm = marked.picture.pixel_mm
    grid = picture_grid(len(grey), grey.shape[1], pixel_mm and (pixel_mm[0] * step, pixel_mm[1] * step))
    picture = Picture(image=Image(grey[np.newaxis], grid), full_scale=WHITE)
    return Marked(picture, Mask.from_voxels(inside[np.newaxis], grid))


def repainted(marked: Marked, rng: np.random.Generator) -> Marked:
    """The lesion made plainly darker, or now and then brighter, than its surroundings, up to its outline.

    Readers of one hospital share habits, such as drawing around a halo. This teaches that a clear edge wins.
    """
    diameter = 2 * np.sqrt(marked.mask.count / np.pi)
    grid = marked.mask.grid
    inside = marked.mask.within(grid.whole)[0].astype(np.float32)
    share = ndimage.gaussian_filter(inside, rng.uniform(0.005, 0.04) * diameter, truncate=3)
    grey = grey_levels(marked.picture, whole_frame(marked.picture))
    toward = WHITE if rng.random() < BRIGHT_SHARE else 0
    grey += (toward - grey) * share * rng.uniform(0.5, 0.95)
    return Marked(Picture(image=Image(grey[np.newaxis], grid), full_scale=WHITE), marked.mask)


def redrawn(mask: Mask, rng: np.random.Generator) -> Mask:
    """The outline as another reader might draw it: smoother, wider or narrower, and off in places."""
    diameter = 2 * np.sqrt(mask.count / np.pi)
    window = mask.grid.grow(mask.window, 0.12 * diameter * mask.grid.spacing_mm)
    inside = mask.within(window)[0]
    beyond = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
    beyond = ndimage.gaussian_filter(beyond, rng.uniform(0, 0.05) * diameter) / diameter
    wobble = ndimage.zoom(rng.normal(size=(8, 8)), np.divide(inside.shape, 8), order=2)
    drawn = beyond < rng.uniform(-0.02, 0.04) + rng.uniform(0, 0.015) * wobble
    return Mask.from_voxels(drawn[np.newaxis], mask.grid, window) if drawn.sum() > mask.count / 2 else mask


def moved_to_normal_tissue(marked: Marked, rng: np.random.Generator) -> Mask | None:
    """The outline on scanned tissue clear of the lesion and its shadow, shrunk until there is room for it."""
    frame, lesion = whole_frame(marked.picture), marked.mask.window[1:]
    rows, columns = grown(lesion, 0.1 * size_of(lesion))
    taken = (slice(rows.start, frame[0].stop), columns)
    for zoom in np.geomspace(1.2, 0.3, 60):
        size = np.minimum(np.maximum(np.rint(zoom * size_of(lesion)), 12), size_of(frame)).astype(int)
        # Breast tissue lies in the upper part of a picture.
        start = (rng.uniform((0.05, 0), (0.6, 1)) * (size_of(frame) - size)).astype(int)
        window = tuple(map(slice, start.tolist(), (start + size).tolist()))
        if (
            not size_of(overlap(window, taken)).all()
            and (grey_levels(marked.picture, window) > BLANK).mean() > 0.9
        ):
            inside = ndimage.zoom(marked.mask.voxels[0], size / size_of(lesion), order=0)
            return Mask.from_voxels(inside[np.newaxis], marked.mask.grid, (slice(0, 1), *window))
    return None
