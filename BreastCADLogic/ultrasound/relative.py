"""Features measured against the lesion's own size and surroundings, so that zoom and gain cancel.

The patch is resampled until a disc of the lesion's area is `DIAMETER_PIXELS` across. Grey values are counted in
standard deviations of the tissue around it.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..errors import NotMeasurableError
from ..features.contour import Contour, outward_normals
from .published import mean_of
from .tissue import Patch

DIAMETER_PIXELS = 80
MARGIN_PIXELS = 56
"""How far the patch must reach beyond the lesion's bounding box."""
OUTLINE_SMOOTHING_PIXELS = 2.0
"""Wipes out the corners of a drawn polygon, which tell more of the reader than of the lesion."""
EDGE_SEARCH_PIXELS = 4
"""The edge is sought this far on either side of the outline, since readers draw inside or outside it."""
PROFILE_OFFSETS = np.arange(-12, 41)


class RelativeLesion:
    def __init__(self, patch: Patch, share_inside: np.ndarray) -> None:
        smooth = ndimage.gaussian_filter(share_inside, OUTLINE_SMOOTHING_PIXELS) > 0.5
        if smooth.sum() < share_inside.sum() / 2:
            raise NotMeasurableError("The lesion is too thin to have a margin.")
        self.contour = Contour(smooth)
        self.inside = self.contour.inside
        self.scanned = patch.scanned | self.inside
        self.distance = ndimage.distance_transform_edt(~self.inside) - ndimage.distance_transform_edt(
            self.inside
        )
        """From the outline, negative inside."""
        around = ndimage.gaussian_filter(patch.grey, 1.0)[self.band(4, 40)]
        if around.size < DIAMETER_PIXELS or around.std() < 0.5:
            raise NotMeasurableError("There is no tissue around the lesion to compare it with.")
        self.echo = (patch.grey - around.mean()) / around.std()
        self.fine = ndimage.gaussian_filter(self.echo, 1.0)
        self.coarse = ndimage.gaussian_filter(self.echo, 3.0)

        self.points = ndimage.gaussian_filter1d(self.contour.points_mm[::2], 1.0, axis=0, mode="wrap")
        self.normals = outward_normals(ndimage.gaussian_filter1d(self.points, 2.0, axis=0, mode="wrap"))
        downward = self.normals[:, 0]
        self.sectors = {"front": downward < -0.6, "side": np.abs(downward) <= 0.6, "back": downward > 0.6}

    def band(self, start: float, stop: float) -> np.ndarray:
        return (self.distance > start) & (self.distance <= stop) & self.scanned

    def across_margin(self, image: np.ndarray) -> np.ndarray:
        """`image` along each outward normal, of shape (point, offset)."""
        places = self.points.T[:, :, None] + self.normals.T[:, :, None] * PROFILE_OFFSETS
        return ndimage.map_coordinates(image, places, order=1, mode="nearest")

    @cached_property
    def profiles(self) -> np.ndarray:
        return ndimage.gaussian_filter1d(self.across_margin(self.fine), 1.5, axis=0, mode="wrap")

    @cached_property
    def sharpness(self) -> np.ndarray:
        """At each point, the steepest change of echo across the outline, per tenth of the diameter."""
        slopes = np.gradient(self.profiles, axis=1)[:, _offsets(-EDGE_SEARCH_PIXELS, EDGE_SEARCH_PIXELS)]
        return np.abs(slopes).max(axis=1) * DIAMETER_PIXELS / 10


def _offsets(start: int, stop: int) -> slice:
    return slice(start - PROFILE_OFFSETS[0], stop - PROFILE_OFFSETS[0] + 1)


def relative_features(lesion: RelativeLesion) -> dict[str, float]:
    return _shape(lesion) | _margin(lesion) | _directions(lesion) | _echo(lesion) | _behind(lesion)


def _shape(lesion: RelativeLesion) -> dict[str, float]:
    contour = lesion.contour
    depth, width = lesion.contour.points_mm.std(axis=0)
    turns = np.angle(np.roll(lesion.normals @ (1, 1j), -1) / (lesion.normals @ (1, 1j)))
    concavity = np.maximum(-turns, 0) / (2 * np.pi)
    return {
        "tallness": float(np.log(depth / width)),
        "roundness": 1 / contour.ellipse.axis_ratio,
        "concavity": np.sqrt(max(1 - contour.solidity, 0)),
        "ellipse_misfit": np.sqrt(1 - contour.ellipse_overlap),
        "excess_length": np.sqrt(max(1 - contour.ellipse.perimeter_mm / contour.perimeter_mm, 0)),
        "indentation": np.sqrt(concavity.sum()),
    }


def _margin(lesion: RelativeLesion) -> dict[str, float]:
    profiles, sharpness = lesion.profiles, lesion.sharpness
    inner = profiles[:, _offsets(-12, -4)].mean(axis=1)
    rim = profiles[:, _offsets(0, 6)].max(axis=1)
    halo = profiles[:, _offsets(6, 18)].mean(axis=1)
    far = profiles[:, _offsets(26, 40)].mean(axis=1)
    slopes = np.abs(np.gradient(profiles, axis=1))
    busy = slopes[:, _offsets(-12, 20)].mean(axis=1) * DIAMETER_PIXELS / 10
    features = {}
    for name, sector in lesion.sectors.items():
        features |= {
            f"sharpness_{name}": np.log(mean_of(sharpness[sector])),
            f"distinctness_{name}": np.log(mean_of(sharpness[sector]) / mean_of(busy[sector])),
            f"step_{name}": mean_of((halo - inner)[sector]),
            f"capsule_{name}": mean_of((rim - halo)[sector]),
            f"halo_{name}": mean_of((halo - far)[sector]),
        }
    return features | {"weakest_margin": np.log(np.quantile(sharpness, 0.2))}


def _directions(lesion: RelativeLesion) -> dict[str, float]:
    down, right = np.gradient(lesion.fine)
    # Squaring a gradient as a complex number makes opposite slopes of one line add up.
    lines = (down + 1j * right) ** 2
    energy = np.abs(lines)
    down, right = np.gradient(ndimage.gaussian_filter(lesion.distance, 3.0))
    outward = (down + 1j * right) / (np.hypot(down, right) + 1e-9)
    following = (lines * outward.conj() ** 2).real
    local = ndimage.gaussian_filter(lines, 3.0)
    local_energy = ndimage.gaussian_filter(energy, 3.0) + 1e-9
    sectors = {"front": outward.real < -0.6, "side": np.abs(outward.real) <= 0.6, "back": outward.real > 0.6}
    edge, near, far, core = lesion.band(-4, 4), lesion.band(4, 20), lesion.band(20, 44), lesion.band(-1e9, -4)

    def share(values: np.ndarray, zone: np.ndarray) -> float:
        return mean_of(values[zone]) / (mean_of(energy[zone]) + 1e-9)

    features = {}
    for name, sector in sectors.items():
        features[f"edge_alignment_{name}"] = share(following, edge & sector)
        features[f"tissue_alignment_{name}"] = share(following, near & sector)
    for name, zone in dict(edge=edge, near=near, far=far, core=core).items():
        features[f"layering_{name}"] = share(lines.real, zone)
        features[f"order_{name}"] = mean_of((np.abs(local) / local_energy)[zone])
    features["rim_quiet"] = np.log(mean_of(energy[near]) / mean_of(energy[far]))
    features["core_quiet"] = np.log(mean_of(energy[core]) / mean_of(energy[near]) + 1e-3)
    return features


def _echo(lesion: RelativeLesion) -> dict[str, float]:
    deepest = lesion.distance.min()
    core = lesion.distance < min(-0.15 * -deepest, -1)
    rows = np.nonzero(core)[0]
    values = lesion.coarse[core]
    detail = (lesion.fine - lesion.coarse)[core]
    return {
        "echo": mean_of(lesion.fine[core]),
        "heterogeneity": np.log(values.std() + 0.02),
        "attenuation": mean_of(values[rows < rows.mean()]) - mean_of(values[rows >= rows.mean()]),
        "dark_centre": mean_of(lesion.fine[lesion.band(deepest / 2, -2)])
        - mean_of(lesion.fine[lesion.distance <= deepest / 2]),
        "bright_foci": np.log(np.quantile(detail, 0.995) / (np.abs(detail).mean() + 1e-3) + 1),
    }


def _behind(lesion: RelativeLesion) -> dict[str, float]:
    (box,) = ndimage.find_objects(lesion.inside.view(np.uint8))
    rows, columns = box
    width = columns.stop - columns.start
    deep = np.s_[rows.stop + 2 : rows.stop + 44]
    scanned = lesion.scanned[deep]
    with np.errstate(invalid="ignore"):
        by_column = (lesion.coarse[deep] * scanned).sum(axis=0) / scanned.sum(axis=0)
    behind = by_column[columns.start + width // 6 : columns.stop - width // 6]
    beside = np.r_[
        by_column[columns.start - 44 : columns.start - 6], by_column[columns.stop + 6 : columns.stop + 44]
    ]
    behind, beside = behind[np.isfinite(behind)], beside[np.isfinite(beside)]
    return {
        "posterior": mean_of(behind) - mean_of(beside),
        "shadow": behind.min() - mean_of(beside) if behind.size else np.nan,
        "posterior_level": mean_of(behind),
    }
