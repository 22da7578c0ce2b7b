"""Outlines a lesion inside a box.

It starts from an ellipse. In each of a few rounds, a small network rates how likely each node on rays through
the outline is to lie in the lesion, and the outline moves to where that turns. Coordinates are (down, right)
in half-sides of the box, from its centre, so nothing depends on the picture's size, pixel size or gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage, special

from ..case.marks import Box
from ..core.errors import InputError
from ..features.contour import evenly_spaced, largest_piece
from ..files.pictures.reading import Picture
from ..imaging.grid import Window
from ..imaging.mask import Mask
from ..imaging.sampling import Sampling
from ..imaging.windows import centre_of, grown, overlap, size_of, start_of
from .network import OUTLINE_FILE, Network, shipped_networks
from .tissue import Tissue, holds, pane_at, whole_frame

MIN_BOX_PIXELS = 8
USUAL_MARGIN = 0.17
"""Of a box on each side, as a share of the lesion's width or height."""
LEAST_AGREEMENT = 0.65
"""The Dice overlap of an outline with that from a looser box."""
BOX_SAMPLES = 64
MARGIN_SAMPLES = 20
RAYS = 64
STEPS = 32
REACHES = ((np.arange(STEPS) + 0.5) * 2 / STEPS).astype(np.float32)
"""The nodes of a ray, in multiples of the distance to the current outline."""

_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
FIRST_OUTLINE = 0.72 * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_INNER, _OUTER = REACHES < 0.8, (REACHES > 1.15) & (REACHES < 1.6)


class UnsureMask(Mask):
    """An outline that changes much with its box."""


class Segmenter:
    """Outlines the lesion in one box, with the shipped networks unless others are given."""

    def __init__(self, picture: Picture, mark: Box, networks: Sequence[Network] = ()) -> None:
        self.grid, self.networks = picture.image.grid, networks or shipped_networks(OUTLINE_FILE)
        self.box = box = _box_window(picture, mark)
        self.tissue = Tissue(picture, pane_at(picture, centre_of(box)), grown(box, size_of(box) * 0.55))

    def mask(self, *, check: bool = False) -> Mask:
        """With `check`, an `UnsureMask` if a looser box gives another outline."""
        first = self._outline_in(self.box, self.box).window[1:]
        # The outline follows its box a little, so it is found again in a box of the usual looseness.
        found = self._outline_in(self._loosened(first, USUAL_MARGIN), self.box)
        looser = self._loosened(self.box, 0.12)
        if check and dice(found, self._outline_in(looser, looser)) < LEAST_AGREEMENT:
            return UnsureMask(found.grid, found.window, found.voxels)
        return found

    def _loosened(self, box: Window, share: float) -> Window:
        return overlap(grown(box, np.rint(share * size_of(box))), self.tissue.window)

    def _outline_in(self, box: Window, limit: Window) -> Mask:
        """The part within `limit` of what is outlined in `box`."""
        view, outline = BoxView.of(self.tissue, box), FIRST_OUTLINE
        if box == self.box and not view.layers[..., 0].any():
            raise InputError("The picture is blank inside the box. Draw the box around the lesion.")
        for network in self.networks:
            outline = next_outline(network, view, ray_nodes(outline))
        curve = ndimage.zoom(outline, (4, 1), mode="grid-wrap", grid_mode=True)
        corners = (curve + 1) / 2 * size_of(box) + start_of(box) - start_of(limit)
        canvas = PIL.Image.new("1", size_of(limit)[::-1].tolist())
        PIL.ImageDraw.Draw(canvas).polygon(corners[:, ::-1].ravel().tolist(), fill=1)
        inside = largest_piece(np.array(canvas, np.uint8))
        return Mask.from_voxels(inside[np.newaxis], self.grid, (slice(0, 1), *limit))


def dice(first: Mask, second: Mask) -> float:
    shared = np.count_nonzero(first.within(first.grid.whole)[second.window] & second.voxels)
    return 2 * shared / (first.count + second.count)


def _box_window(picture: Picture, mark: Box) -> Window:
    frame = whole_frame(picture)
    rows, columns = size_of(frame)
    corners = np.sort([[mark.y0, mark.x0], [mark.y1, mark.x1]], axis=0)
    stated = f"{mark.x0:g},{mark.y0:g},{mark.x1:g},{mark.y1:g}"
    if not holds(frame, corners.mean(axis=0)):
        raise InputError(
            f"The box {stated} lies mostly outside the picture of {columns} x {rows} pixels. "
            "Give X0,Y0,X1,Y1 in pixels from the top left corner."
        )
    first, last = np.rint(np.clip(corners, -1, (rows, columns))).astype(int).tolist()
    box = tuple(slice(start, stop + 1) for start, stop in zip(first, last, strict=True))
    box = overlap(box, pane_at(picture, centre_of(box)))
    if size_of(box).min() < MIN_BOX_PIXELS:
        raise InputError(
            f"The box {stated} is less than {MIN_BOX_PIXELS} pixels across. Give two opposite corners as "
            "X0,Y0,X1,Y1, with a little tissue around the lesion."
        )
    return box


@dataclass(frozen=True, eq=False)
class BoxView:
    """The box and its surroundings, stretched to a square."""

    layers: np.ndarray
    """Shape (row, column, layer): echo, graininess, and whether the place was scanned."""
    log_aspect: float

    @classmethod
    def of(cls, tissue: Tissue, box: Window) -> "BoxView":
        grey, scanned = tissue.patch(box_sampling(box))
        echo = ndimage.gaussian_filter(grey, 0.7)
        within = echo[MARGIN_SAMPLES:-MARGIN_SAMPLES, MARGIN_SAMPLES:-MARGIN_SAMPLES]
        echo = (echo - within.mean()) / (within.std() + 1e-3)
        graininess = ndimage.gaussian_filter(np.abs(echo - ndimage.gaussian_filter(echo, 2.0)), 1.5)
        height, width = size_of(box)
        layers = np.stack([np.clip(echo, -4, 4), 4 * graininess, scanned], axis=-1, dtype=np.float32)
        return cls(layers, float(np.log(width / height)))


def box_sampling(box: Window) -> Sampling:
    return Sampling.covering(box, size_of(box) / BOX_SAMPLES, MARGIN_SAMPLES)


def sample_at(layers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Layers on the box's sampling, interpolated at places of shape (..., 2)."""
    side = len(layers)
    position = np.clip(places * (BOX_SAMPLES / 2) + (side - 1) / 2, 0, side - 1.001).astype(np.float32)
    corner = position.astype(np.int32)
    down, right = (position[..., axis, None] % 1 for axis in range(2))
    flat, index = layers.reshape(side * side, -1), corner[..., 0] * side + corner[..., 1]
    upper, lower = (
        flat.take(start, axis=0) * (1 - right) + flat.take(start + 1, axis=0) * right
        for start in (index, index + side)
    )
    return upper + (lower - upper) * down


@cache
def around(sigma_rays: float) -> np.ndarray:
    """The matrix that smooths over neighbouring rays."""
    return ndimage.gaussian_filter1d(np.eye(RAYS, dtype=np.float32), sigma_rays, mode="wrap")


def ray_nodes(outline: np.ndarray) -> np.ndarray:
    """Shape (ray, step, 2). The rays pass through a smoothed outline, so a stray point is not built upon."""
    centre = outline.mean(axis=0)
    spokes = around(2.0) @ (outline - centre)
    return (centre + spokes[:, None] * REACHES[:, None]).astype(np.float32)


def next_outline(network: Network, view: BoxView, nodes: np.ndarray) -> np.ndarray:
    """Shape (ray, 2): where the network's rating turns from inside to outside."""
    log_odds = around(0.7) @ network.log_odds(node_features(view, nodes)).reshape(RAYS, STEPS)
    # Doubling the log-odds takes the sum from the mean length of a ray towards its median.
    reaches = np.maximum(special.expit(2 * log_odds).mean(axis=1) * 2, 0.15)
    share = (reaches - REACHES[0]) / (REACHES[-1] - REACHES[0])
    return evenly_spaced(np.clip(nodes[:, 0] + share[:, None] * (nodes[:, -1] - nodes[:, 0]), -1, 1), RAYS)


def node_features(view: BoxView, nodes: np.ndarray) -> np.ndarray:
    """Shape (feature, ray * step), each of about unit size."""
    echo, graininess, scanned = np.moveaxis(sample_at(view.layers, nodes), -1, 0)
    inner, outer = echo[:, _INNER], echo[:, _OUTER]
    overall = [inner.mean(), outer.mean(), inner.std(), outer.std(), view.log_aspect]
    echo = echo - overall[0]
    near, wider, quadrant = (around(sigma) @ echo for sigma in (0.8, 2.5, 7.0))
    graininess = around(1.5) @ (graininess - graininess[:, _INNER].mean())
    stencils = [
        (echo, (-1, 0, 1)),
        (near, (-7, -4, -2, -1, 0, 1, 2, 4, 7)),
        (wider, (-4, -2, 0, 2, 4)),
        (quadrant, (-2, 0, 2)),
        (graininess, (-3, 0, 3)),
        (scanned, (0, 4)),
    ]
    steps = np.arange(STEPS)
    features = [values.take(steps + by, 1, mode="clip") for values, offsets in stencils for by in offsets]

    down, right = nodes[..., 0], nodes[..., 1]
    toward_box = np.maximum(np.abs(down), np.abs(right))
    in_box = toward_box < 1
    features += [
        np.maximum.accumulate(near, axis=1),
        np.cumsum(near * REACHES, axis=1) / np.cumsum(REACHES),
        np.minimum.accumulate(np.where(in_box, near, 2)[:, ::-1], axis=1)[:, ::-1],
    ]
    for profile in (near, wider):
        rise = np.gradient(profile, axis=1) * in_box * np.exp(-2 * (REACHES - 1) ** 2)
        # The share of the ray's edge evidence that lies before each node, and its strength on each side.
        evidence = np.maximum(rise, 0) ** 2 + 1e-4
        features += [
            2 * np.cumsum(evidence, axis=1) / evidence.sum(axis=1, keepdims=True) - 1,
            3 * np.maximum.accumulate(rise, axis=1),
            3 * np.maximum.accumulate(rise[:, ::-1], axis=1)[:, ::-1],
        ]

    outline = nodes[:, STEPS // 2]
    spokes = outline - nodes[:, 0]
    lengths = np.hypot(*spokes.T)[:, None] + 1e-6
    # A lesion reaches about as near to each side of a box as to the others.
    reach_down = np.where(down > 0, outline[:, 0].max(), -outline[:, 0].min())
    reach_right = np.where(right > 0, outline[:, 1].max(), -outline[:, 1].min())
    features += [
        4 * (REACHES - 1),
        4 * (toward_box - 0.7),
        2 * down,
        3 * (np.abs(down) - 0.5),
        3 * (np.abs(right) - 0.5),
        spokes[:, :1] / lengths,
        2 * np.abs(spokes[:, 1:]) / lengths - 1,
        5 * (lengths - 0.7),
        10 * (lengths - around(5.0) @ lengths),
        6 * (reach_down - 0.7),
        6 * (reach_right - 0.7),
        *(4 * (np.ptp(outline, axis=0) - 1.45)),
        *overall,
    ]
    table = np.empty((len(features), RAYS, STEPS), np.float32)
    for row, values in zip(table, features, strict=True):
        row[...] = values
    return table.reshape(len(table), -1)
