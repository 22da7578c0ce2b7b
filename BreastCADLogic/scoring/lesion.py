"""Scoring one lesion with a stored model, or saying why not."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.formatting import listed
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
    warnings = check_lesion(model, values, omitted, context, titles)
    scores = model.scores(values[None])
    probability = checked_probability(model, scores[0])
    category, note = _category(model, probability, scores[0])
    return Score(
        model=model.name,
        probability=probability,
        prevalence=model.prevalence,
        origin=model.origin,
        synthetic=model.synthetic,
        category=category,
        category_note=note,
        auc=model.validation.auc,
        benign_quantiles=model.benign_quantiles,
        malignant_quantiles=model.malignant_quantiles,
        benign_below=_share_below(model.benign_quantiles, probability),
        malignant_below=_share_below(model.malignant_quantiles, probability),
        drivers=_drivers(model, values, scores[0]),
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
    titles: Mapping[str, str] | None = None,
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
    warnings += _imputation_warnings(model, values, omitted, titles or {})
    if model.synthetic and not context.synthetic:
        warnings.insert(0, "The model was trained on phantoms: its score says nothing about a real lesion.")
    if model.modality and not context.modality:
        warnings.append("How these features were measured is not recorded, so it could not be checked.")
    outside = [
        f"{(titles or {}).get(feature.key, feature.key)} is {value:.4g} "
        f"(trained on {feature.minimum:.4g} to {feature.maximum:.4g})"
        for feature, value, pretrained in zip(
            model.features, values.tolist(), model.is_pretrained, strict=True
        )
        if not pretrained
        and max(feature.minimum - value, value - feature.maximum)
        > RANGE_MARGIN * (feature.maximum - feature.minimum)
    ]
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
            names = [
                name for name in model.covariates if any(key.partition("=")[0] == name for key in needed)
            ]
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


def _category(model: Model, probability: float, score: float) -> tuple[str | None, str]:
    category = category_of(model, probability)
    if model.synthetic or not model.bands:
        return None, "A model trained on phantoms gives no category."
    band, sentences = band_of(model.bands, probability), []
    if category is None and band.category == "4A":
        sentences.append(
            "The probability is low, 10% or less, but this model cannot assign BI-RADS 2 or 3: its "
            "validation does not tell whether the risk here is under 2% or over it."
        )
    elif category is None:
        sentences.append(
            f"The probability is {_UNSUPPORTED.get(band.category, 'in its band')}, but this model cannot "
            f"assign BI-RADS {band.category}: its validation does not support that category."
        )
        if band.category == "2":
            band = model.bands[1]  # which counts the lesions of both
    where = f"band {band.category}" if category or band.category != "4A" else "this range"
    if band.rate is None:
        sentences += [f"No lesion fell in {where} in validation."]
    else:
        low, high = band.rate_ci
        seen = band.cancers / band.lesions
        restated = f" ({seen:.1%}). At a prevalence of {model.prevalence:.1%} that is"
        sentences += [
            f"In validation, {'about ' * band.approximate}{band.cancers} of {band.lesions} lesions in "
            f"{where} were malignant{':' if math.isclose(seen, band.rate) else restated} "
            f"{band.rate:.1%} (95% CI {low:.1%} to {high:.1%})."
        ]
    if probability <= SPARING_UP_TO:
        threshold, spared = model.sparing_threshold()
        sentences.append(
            f"Below {threshold:.1%} lay 2% of the cancers and {spared:.0%} of the benign lesions."
        )
    if group := score_group_of(model, score):
        sentences.append(f"Score group {group}, of A to D.")
    return category, " ".join(sentences)


def _share_below(quantiles: list[float], probability: float) -> float:
    return float(np.interp(probability, quantiles, np.linspace(0, 1, len(quantiles))))


def _drivers(model: Model, values: Floats, score: float) -> list[Driver]:
    effects = np.zeros(len(values))
    measured = np.flatnonzero(~np.isnan(values) & ~model.is_pretrained)
    for start in range(0, len(measured), _TRIALS_AT_ONCE):
        columns = measured[start : start + _TRIALS_AT_ONCE]
        trials = np.tile(values, (len(columns), 1))
        trials[np.arange(len(columns)), columns] = model.medians[columns]
        effects[columns] = model.calibration.slope * (score - model.scores(trials))
    return [
        Driver(model.feature_keys[index], float(values[index]), model.features[index].median, effect)
        for index in np.argsort(-np.abs(effects), kind="stable")[:MOST_DRIVERS]
        if 1e-9 < abs(effect := float(effects[index])) < math.inf
    ]


def explain(
    model: Model, features: Mapping[str, float | None], findings: Mapping[str, str]
) -> list[tuple[str, float]]:
    """How far each finding moves the log-odds from where its features' training medians would leave them.

    `findings` gives the finding of each feature's key. The strongest comes first, and there is none unless
    every feature but the covariates has one.
    """
    owners = np.array(
        [findings.get(key) or key * (key in model.covariate_keys) for key in model.feature_keys]
    )
    if "" in owners or not any(map(findings.get, model.feature_keys)):
        return []
    values = _values(model, features)
    names = np.unique(owners)
    score, *without = model.scores(np.vstack([values, np.where(names[:, None] == owners, np.nan, values)]))
    effects = model.calibration.slope * (score - np.array(without))
    return sorted(zip(names.tolist(), effects.tolist(), strict=True), key=lambda pair: -abs(pair[1]))
