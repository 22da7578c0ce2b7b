"""How dense the lesion is beside its surroundings, and how its grey falls across the margin."""

import numpy as np
from scipy import ndimage

from ..boundary import Boundary
from ..catalogue import LINE_SIGMAS_MM, STREAK_WIDTHS_MM, STRETCHES_MM, keyed

# In SDs of the patch. It keeps ratios finite for a distortion that is no brighter than its surroundings.
CONTRAST_FLOOR = 0.3
PROFILE_SIGMA_MM = 0.2
PROFILE_STEP_MM = 0.2
PROFILE_MM = np.arange(-15, 21) * PROFILE_STEP_MM
LEAST_RAYS = 8
STREAK_LENGTH_MM = 1.0
STREAK_STEP_MM = 0.25
STREAK_BAND_MM = np.arange(-8, 25) * STREAK_STEP_MM
CENTILES = (10, 50, 90)


def density_features(outline: Boundary) -> tuple[dict[str, float], np.ndarray]:
    """The features, and grey over contrast at `PROFILE_MM` for each 15° sector whose margin is in tissue."""
    patch = outline.patch
    around = patch.grey.take(outline.surroundings)
    background = np.median(around)
    contrast = float(np.median(patch.grey.take(outline.zones["centre"])) - background)
    unit, values = max(contrast, 0) + CONTRAST_FLOOR, {"density.contrast": contrast}
    for zone, pixels in outline.zones.items():
        grey = patch.grey.take(pixels)
        values[f"density.level.{zone}"] = (grey.mean() - background) / unit
        values[f"density.variation.{zone}"] = grey.std() / unit
        if zone == "body":
            values["density.brighter_share"] = np.mean(around > np.median(grey))
    for scale in map(patch.at, LINE_SIGMAS_MM):
        values |= keyed("density", {"clutter": outline.usual_around(scale.anisotropy) / unit}, scale.sigma_mm)

    points_mm = outline.band_mm(PROFILE_MM)
    rays = patch.sample(patch.at(PROFILE_SIGMA_MM).smooth, points_mm) / unit
    in_tissue = patch.sample(patch.tissue, points_mm[:, _at(0)]) > 0.5
    profiles = ndimage.uniform_filter1d(rays, 3, axis=0, mode="wrap")[in_tissue]
    if len(profiles) >= LEAST_RAYS:
        values |= _profile_features(profiles)
    return values | _streak_features(outline), profiles


def _profile_features(profiles: np.ndarray) -> dict[str, float]:
    fall = -np.gradient(profiles, PROFILE_STEP_MM, axis=1)
    steepest = fall[:, _between(-0.8, 0.8)].max(axis=1)
    by_sector = {
        "steepness": steepest,
        "drop": profiles[:, _at(-2)] - profiles[:, _at(2)],
        "abruptness": steepest / (np.abs(fall[:, _between(-2, 2)]).mean(axis=1) + 1e-6),
    }
    values = {
        f"{name}.p{centile}": value
        for name, sectors in by_sector.items()
        for centile, value in zip(CENTILES, np.percentile(sectors, CENTILES), strict=True)
    }
    mean = profiles.mean(axis=0)
    values |= {
        f"fall.{name}": mean[_at(start)] - mean[_at(end)] for name, (start, end) in STRETCHES_MM.items()
    }
    values["halo"] = profiles[:, _between(2, 3.2)].mean() - profiles[:, _between(0.4, 1.6)].min(axis=1).mean()
    return {f"profile.{name}": value for name, value in values.items()}


def _streak_features(outline: Boundary) -> dict[str, float]:
    """Texture of the rubber-band-straightened margin (Sahiner 1998), where spicules run straight across."""
    patch, middle_mm = outline.patch, outline.radii_mm.mean() + STREAK_BAND_MM.mean()
    points_mm = outline.band_mm(STREAK_BAND_MM, 2 * round(np.pi * middle_mm / STREAK_STEP_MM))
    band = patch.sample(patch.at(PROFILE_SIGMA_MM).smooth, points_mm)
    in_tissue = patch.sample(patch.tissue, points_mm)
    lag = round(STREAK_LENGTH_MM / STREAK_STEP_MM)
    values = {}
    for name, width_mm in STREAK_WIDTHS_MM.items():
        blurred = ndimage.gaussian_filter1d(band, width_mm / STREAK_STEP_MM, 0, mode="wrap")
        streaks = in_tissue * (band - blurred)
        streaks = np.tanh(streaks / (2 * np.abs(streaks).mean() + 1e-6))
        inner, outer = streaks[:, :-lag], streaks[:, lag:]
        values[f"profile.streaks.{name}"] = 2 * np.sum(inner * outer) / (np.sum(inner**2 + outer**2) + 1e-6)
    return values


def _at(offset_mm: float) -> int:
    return round((offset_mm - PROFILE_MM[0]) / PROFILE_STEP_MM)


def _between(start_mm: float, end_mm: float) -> slice:
    return slice(_at(start_mm), _at(end_mm) + 1)
