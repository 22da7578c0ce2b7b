"""The lesion's likeliest outline near the ellipse, and the zones that follow it.

Zones tied to this outline stay in place when the ellipse is drawn more loosely. Every lesion has one: where
there is no edge it follows the ellipse, and is uncertain.
"""

import numpy as np

from ..features.contour import polygon_area
from .catalogue import HARMONICS
from .neighbourhood import Neighbourhood

RAYS = 72
EDGE_SIGMA_MM = 0.4
RADII_TRIED = np.geomspace(0.35, 1.25, 48)
"""Along each ray, as shares of the ellipse's radius."""
USUAL_RADIUS = 0.8
USUAL_RADIUS_LOG_SD = 0.64
WANDER_STEPS = 1.3
"""The SD of the outline's move from one ray to the next, in steps of `RADII_TRIED`."""
LEAST_ZONE_PIXELS = 4


class Boundary:
    """Searched for twice, the second time from the first one's centroid, as the ellipse may be off centre."""

    def __init__(self, patch: Neighbourhood) -> None:
        self.patch, self.centre_mm = patch, np.zeros(2)
        for _ in range(2):
            self._search()
        offsets_mm = patch.offsets_from(self.centre_mm)
        self.outward = patch.outward_from(self.centre_mm)
        self.distance_mm = distance_mm = np.abs(offsets_mm)
        edge_mm = self._radius_at(np.angle(offsets_mm))
        outside_mm = distance_mm - edge_mm
        self.inside = outside_mm < 0
        zones = {
            "centre": distance_mm < np.maximum(0.6 * edge_mm, 0.5),
            "body": (distance_mm >= 0.5 * edge_mm) & (outside_mm < -np.minimum(0.5, 0.1 * edge_mm)),
            "edge": patch.tissue & (np.abs(outside_mm) < 1),
            "near": patch.tissue & (outside_mm > 0.5) & (outside_mm < 4),
            "far": patch.tissue & (outside_mm >= 4) & (outside_mm < 9),
        }
        self.zones = {
            name: np.flatnonzero(zone) for name, zone in zones.items() if zone.sum() >= LEAST_ZONE_PIXELS
        }
        """Flat indices into the patch, without the zones that the image does not show."""
        self.surroundings = np.flatnonzero(zones["near"] | zones["far"])

    def band_mm(self, offsets_mm: np.ndarray, rays: int = RAYS) -> np.ndarray:
        """Points (ray, offset, y and x) at distances outside the outline: the margin laid out straight."""
        distances_mm = self._radius_at(_angles(rays))[:, np.newaxis] + offsets_mm
        return self.centre_mm + distances_mm[..., np.newaxis] * _directions(rays)[:, np.newaxis]

    def usual_around(self, field: np.ndarray) -> float:
        """The median in the tissue around the lesion. Only a drawing has less detail than its floor."""
        return max(float(np.median(field.take(self.surroundings))), 1e-4)

    def features(self) -> dict[str, float]:
        corners_mm = self.band_mm(np.zeros(1))[:, 0]
        corners = corners_mm @ (1j, 1)
        radius_mm = np.sqrt(np.mean(self.radii_mm**2))
        amplitudes = 2 * np.abs(np.fft.rfft(self.radii_mm / radius_mm)) / RAYS
        return {
            "max_diameter_mm": np.abs(corners[:, np.newaxis] - corners).max(),
            "area_mm2": abs(polygon_area(corners_mm)),
            **{name: np.linalg.norm(amplitudes[low : high + 1]) for name, (low, high) in HARMONICS.items()},
            "uncertainty": self.uncertainty_mm.mean() / radius_mm,
            "best_uncertainty_mm": np.percentile(self.uncertainty_mm, 25),
            "edge_strength": self.edge_strength.mean(),
            "edge_variation": self.edge_strength.std(),
        }

    def _radius_at(self, angles: np.ndarray) -> np.ndarray:
        return np.interp(angles, _angles(RAYS), self.radii_mm, period=2 * np.pi)

    def _search(self) -> None:
        """Move to the mean of all smooth curves round the centre, each weighted by its fall in grey."""
        patch, directions = self.patch, _directions(RAYS)
        tried_mm = RADII_TRIED / np.linalg.norm(directions / patch.radii_mm, axis=1, keepdims=True)
        points_mm = self.centre_mm + tried_mm[..., np.newaxis] * directions[:, np.newaxis]
        gradient = patch.sample(patch.at(EDGE_SIGMA_MM).gradient, points_mm)
        fall = -(gradient.imag * directions[:, :1] + gradient.real * directions[:, 1:])
        fall *= patch.sample(patch.tissue, points_mm)
        fall /= np.sqrt(np.mean(fall**2)) + 1e-9
        chances = _ring_posterior(
            fall - 0.5 * (np.log(RADII_TRIED / USUAL_RADIUS) / USUAL_RADIUS_LOG_SD) ** 2
        )

        radii_mm = (chances * tried_mm).sum(axis=1)
        self.uncertainty_mm = np.sqrt((chances * (tried_mm - radii_mm[:, np.newaxis]) ** 2).sum(axis=1))
        self.edge_strength = (chances * fall).sum(axis=1)
        corners_mm = radii_mm[:, np.newaxis] * directions
        # Each ray's wedge has its centroid two thirds of the way out.
        shift_mm = 2 / 3 * np.average(corners_mm, axis=0, weights=radii_mm**2)
        corners = (corners_mm - shift_mm) @ (1j, 1)
        self.centre_mm = self.centre_mm + shift_mm
        self.radii_mm = np.interp(_angles(RAYS), np.angle(corners), np.abs(corners), period=2 * np.pi)


def _angles(count: int) -> np.ndarray:
    """Evenly spaced. If `count` is even, a flip maps them onto each other."""
    return (np.arange(count) + 0.5) * 2 * np.pi / count


def _directions(count: int) -> np.ndarray:
    """Unit vectors (y, x) of `_angles`."""
    return np.stack([np.sin(_angles(count)), np.cos(_angles(count))], axis=1)


def _ring_posterior(log_evidence: np.ndarray) -> np.ndarray:
    """The chance of each radius on each ray: the forward-backward algorithm on a closed chain."""
    steps = np.arange(log_evidence.shape[1])
    # The floor lets the chain cross to strong evidence that lies far off, where it would otherwise underflow.
    moves = np.exp(-0.5 * ((steps[:, np.newaxis] - steps) / WANDER_STEPS) ** 2) + 1e-30
    evidence = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
    both_ways = np.stack([evidence, evidence[::-1]], axis=1)
    messages, belief = np.empty_like(both_ways), np.ones_like(both_ways[0])
    # The first lap only forgets the arbitrary start.
    for ray in 2 * list(range(len(evidence))):
        messages[ray] = belief @ moves
        belief = messages[ray] * both_ways[ray]
        belief /= belief.sum(axis=1, keepdims=True)
    chances = messages[:, 0] * messages[::-1, 1] * evidence
    return chances / chances.sum(axis=1, keepdims=True)
