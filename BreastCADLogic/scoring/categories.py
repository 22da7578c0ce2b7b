"""BI-RADS likelihood bands of probabilities, and Buchbinder's groups of scores."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .odds import at_prevalence
from .proportions import proportion_interval

BAND_LIMITS = {"2": 0.001, "3": 0.02, "4A": 0.10, "4B": 0.50, "4C": float(np.nextafter(0.95, 0)), "5": 1.0}
"""The highest probability of each band. 2 means essentially none, and 5 starts at 95%."""
SAFE_RATES = {"2": 0.005, "3": 0.02}
"""Bands that spare a biopsy are suggested only if validation bounds their cancer rate below this.

Band 2 must also hold no cancer, and band 5 needs a lower limit of 95%.
"""
SCORE_GROUPS = "ABCD"


@dataclass(frozen=True)
class Band:
    """What validation saw in one BI-RADS likelihood band."""

    category: str
    upper_probability: float
    lesions: int
    cancers: int
    rate: float | None
    """The share that is malignant, at the model's prevalence."""
    rate_ci: list[float]
    supported: bool
    """False where validation cannot show that the band is as safe as 2 or 3, or as sure as 5."""
    approximate: bool = False
    """The counts were read off the model's quantiles, for another prevalence than it was validated at."""


def observed_bands(
    probabilities: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    prevalence: float,
    fixed: Sequence[Band] = (),
) -> list[Band]:
    """Count held-out probabilities, which assume `prevalence`, by band.

    Where band 2 lacks support, its lesions count in band 3 as well, since that is where they then belong.
    For a test set, `fixed` gives the model's bands, whose support is already decided.
    """
    bands: list[Band] = []
    lower = -1.0
    for category, upper in BAND_LIMITS.items():
        inside = (probabilities > lower) & (probabilities <= upper)
        lesions, cancers = int(inside.sum()), int(labels[inside].sum())
        rate, interval, supported = None, [], category not in SAFE_RATES
        if lesions:
            seen = [cancers / lesions, *proportion_interval(labels[inside], patients[inside])]
            rate, *interval = at_prevalence(seen, float(labels.mean()), prevalence).tolist()
            if category in SAFE_RATES:
                supported = interval[1] <= SAFE_RATES[category] and not (category == "2" and cancers)
        if category == "5":
            supported = _shows_5(interval)
        if fixed:
            supported = fixed[len(bands)].supported
        bands.append(Band(category, upper, lesions, cancers, rate, interval, supported))
        if supported or category != "2":
            lower = upper
    return bands


def bands_from_quantiles(
    quantiles: Sequence[Sequence[float]], counts: Sequence[int], patients: int, prevalence: float
) -> list[Band]:
    """The bands of the validation lesions, as far as the quantiles of each class, benign first, tell."""
    probabilities = np.concatenate(list(map(sample_of, quantiles, counts)))
    # Neighbours share a patient, which is the worst case for the intervals.
    owners = np.arange(len(probabilities)) * patients // len(probabilities)
    bands = observed_bands(probabilities, np.repeat([0, 1], counts), owners, prevalence)
    return [dataclasses.replace(band, approximate=True) for band in bands]


def sample_of(quantiles: Sequence[float], count: int) -> np.ndarray:
    """`count` rising values that have these evenly spaced quantiles."""
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(quantiles)), quantiles)


def band_of(bands: Sequence[Band], probability: float) -> Band:
    return next(band for band in bands if probability <= band.upper_probability)


def supported_category(bands: Sequence[Band], probability: float) -> str | None:
    """None where validation does not support the probability's own category. No other one stands in."""
    band = band_of(bands, probability)
    # 4A asks for a biopsy. A model that cannot name 3 must not give it to lesions that may be as safe.
    if band.category == "4A" and not bands[1].supported and min(band.rate_ci, default=0) <= SAFE_RATES["3"]:
        return None
    # Files of release 0.1 call band 5 supported whatever was seen in it.
    supported = band.supported and (band.category != "5" or _shows_5(band.rate_ci))
    return band.category if supported else None


def _shows_5(rate_ci: Sequence[float]) -> bool:
    return bool(rate_ci) and rate_ci[0] > BAND_LIMITS["4C"]


def score_groups(limits: Sequence[float], scores: np.ndarray) -> np.ndarray:
    """0 below the first limit, up to 3 at or above the third."""
    return np.searchsorted(limits, scores, side="right")
