"""Scoring one lesion with a stored model, or saying why not."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.formatting import format_percent, listed
from ..core.scores import Driver, Score, ScoringContext
from .categories import SCORE_GROUPS, band_of, score_groups, supported_category
from .method import check_method
from .model import Model
from .steps import Floats

RANGE_MARGIN = 0.1
"""Values are flagged beyond this share of the training range, as new lesions often just exceed it."""
ACQUISITION_MARGIN = 0.1
MOST_DRIVERS = 8
SPARING_UP_TO = 0.1
"""Beside a probability this low stands what a threshold that keeps 98% of cancers would have spared."""
_TRIALS_AT_ONCE = 256
_UNSUPPORTED = {"2": "very low, 0.1% or less", "3": "low, 2% or less", "5": "very high, 95% or more"}


def check_compatible(model: Model, modality: str, known_keys: Collection[str]) -> None:
    """Refuse, before any work, a model that could score no lesion of this modality."""
    if mismatch := _other_modality(model, modality):
        raise InputError(mismatch)
    known = {*known_keys, *model.covariate_keys}
    if unknown := [key for key in model.feature_keys if key not in known]:
        raise InputError(
            f"The model {model.name} needs features that are not measured here: {listed(unknown)}. "
            "Choose a model trained on these features."
        )


def check_input(model: Model, unscorable: str, doubt: str) -> list[str]:
    """The warning for a doubted mark. Raises NotMeasurableError if this model may not score it."""
    if unscorable:
        raise NotMeasurableError(unscorable)
    if doubt and model.input_check:
        raise NotMeasurableError(
            f"{doubt} That does not mean that it is benign. To score it all the same, turn off “Input check”."
        )
    return [f"The shipped models would give no score here. {doubt}"] if doubt else []


def score_lesion(
    model: Model,
    features: Mapping[str, float | None],
    omitted: Mapping[str, str],
    context: ScoringContext,
    titles: Mapping[str, str] | None = None,
) -> Score:
    """One lesion's probability of malignancy, with its category, drivers and warnings.

    Parameters
    ----------
    features
        Values by key, in the units that the model was trained on. None or NaN is a missing value.
    omitted
        Why a feature is missing, by key, to be quoted if the model needs it.
    context
        How the features were measured.
    titles
        What messages call each feature; by default its key.

    Raises
    ------
    NotMeasurableError
        With the reason, where no score may be given.
    """
    values = _values(model, features)
    warnings = check_lesion(model, values, omitted, context, titles or {})
    (score,) = model.scores(values[None])
    probability = checked_probability(model, score)
    return Score(
        model=model.name,
        probability=probability,
        prevalence=model.prevalence,
        origin=model.origin,
        synthetic=model.synthetic,
        category=category_of(model, probability),
        category_note=_category_note(model, probability, score),
        auc=model.validation.auc,
        benign_quantiles=model.benign_quantiles,
        malignant_quantiles=model.malignant_quantiles,
        benign_below=_share_below(model.benign_quantiles, probability),
        malignant_below=_share_below(model.malignant_quantiles, probability),
        drivers=_drivers(model, values),
        warnings=warnings,
    )


def _values(model: Model, features: Mapping[str, float | None]) -> Floats:
    values = np.array([features.get(key) for key in model.feature_keys], dtype=float)
    return np.where(np.isinf(values), np.nan, values)


def check_lesion(
    model: Model,
    values: Floats,
    omitted: Mapping[str, str],
    context: ScoringContext,
    titles: Mapping[str, str],
) -> list[str]:
    """The warnings that go with a score for `values`. Raises NotMeasurableError if none may be given."""
    if mismatch := _other_modality(model, context.modality):
        raise NotMeasurableError(mismatch)
    if context.lesion_type and model.lesion_types and context.lesion_type not in model.lesion_types:
        raise NotMeasurableError(
            f"The model {model.name} was trained on {' and '.join(model.lesion_types)} lesions, "
            f"and this one is {context.lesion_type}."
        )
    warnings = check_method(model, context.modality, context.method)
    warnings += _imputation_warnings(model, values, omitted, titles)
    if model.synthetic and not context.synthetic:
        warnings.insert(0, "The model was trained on phantoms: its score says nothing about a real lesion.")
    if model.modality and not context.modality:
        warnings.append("How these features were measured is not recorded, so it could not be checked.")
    outside = []
    for feature, value, pretrained in zip(model.features, values.tolist(), model.is_pretrained, strict=True):
        low, high = feature.minimum, feature.maximum
        if max(low - value, value - high) > RANGE_MARGIN * (high - low) and not pretrained:
            title = titles.get(feature.key, feature.key)
            outside.append(f"{title} is {value:.4g} (trained on {low:.4g} to {high:.4g})")
    if outside:
        warnings.append(f"The lesion lies outside the training range: {listed(outside, 3)}.")
    return warnings + _acquisition_warnings(model, context.acquisition)


def checked_probability(model: Model, score: float) -> float:
    if not math.isfinite(score):
        raise NotMeasurableError(f"The model {model.name} gives no finite score for these feature values.")
    return float(model.probabilities(np.array(score)))


def category_of(model: Model, probability: float) -> str | None:
    return supported_category(model.bands, probability) if model.bands and not model.synthetic else None


def score_group_of(model: Model, score: float) -> str | None:
    if model.synthetic or not model.group_limits:
        return None
    return SCORE_GROUPS[int(score_groups(model.group_limits, np.array(score)))]


def _other_modality(model: Model, modality: str) -> str:
    if not model.modality or modality in ("", model.modality):
        return ""
    return (
        f"The model {model.name} was trained on {model.modality} features, not {modality}. "
        f"Choose a model for {modality}."
    )


def _imputation_warnings(
    model: Model, values: Floats, omitted: Mapping[str, str], titles: Mapping[str, str]
) -> list[str]:
    missing = [model.features[index] for index in np.flatnonzero(np.isnan(values))]
    if needed := [feature.key for feature in missing if not feature.imputable]:
        if needed[0] in model.covariate_keys:
            names = list(
                dict.fromkeys(key.partition("=")[0] for key in needed if key in model.covariate_keys)
            )
            raise NotMeasurableError(
                f"The model {model.name} needs the patient's {listed(names)}: give that as a covariate."
            )
        reason, needed = omitted.get(needed[0], ""), [titles.get(key, key) for key in needed]
        raise NotMeasurableError(
            f"The model {model.name} needs {listed(needed, 3)}, which this lesion lacks. {reason}".strip()
        )
    if len(missing) == len(values) or len(missing) > max(model.most_missing, len(values) / 2):
        raise NotMeasurableError(
            f"The lesion lacks {len(missing)} of the {len(values)} features of the model {model.name}."
        )
    keys = [titles.get(feature.key, feature.key) for feature in missing]
    return [f"Not measured, so imputed with the training median: {listed(keys, 6)}."] if keys else []


def _acquisition_warnings(model: Model, acquisition: Mapping[str, float | str]) -> list[str]:
    warnings = []
    for name, value in acquisition.items():
        if isinstance(value, str):
            if value and (kinds := model.acquisition_kinds.get(name)) and value not in kinds:
                warnings.append(f"This exam's {name} is {value}; the model was trained on {listed(kinds)}.")
        elif name in model.acquisition_ranges:
            low, high = model.acquisition_ranges[name]
            if not low - ACQUISITION_MARGIN * abs(low) <= value <= high + ACQUISITION_MARGIN * abs(high):
                trained = " to ".join(dict.fromkeys([f"{low:.4g}", f"{high:.4g}"]))
                warnings.append(f"This exam's {name} is {value:.4g}; the model was trained on {trained}.")
    return warnings


def _category_note(model: Model, probability: float, score: float) -> str:
    if model.synthetic or not model.bands:
        return "A model trained on phantoms gives no category."
    band, sentences = band_of(model.bands, probability), []
    where = f"band {band.category}"
    if band.category == "4A" and not category_of(model, probability):
        where = "this range"
        sentences.append(
            "The probability is low, 10% or less, but this model cannot assign BI-RADS 2 or 3: its "
            "validation does not tell whether the risk here is under 2% or over it."
        )
    elif not category_of(model, probability):
        sentences.append(
            f"The probability is {_UNSUPPORTED.get(band.category, 'in its band')}, but this model cannot "
            f"assign BI-RADS {band.category}: its validation does not support that category."
        )
        if band.category == "2":
            band, where = model.bands[1], "band 3"  # which counts the lesions of both
    if band.rate is None:
        sentences.append(f"No lesion fell in {where} in validation.")
    else:
        seen = band.cancers / band.lesions
        rate, low, high = map(format_percent, (band.rate, *band.rate_ci))
        restated = f" ({format_percent(seen)}). At a prevalence of {format_percent(model.prevalence)} that is"
        sentences.append(
            f"In validation, {'about ' * band.approximate}{band.cancers} of {band.lesions} lesions in "
            f"{where} were malignant{':' if math.isclose(seen, band.rate) else restated} "
            f"{rate} (95% CI {low} to {high})."
        )
    if probability <= SPARING_UP_TO:
        threshold, spared = map(format_percent, model.sparing_threshold())
        sentences.append(f"Below {threshold} lay 2% of the cancers and {spared} of the benign lesions.")
    if group := score_group_of(model, score):
        sentences.append(f"Score group {group}, of A to D.")
    return " ".join(sentences)


def _share_below(quantiles: list[float], probability: float) -> float:
    return float(np.interp(probability, quantiles, np.linspace(0, 1, len(quantiles))))


def _effects(model: Model, values: Floats, owners: np.ndarray, chosen: np.ndarray) -> list[tuple[Any, float]]:
    """For each chosen owner of features, the log-odds lost when they take their medians; strongest first."""
    effects, (score,) = list[tuple[Any, float]](), model.scores(values[None])
    for some in np.array_split(chosen, len(chosen) // _TRIALS_AT_ONCE + 1):
        without = model.scores(np.where(some[:, None] == owners, np.nan, values))
        effects += zip(some.tolist(), (model.calibration.slope * (score - without)).tolist(), strict=True)
    return sorted(effects, key=lambda pair: -abs(pair[1]))


def _drivers(model: Model, values: Floats) -> list[Driver]:
    measured = np.flatnonzero(~np.isnan(values) & ~model.is_pretrained)
    return [
        Driver(model.feature_keys[column], float(values[column]), model.features[column].median, effect)
        for column, effect in _effects(model, values, np.arange(len(values)), measured)[:MOST_DRIVERS]
        if 1e-9 < abs(effect) < math.inf
    ]


def explain(
    model: Model, features: Mapping[str, float | None], findings: Mapping[str, str]
) -> list[tuple[str, float]]:
    """How far each finding moves the log-odds from where its features' training medians would leave them.

    `findings` gives the finding of each feature's key. The strongest comes first, and there is none unless
    every feature but the covariates has one.
    """
    owners = [findings.get(key) or key * (key in model.covariate_keys) for key in model.feature_keys]
    if "" in owners or not any(map(findings.get, model.feature_keys)):
        return []
    return _effects(model, _values(model, features), np.array(owners), np.unique(owners))
