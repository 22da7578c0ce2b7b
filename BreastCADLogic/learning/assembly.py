"""Making the model from a final fit and its validation. Nothing that names a patient enters it."""

from collections import defaultdict
from typing import Any

import numpy as np

from ..features.pretrained.weights import KEY_WORD, SHA256, is_pretrained
from ..scoring.categories import observed_bands
from ..scoring.covariates import Covariates, covariate_keys
from ..scoring.model import Model, ModelFeature, ValidationSummary
from ..scoring.steps import linear
from .dataset import Dataset
from .settings import TrainingSettings
from .validation.description import Metrics
from .validation.engine import Rules, Scored
from .validation.fitting import Fitted

QUANTILES = np.linspace(0, 1, 51)


def assemble_model(
    fit: Fitted,
    rules: Rules,
    scored: Scored,
    metrics: Metrics,
    settings: TrainingSettings,
    *,
    groups: bool = False,
    covariates: Covariates | None = None,
) -> Model:
    data, context = scored.data, scored.data.contexts[0]
    # The model asks only for the features that were selected.
    columns = np.arange(len(scored.arm.keys)) if fit.selected is None else fit.selected
    keys, x = [scored.arm.keys[column] for column in columns], scored.arm.matrix(data)[:, columns]
    source = "simulated phantoms" if context.synthetic else "the user's own table"
    return Model(
        name=settings.name or "-".join(filter(None, (context.modality, settings.protocol))),
        origin=settings.origin or f"{len(data.first_rows)} lesions from {source}.",
        synthetic=context.synthetic,
        protocol=settings.protocol,
        seed=settings.seed,
        modality=context.modality,
        lesion_types=sorted(set(data.lesion_types.tolist()) - {""}),
        method={name: value for each in reversed(data.contexts) for name, value in each.method.items()},
        **acquisition_fields(data),
        **validation_fields(scored, metrics, settings.prevalence or data.prevalence, context.synthetic),
        group_limits=rules.group_limits if groups else [],
        calibration=rules.calibration,
        most_missing=int(np.isnan(x).sum(1).max()),
        features=[
            ModelFeature(
                key=key,
                median=float(fit.medians[column]),
                minimum=float(np.nanmin(values)),
                maximum=float(np.nanmax(values)),
                imputable=bool(np.isnan(values).any()),
            )
            for key, column, values in zip(keys, columns, x.T, strict=True)
        ],
        steps=[*fit.steps, linear(np.ones(1), -fit.prior)],
        pretrained_weights={KEY_WORD: SHA256} if any(map(is_pretrained, keys)) else {},
        covariates={
            name: list(levels)
            for name, levels in (covariates or {}).items()
            if set(covariate_keys({name: levels})) & set(keys)
        },
    )


def validation_fields(scored: Scored, metrics: Metrics, prevalence: float, synthetic: bool) -> dict[str, Any]:
    """What a model keeps of its held-out scores."""
    data, probabilities = scored.data, scored.probabilities(prevalence)
    labels, counts = data.lesion_labels, data.counts()
    return {
        "prevalence": prevalence,
        "validation": ValidationSummary(
            metrics["auc"], metrics["auc_ci"], counts["patients"], counts["lesions"], counts["cancers"]
        ),
        "bands": [] if synthetic else observed_bands(probabilities, labels, data.lesion_patients, prevalence),
        "benign_quantiles": np.quantile(probabilities[labels == 0], QUANTILES).tolist(),
        "malignant_quantiles": np.quantile(probabilities[labels == 1], QUANTILES).tolist(),
    }


def acquisition_fields(data: Dataset) -> dict[str, Any]:
    numbers, words = defaultdict(set), defaultdict(set)
    for context in data.contexts:
        for name, value in context.acquisition.items():
            if isinstance(value, str):
                words[name].add(value)
            elif isinstance(value, int | float) and np.isfinite(value):
                numbers[name].add(float(value))
    return {
        "acquisition_ranges": {name: [min(values), max(values)] for name, values in sorted(numbers.items())},
        "acquisition_kinds": {name: sorted(values - {""}) for name, values in sorted(words.items())},
    }
