"""Features measured against the lesion's own size and surroundings, so that zoom and gain cancel.

The patch is resampled until a disc of the lesion's area is `DIAMETER_PIXELS` across, and every length here is
in those pixels. Echo is counted in standard deviations of the tissue around the lesion, from its mean.
"""

import numpy as np
from scipy import ndimage

from ...case.measurement import Plot, PlotLine
from ...core.errors import NotMeasurableError
from ...features.contour import Contour, outward_normals
from ...imaging.parameter_map import ParameterMap
from ...imaging.sampling import Sampling
from ...imaging.windows import grown, overlap
from ..lesion import LesionInPane
from .published import mean_of

DIAMETER_PIXELS = 80
MARGIN_PIXELS = 52
"""How far the patch must reach beyond the lesion's bounding box."""
OUTLINE_SMOOTHING_PIXELS = 2.0
"""Wipes out the corners of a drawn polygon, which tell more of the reader than of the lesion."""
EDGE_PIXELS = 4
"""The edge is sought this far on either side of the outline, since readers draw inside or outside it."""
PROFILE_OFFSETS = np.arange(-12, 33)
RIBBON_HALF_WIDTH = 2.0
_TINY = 1e-9


class RelativeLesion:
    def __init__(self, lesion: LesionInPane) -> None:
        step = lesion.diameter_mm / DIAMETER_PIXELS / lesion.pixel_mm
        self.lesion, self.sampling = lesion, Sampling.covering(lesion.window, step, MARGIN_PIXELS)
        grey, scanned, share_inside = lesion.patch(self.sampling)
        smooth = ndimage.gaussian_filter(share_inside, OUTLINE_SMOOTHING_PIXELS) > 0.5
        if not smooth.any() or (contour := Contour(smooth)).area_mm2 < share_inside.sum() / 2:
            raise NotMeasurableError("The mask is too thin to have a margin. Fill in the lesion.")
        self.contour, self.inside = contour, contour.inside
        self.scanned = scanned | self.inside
        depth = ndimage.distance_transform_edt(self.inside)
        self.distance = (ndimage.distance_transform_edt(~self.inside) - depth).astype(np.float32)
        """From the outline, negative inside."""
        fine = ndimage.gaussian_filter(grey, 1.0)
        around = fine[self.band(EDGE_PIXELS, 40)]
        if around.size < DIAMETER_PIXELS or around.std() < 0.5:
            raise NotMeasurableError("There is no tissue around the lesion to compare it with.")
        self.fine = (fine - around.mean()) / around.std()
        self.coarse = ndimage.gaussian_filter(self.fine, 2.8)

        self.points = ndimage.gaussian_filter1d(contour.points_mm[::2], 1.0, axis=0, mode="wrap")
        self.normals = outward_normals(ndimage.gaussian_filter1d(self.points, 2.0, axis=0, mode="wrap"))
        # Where the picture's edge cuts the lesion, the outline is no margin, and would pass for a faint one.
        self.margin_weight = np.where(ndimage.minimum_filter(scanned, 2 * EDGE_PIXELS + 1), 1, 1e-6)
        at_points = self.margin_weight[tuple(np.rint(self.points).astype(int).T)]
        self.sectors = _sector_weights(self.normals[:, 0], at_points)
        self.core = self.distance <= max(-EDGE_PIXELS, self.distance.min() / 2)
        """The lesion without its edge."""
        slope = _slope(ndimage.gaussian_filter(self.distance, 3.0))
        self.outward = slope / (np.abs(slope) + _TINY)
        """The direction away from the lesion at each pixel, as the complex number down + i·right."""
        places = self.points.T[:, :, None] + self.normals.T[:, :, None] * PROFILE_OFFSETS
        profiles = ndimage.map_coordinates(self.fine, places, order=1, mode="nearest")
        self.profiles = ndimage.gaussian_filter1d(profiles, 1.5, axis=0, mode="wrap")
        """The echo along each outward normal, of shape (point, offset)."""
        slopes = np.gradient(self.profiles, axis=1)[:, np.abs(PROFILE_OFFSETS) <= EDGE_PIXELS]
        self.sharpness = np.abs(slopes).max(axis=1) * DIAMETER_PIXELS / 10
        """At each point, the steepest change of echo across the outline, per tenth of the diameter."""

    def band(self, start: float, stop: float) -> np.ndarray:
        return (self.distance > start) & (self.distance <= stop) & self.scanned

    def features(self) -> dict[str, float]:
        sharpness = {
            f"sharpness_{side}": np.average(self.sharpness, weights=weights)
            for side, weights in self.sectors.items()
        }
        return _shape(self) | sharpness | _grain(self) | _echo(self) | _surroundings(self)

    def margin_map(self) -> ParameterMap:
        """A ribbon along the outline, coloured by how sharp the margin is there."""
        lesion, sampling = self.lesion, self.sampling
        window = overlap(grown(lesion.window, (RIBBON_HALF_WIDTH + 1) * sampling.step), lesion.pane)
        near = np.abs(self.distance) <= RIBBON_HALF_WIDTH
        ribbon = np.full(near.shape, np.nan, np.float32)
        nearest = np.abs((np.argwhere(near) @ (1, 1j))[:, None] - self.points @ (1, 1j)).argmin(axis=1)
        ribbon[near] = self.sharpness[nearest]
        image = lesion.on_picture(window, sampling.spread(ribbon, window))
        return ParameterMap(
            "margin_sharpness", "Margin sharpness", "", image, (0.0, 6.0), "viridis", headline=True
        )

    def margin_plot(self) -> Plot:
        distances = (100 * PROFILE_OFFSETS / DIAMETER_PIXELS).tolist()
        lines = [
            PlotLine(side.capitalize(), distances, np.average(self.profiles, 0, weights).tolist())
            for side, weights in self.sectors.items()
        ]
        labels = "Distance outside the outline (% of diameter)", "Echo (SD of the surroundings)"
        return Plot("Echo across the margin", *labels, lines)


def _sector_weights(downward: np.ndarray, weight: np.ndarray) -> dict[str, np.ndarray]:
    """How far each place faces the probe, sideways and away, from the downward part of its outward normal."""
    return {
        "front": weight * np.minimum(downward, 0) ** 4,
        "side": weight * (1 - downward**2) ** 2,
        "back": weight * np.maximum(downward, 0) ** 4,
    }


def _slope(image: np.ndarray) -> np.ndarray:
    down, right = np.gradient(image)
    return down + 1j * right


def _shape(lesion: RelativeLesion) -> dict[str, float]:
    contour = lesion.contour
    depth, width = contour.points_mm.std(axis=0)
    directions = lesion.normals @ (1, 1j)
    turns = np.angle(np.roll(directions, -1) / directions) / (2 * np.pi)
    return {
        "tallness": depth / width,
        "roundness": 1 / contour.ellipse.axis_ratio,
        "thickness": -2 * lesion.distance.min() / DIAMETER_PIXELS,
        "concavity": 1 - contour.solidity,
        "excess_length": contour.perimeter_mm / contour.ellipse.perimeter_mm - 1,
        "indentation": np.maximum(-turns, 0).sum(),
    }


def _grain(lesion: RelativeLesion) -> dict[str, float]:
    """Which way the lines in the tissue run. A benign mass pushes layers aside; a cancer breaks them up."""
    # The border of the scanned area is no line in the tissue.
    measured = ndimage.minimum_filter(lesion.scanned, 7) | lesion.inside

    def lines_of(image: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        # Squaring a slope as a complex number makes the two flanks of a line add up: +1 lies level.
        lines = (_slope(image) * measured) ** 2
        energy = ndimage.gaussian_filter(np.abs(lines), reach)
        return lines, ndimage.gaussian_filter(lines, reach) / (energy + _TINY)

    lines, local = lines_of(lesion.fine, 6.0)
    _, broad = lines_of(ndimage.gaussian_filter(lesion.fine, 1.7), 5.0)
    edge = lesion.band(-EDGE_PIXELS, EDGE_PIXELS)
    along_outline = lesion.outward[edge].conj() ** 2
    following, energy = (lines[edge] * along_outline).real, np.abs(lines[edge])
    weight = lesion.margin_weight[edge]
    sectors = _sector_weights(lesion.outward[edge].real, weight)
    return {
        "order_inside": mean_of(np.abs(local[lesion.core])),
        "order_edge": np.average(np.abs(local[edge]), weights=weight),
        "order_around": mean_of(np.abs(local[lesion.band(EDGE_PIXELS, 20)])),
        "layering": mean_of(broad.real[lesion.band(-np.inf, 8)]),
        "circumscription": np.average((local[edge] * along_outline).real, weights=weight),
        **{
            f"wall_{name}": following @ sectors[name] / (energy @ sectors[name] + _TINY)
            for name in ("front", "back")
        },
    }


def _echo(lesion: RelativeLesion) -> dict[str, float]:
    halfway = lesion.distance.min() / 2
    centre = lesion.distance <= halfway
    detail = (lesion.fine - lesion.coarse)[lesion.core]
    return {
        "echo": mean_of(lesion.fine[lesion.core]),
        "heterogeneity": lesion.coarse[lesion.core].std(),
        "dark_centre": mean_of(lesion.fine[lesion.band(halfway, -2)]) - mean_of(lesion.fine[centre]),
        "bright_foci": np.quantile(detail, 0.995) / (np.abs(detail).mean() + 1e-3),
    }


def _surroundings(lesion: RelativeLesion) -> dict[str, float]:
    # What lies behind the lesion shows its shadow or enhancement, not its halo.
    unshaded = lesion.outward.real < 0.3
    halo = lesion.coarse[lesion.band(EDGE_PIXELS, 16) & unshaded]
    beyond = lesion.coarse[lesion.band(24, 50) & unshaded]

    ((rows, columns),) = ndimage.find_objects(lesion.inside.view(np.uint8))
    deep = np.s_[rows.stop + 2 : rows.stop + 44]
    off_centre = np.abs(np.arange(lesion.inside.shape[1]) - (columns.start + columns.stop - 1) / 2)
    half_width = (columns.stop - columns.start) / 2
    behind, beside = (
        lesion.coarse[deep][lesion.scanned[deep] & wanted]
        for wanted in (off_centre < half_width * 2 / 3, np.abs(off_centre - half_width - 25) < 19)
    )
    return {
        "halo": mean_of(halo) - mean_of(beyond),
        "halo_floor": _lowest_fifth(halo) - _lowest_fifth(np.r_[halo, beyond]) if beyond.size else np.nan,
        "posterior": mean_of(behind) - mean_of(beside),
    }


def _lowest_fifth(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.2)) if values.size else np.nan
