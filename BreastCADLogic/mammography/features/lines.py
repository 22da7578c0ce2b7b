"""Whether the tissue's lines point at the lesion. φ is a line's angle to the direction from its centre."""

import numpy as np
from scipy import ndimage

from ...features.contour import EIGHT_NEIGHBOURS
from ..boundary import Boundary
from ..catalogue import LINE_SIGMAS_MM, STRAND_SIGMAS_MM, keyed
from ..neighbourhood import INNER_ZONE, OUTER_ZONE, Neighbourhood
from ..scales import Scale

RADIAL_DEG = 15.0
SECTORS = 24
POOLING_MM = 0.6
MAPPED_WITHIN_DEG = 25.0
FAINTEST_MAPPED_STRAND = 0.07
SHORTEST_MAPPED_MM = 2.5


def spiculation_features(patch: Neighbourhood, centre_mm: np.ndarray) -> dict[str, float]:
    """Thirty of the published fifty, from the bright lines in the ellipse's two zones."""
    outward, values = patch.outward_from(centre_mm), dict[str, float]()
    for name, zone in (("inner", patch.zone(*INNER_ZONE)), ("outer", patch.zone(*OUTER_ZONE))):
        direction = outward[zone]
        half_turn = np.abs(np.angle(direction * -1j)) / np.pi * (SECTORS / 2)
        sectors = np.minimum(half_turn.astype(int), SECTORS // 2 - 1) + (direction.real > 0) * (SECTORS // 2)
        for scale in map(patch.at, LINE_SIGMAS_MM):
            ridge, cos_2phi = scale.ridge[zone], (scale.line_direction[zone] * direction.conj() ** 2).real
            weights = ridge / (ridge.sum() or 1)
            phi_deg = np.degrees(np.arccos(np.clip(cos_2phi, -1, 1))) / 2
            radial = phi_deg < RADIAL_DEG
            measures = {
                "alignment": weights @ cos_2phi,
                "radial_share": weights @ radial,
                "spread": np.sqrt(weights @ (phi_deg - weights @ phi_deg) ** 2),
                "strength": ridge[radial].mean() if radial.any() else 0.0,
                "coverage": np.mean(np.bincount(sectors, weights * (cos_2phi - 0.5), SECTORS) > 0),
            }
            measures = measures if ridge.any() else dict.fromkeys(measures, np.nan)
            values |= keyed("spiculation", measures, scale.sigma_mm, name)
    return values


def convergence_features(outline: Boundary) -> dict[str, float]:
    """Of bright lines, dark lines and slopes, in the zones that follow the outline."""
    values: dict[str, float] = {}
    for scale in map(outline.patch.at, LINE_SIGMAS_MM):
        usual_detail, usual_slope = map(outline.usual_around, (scale.anisotropy, np.abs(scale.gradient)))
        all_votes = _line_votes(scale, usual_detail)
        for zone, pixels in outline.zones.items():
            to_radial = outline.outward.take(pixels).conj()
            votes, anisotropy = all_votes.take(pixels), scale.anisotropy.take(pixels)
            # A dark line runs along the other eigenvector, which reverses the doubled angle.
            direction = scale.line_direction.take(pixels) * np.sign(votes)
            cos_2phi = (direction * to_radial**2).real
            bright, dark = np.maximum(votes, 0), np.maximum(-votes, 0)
            slope = scale.gradient.take(pixels) * to_radial
            certainty = anisotropy / (anisotropy + usual_detail)
            measures = {
                "bright_lines": _vote_share(bright @ cos_2phi, bright.sum()),
                "dark_lines": _vote_share(dark @ cos_2phi, dark.sum()),
                "slope": -np.mean(slope.real / (np.abs(slope) + usual_slope / 2)),
                "parallel": _vote_share(abs(np.sum(certainty * direction)), certainty.sum()),
                "detail": anisotropy.mean() / usual_detail,
            }
            values |= keyed("convergence", measures, scale.sigma_mm, zone)
    return values


def strand_features(outline: Boundary) -> tuple[dict[str, float], np.ndarray]:
    """Of lines that keep their direction over some length; and the ridge strength on long radial ones.

    The votes of neighbouring pixels are pooled, in which noise cancels, and the grain that the surrounding
    tissue shares is subtracted.
    """
    zones = {name: pixels for name, pixels in outline.zones.items() if name != "centre"}
    searched = np.zeros_like(outline.inside)
    searched.flat[np.concatenate([*zones.values()])] = True
    values, radiating = dict[str, float](), np.zeros_like(outline.distance_mm)
    for scale in map(outline.patch.at, STRAND_SIGMAS_MM):
        votes = scale.line_direction * _line_votes(scale, outline.usual_around(scale.anisotropy))
        pooled = ndimage.gaussian_filter(votes, POOLING_MM / outline.patch.step_mm, truncate=3)
        # Strength times exp(2iφ), so that radial strands are real and positive.
        strands = (pooled - pooled.take(outline.surroundings).mean()) * outline.outward.conj() ** 2
        for zone, pixels in zones.items():
            within = strands.take(pixels)
            amount, (lowest, highest) = np.abs(within), np.percentile(within.real, (5, 95))
            alignment = _vote_share(within.real.sum(), amount.sum())
            measures = {
                "alignment": alignment,
                "amount": amount.mean(),
                "radial": highest,
                "circling": -lowest,
            }
            values |= keyed("strands", measures, scale.sigma_mm, zone)
        radial = strands.real > np.abs(strands) * np.cos(np.radians(2 * MAPPED_WITHIN_DEG))
        on_line = searched & radial & (strands.real > FAINTEST_MAPPED_STRAND) & (scale.ridge > 0)
        radiating = np.maximum(radiating, scale.ridge * _reaching_far(on_line, outline.distance_mm))
    return values, radiating


def _reaching_far(on_line: np.ndarray, distance_mm: np.ndarray) -> np.ndarray:
    lines, count = ndimage.label(on_line, EIGHT_NEIGHBOURS)
    inner_mm, outer_mm = np.full(count + 1, np.inf, np.float32), np.zeros(count + 1, np.float32)
    np.minimum.at(inner_mm, lines[on_line], distance_mm[on_line])
    np.maximum.at(outer_mm, lines[on_line], distance_mm[on_line])
    return (outer_mm - inner_mm >= SHORTEST_MAPPED_MM)[lines]


def _line_votes(scale: Scale, usual_detail: float) -> np.ndarray:
    """From 0 to 1 on bright lines, and from 0 to −1 on dark ones.

    They saturate at about twice the usual detail, so a vessel or the skin cannot outvote many faint spicules.
    """
    strength = np.minimum(np.abs(scale.laplacian), scale.anisotropy)
    return np.copysign(strength / (strength + 2 * usual_detail), -scale.laplacian)


def _vote_share(part: float, votes: float) -> float:
    """A zone without lines leans neither way."""
    return part / (votes + 1e-3)
