"""A trained model: all that scoring a lesion, and showing the score honestly, needs."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ..core.errors import InputError
from ..core.scores import PREVALENCE_BOUNDS
from .categories import Band, bands_from_quantiles, supported_category
from .covariates import covariate_keys
from .odds import at_prevalence, logistic, logit
from .steps import Floats, Step, chain_scores, chain_width

Setting = str | bool | int | float | list[float] | None


@dataclass(frozen=True)
class ModelFeature:
    key: str
    median: float
    minimum: float
    maximum: float
    imputable: bool
    """It was missing for some training rows, where the median stood in."""


@dataclass(frozen=True)
class Calibration:
    """Turns a classifier's score into a log likelihood ratio, which assumes no prevalence."""

    slope: float
    intercept: float

    def log_ratio(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.intercept


@dataclass(frozen=True)
class ValidationSummary:
    auc: float
    auc_ci: list[float]
    patients: int
    lesions: int
    cancers: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A trained model, as `load_model` reads it. `predict_proba` and `predict` work as in scikit-learn.

    Attributes
    ----------
    name, origin, synthetic
        Shown beside a score: its name, where its data came from, and whether they were phantoms.
    modality, lesion_types, method
        What a lesion must match; empty for a table from elsewhere.
    acquisition_ranges, acquisition_kinds
        The numbers and words that described the training exams. Others get a warning.
    prevalence
        The share of malignant lesions that probabilities assume.
    bands
        The BI-RADS likelihood bands, with the rates that validation saw; empty for a synthetic model.
    benign_quantiles, malignant_quantiles
        Each class's out-of-fold probabilities, at even quantiles.
    features, steps, calibration
        The inputs in order, the arithmetic from them to a score, and its line to a log likelihood ratio.
    """

    name: str
    origin: str
    synthetic: bool
    protocol: str
    seed: int
    modality: str
    lesion_types: list[str]
    method: dict[str, Setting]
    acquisition_ranges: dict[str, list[float]]
    acquisition_kinds: dict[str, list[str]]
    prevalence: float
    validation: ValidationSummary
    bands: list[Band]
    group_limits: list[float]
    """The three scores that divide groups A to D, or none."""
    benign_quantiles: list[float]
    malignant_quantiles: list[float]
    calibration: Calibration
    most_missing: int
    """The most features that one training row lacked."""
    features: list[ModelFeature]
    steps: list[Step]
    covariates: dict[str, list[str]] = field(default_factory=dict)
    """The clinical values that it needs beside the images: the levels of each, or none for a number."""
    pretrained_weights: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of the weights behind its pretrained features, by the word that their keys hold."""
    input_check: bool = False
    """It gives no score where the input check has a doubt. That check was learnt for the shipped models."""

    classes_: ClassVar[np.ndarray] = np.array([0, 1])

    def __post_init__(self) -> None:
        quantiles = (self.benign_quantiles, self.malignant_quantiles)
        limits = [band.upper_probability for band in self.bands]
        intervals = [self.validation.auc_ci, *self.acquisition_ranges.values()]
        intervals += [band.rate_ci for band in self.bands if band.rate is not None]
        faults = {
            "its features are missing or repeated": not 0 < len(set(self.feature_keys)) == len(self.features),
            "its prevalence is not between 0 and 1": not 0 < self.prevalence < 1,
            "its calibration does not rise with the score": self.calibration.slope <= 0,
            "its score distributions are not probabilities": not all(
                len(values) > 1 and _rises([0, *values, 1]) for values in quantiles
            ),
            "its bands do not cover all probabilities": bool(limits)
            and not (_rises(limits) and limits[-1] == 1),
            "its group limits are not three rising scores": len(self.group_limits) not in (0, 3)
            or not _rises(self.group_limits),
            "an interval lacks an end": any(len(interval) != 2 for interval in intervals),
            "its steps do not end in one score": not self.steps
            or chain_width(self.steps, len(self.features)) != 1,
        }
        for fault, found in faults.items():
            if found:
                raise ValueError(fault)

    @cached_property
    def feature_keys(self) -> list[str]:
        return [feature.key for feature in self.features]

    @cached_property
    def medians(self) -> Floats:
        return np.array([feature.median for feature in self.features])

    @cached_property
    def is_pretrained(self) -> np.ndarray:
        """For each feature. Such a one means nothing alone."""
        words = set(self.pretrained_weights)
        return np.array([not words.isdisjoint(key.split(".")) for key in self.feature_keys])

    @cached_property
    def covariate_keys(self) -> list[str]:
        return covariate_keys(self.covariates)

    @cached_property
    def categories(self) -> list[str]:
        """The BI-RADS categories that its scores may name."""
        return [
            band.category for band in self.bands if supported_category(self.bands, band.upper_probability)
        ]

    def scores(self, values: Floats) -> Floats:
        """The classifier's score for (rows, `feature_keys`) values. Medians stand in for NaN, unchecked."""
        with np.errstate(all="ignore"):
            return chain_scores(self.steps, np.where(np.isnan(values), self.medians, values))

    def probabilities(self, scores: Floats) -> Floats:
        """The probability of malignancy for the classifier's scores, or for the rows of a DataFrame."""
        if hasattr(scores, "columns"):
            return self.predict_proba(scores)[:, 1]
        return logistic(self.calibration.log_ratio(scores) + logit(self.prevalence))

    def predict_proba(self, table: Any) -> Floats:
        """The probabilities of benign and malignant, at the model's prevalence.

        Parameters
        ----------
        table : DataFrame, or (rows, `feature_keys`) array
            Columns are found by name, in any order and letter case, and others are ignored.

        Returns
        -------
        (rows, 2) float
            NaN for a row that the model may not score; `score_table` gives the reason.
        """
        from .tables import row_probabilities

        malignant = row_probabilities(self, table)
        return np.column_stack([1 - malignant, malignant])

    def predict(self, table: Any) -> np.ndarray:
        """1 where the probability of malignancy is one half or more, else 0. Every row must be scorable."""
        malignant = self.predict_proba(table)[:, 1]
        if withheld := np.isnan(malignant).sum():
            raise InputError(f"{withheld} rows cannot be scored. score_table gives the reasons.")
        return (malignant >= 0.5).astype(int)

    def sparing_threshold(self) -> tuple[float, float]:
        """The probability that kept 98% of validation's cancers, and the benign share below it."""
        cancers, benign = self.malignant_quantiles, self.benign_quantiles
        threshold = float(np.interp(0.02, np.linspace(0, 1, len(cancers)), cancers))
        return threshold, float(np.interp(threshold, benign, np.linspace(0, 1, len(benign))))

    def at_prevalence(self, prevalence: float | None) -> "Model":
        """The same model for a population with this share of malignant lesions; itself for None."""
        if prevalence is None or prevalence == self.prevalence:
            return self
        low, high = PREVALENCE_BOUNDS
        if not low <= prevalence <= high:
            raise InputError(f"Prevalence must lie between {low} and {high}, not {prevalence:g}: 10% is 0.1.")
        benign, malignant = (
            np.maximum.accumulate(at_prevalence(values, self.prevalence, prevalence)).clip(0, 1).tolist()
            for values in (self.benign_quantiles, self.malignant_quantiles)
        )
        seen = self.validation
        counts = (seen.lesions - seen.cancers, seen.cancers)
        bands = self.bands and bands_from_quantiles((benign, malignant), counts, seen.patients, prevalence)
        return dataclasses.replace(
            self, prevalence=prevalence, benign_quantiles=benign, malignant_quantiles=malignant, bands=bands
        )


def _rises(values: list[float]) -> bool:
    return all(low <= high for low, high in pairwise(values))
