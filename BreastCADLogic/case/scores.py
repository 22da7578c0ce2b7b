"""Which model scores a case, and giving each lesion its score or the reason for none."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..core.errors import InputError, NotMeasurableError
from ..core.formatting import listed
from ..features.pretrained import weights
from ..modalities import catalogue_of
from ..scoring.covariates import covariate_features, level_of
from ..scoring.lesion import check_compatible, check_input, explain, score_lesion
from ..scoring.method import check_method
from ..scoring.model_file import SHIPPED_FOLDER, Model, load_model
from .contract import Modality
from .results import LesionResult
from .settings import Settings


def choose_models(
    modality: Modality[Any, Any],
    chosen: str | Path | None,
    settings: Settings,
    prevalence: float | None = None,
    covariates: Mapping[str, Any] | None = None,
) -> list[Model]:
    """The user's model, refused now if it can never fit, or else the shipped ones in order of preference."""
    if chosen is None:
        # The fused models are the largest files, so they are read only if they can run.
        can_fuse = getattr(settings, "pretrained", False) and weights.installed()
        usable = [name for name in modality.shipped_models if can_fuse or "fused" not in name]
        return [_shipped(name).at_prevalence(prevalence) for name in usable]
    model = load_model(chosen).at_prevalence(prevalence)
    if fault := _weights_fault(model, settings):
        raise InputError(f"The model {model.name} {fault}")
    # A parameter file's features are known only once it has run.
    known_keys = model.feature_keys if settings.radiomics_parameters else catalogue_of(modality.name)
    check_compatible(model, modality.name, known_keys)
    covariate_features(model.covariates, covariates or {})
    try:
        check_method(model, modality.name, settings.method())
    except NotMeasurableError as reason:
        raise InputError(str(reason)) from None
    return [model]


@cache
def _shipped(name: str) -> Model:
    return load_model(SHIPPED_FOLDER / f"{name}.json")


def _weights_fault(model: Model, settings: Settings) -> str:
    if not model.pretrained_weights:
        return ""
    if model.pretrained_weights != {weights.KEY_WORD: weights.SHA256}:
        return "was trained with other pretrained weights than this release uses. Train it again."
    if not weights.installed():
        return f"needs the pretrained weights. {weights.HOW_TO_INSTALL}"
    return "" if getattr(settings, "pretrained", True) else "needs “Pretrained features” to be on."


def apply_models(
    lesion: LesionResult, models: Sequence[Model], covariates: Mapping[str, Any] | None = None
) -> None:
    """Score the lesion with the first model that can; those passed over give their reasons."""
    catalogue = catalogue_of(lesion.context.modality)
    titles = {key: feature.title for key, feature in catalogue.items()}
    headings = {key: feature.finding for key, feature in catalogue.items()}
    given = {name: value for name, value in (covariates or {}).items() if level_of(value)}
    findings = {f"descriptor.{each.key}": each.term for each in lesion.descriptors}
    for model in models:
        try:
            doubts = check_input(model, lesion.unscorable, lesion.doubt)
            features = lesion.features | covariate_features(model.covariates, findings | given)
            score = score_lesion(model, features, lesion.omitted, lesion.context, titles)
            score.warnings.extend(doubts)
            lesion.scores.append(dataclasses.replace(score, findings=explain(model, features, headings)))
        except (InputError, NotMeasurableError) as reason:
            lesion.scores_withheld[model.name] = str(reason)
        else:
            used = set(map(str.casefold, model.covariates))
            if unused := [name for name in given if name.strip().casefold() not in used]:
                lesion.scores[-1].warnings.append(f"The model {model.name} does not use {listed(unused)}.")
            lesion.warnings += lesion.scores[-1].warnings
            return
    # The reasons are mostly one, so the reader gets that of the last resort.
    lesion.warnings += [f"No score: {lesion.scores_withheld[model.name]}" for model in models[-1:]]
