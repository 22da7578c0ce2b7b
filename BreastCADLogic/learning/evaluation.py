"""Judging finished models on a labelled table, and fitting one's probabilities to it."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ..case.result_files import plain_json
from ..core.errors import InputError
from ..core.formatting import listed
from ..core.progress import Progress, part_of, silent
from ..files.output import results_folder
from ..scoring.categories import sample_of
from ..scoring.model import Model
from ..scoring.model_file import load_model, locate_model
from ..scoring.odds import logit
from .assembly import acquisition_fields, validation_fields
from .columns import size_column
from .dataset import Dataset, has_patients, require_one_origin, require_patients
from .design import study_rows
from .feature_table import Tables, files_of, patterns, read_feature_table
from .results import score_sheet, study_record, tested_bands, write_study
from .settings import EvaluationSettings
from .statistics.calibration import calibration_metrics, mean_interval
from .statistics.roc import operating_thresholds
from .table_scoring import for_model, scored_part
from .validation.description import case_flow, subgroups_of
from .validation.engine import Arm, Engine, Rules, Scored
from .validation.fitting import Fitted
from .validation.methods import cautions, evaluation_methods
from .validation.metrics import ArmPair, Metrics, performance
from .validation.plans import Plan

OUTPUTS = ("validation.json", "scores.csv", "report.html")
PLAN = Plan(folds=5, repeats=5)
"""For what is fitted to the table: the recalibration, and the combination with the readers."""
LEAST_PATIENTS_TO_FIT = 5

Models = Model | str | Path | Sequence[Model | str | Path]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` returns. `recalibrated` is None unless the settings ask for it."""

    validation: Metrics
    """The content of validation.json."""
    scores: pd.DataFrame
    """One row for each table row that the first model scored."""
    recalibrated: Model | None
    data: Dataset


def evaluate(
    tables: Tables,
    models: Models,
    out: Path,
    settings: EvaluationSettings | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Judge one model or several on labelled lesions, against each other, the readers and size.

    Parameters
    ----------
    tables : feature tables with a `label` column, as files or DataFrames
    models : models, their files, or the names of shipped ones
        The first is the one that the report is about, and the one that is recalibrated.
    out : the folder for `OUTPUTS`, figures/, tables/ and, after recalibration, model.json
    """
    settings = settings or EvaluationSettings()
    inputs = [
        *files_of(tables),
        *(locate_model(each) for each in _each(models) if not isinstance(each, Model)),
    ]
    expected = [*OUTPUTS, *["model.json"] * settings.recalibrate]
    with results_folder(Path(out), job="evaluate", inputs=inputs, expected=expected) as staging:
        done = evaluate_table(tables, models, settings, part_of(progress, 0, 0.9))
        progress(0.9, "Writing the report")
        write_study(staging, done.validation, done.recalibrated, {"scores.csv": done.scores}, done.data)
    progress(1.0, "Done")
    return done


def evaluate_table(
    table: Tables | Dataset,
    models: Models,
    settings: EvaluationSettings | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """`evaluate` without writing anything."""
    settings = settings or EvaluationSettings()
    named = _by_name(models, settings.prevalence)
    data = _rows(read_feature_table(table, settings.positive_label), settings)
    size_key = size_column(data.features, settings.size_feature)
    subgroups_of(data, patterns(settings.subgroups))  # refuses a mistyped name

    engine, tested = Engine(PLAN, settings.seed), list[Scored]()
    for name, model in named.items():
        progress(len(tested) / len(named) / 2, f"Scoring with {name}")
        tested.append(_tested(engine, name, model, data))
    model, first, data = next(iter(named.values())), tested[0], tested[0].data
    arms, comparisons = list(tested), [ArmPair(*pair, "models") for pair in combinations(named, 2)]
    if size_key:
        sizes = data.lesion_features[size_key].to_numpy()[None]
        size = Scored.of_values(Arm("size", "Size alone", [size_key], baseline=True), data, sizes)
        arms += [size] * has_patients(size.data)
        comparisons += [ArmPair(name, "size") for name in named]

    progress(0.5, "Judging the scores")
    if settings.recalibrate:
        require_patients(data, LEAST_PATIENTS_TO_FIT, "For recalibration, the table")
    refitted = engine.cross_validate_rules(first) if has_patients(data, LEAST_PATIENTS_TO_FIT) else None
    described, groups = [*model.covariates, size_key], bool(model.group_limits)
    metrics = performance(arms, comparisons, settings, described, score_groups=groups, joint=refitted)
    for arm, scored, each in zip(metrics["arms"], tested, named.values(), strict=False):
        arm |= {"origin": each.origin, "prevalence": each.prevalence, "calibration": _calibration(scored)}
        arm["saw_these_lesions"] = _saw(each, scored.data)
    scores, recalibrated, gain = _score_sheet(tested, model, refitted), None, None
    if refitted and settings.recalibrate:
        rules = engine.learn_rules(first.scores, data)
        recalibrated = _recalibrated(model, rules, refitted, metrics, settings)
        scores["recalibrated"] = refitted.probabilities(recalibrated.prevalence)[data.lesions]
        gain = _gain(first, refitted, recalibrated)
    validation = plain_json(
        {
            **study_record(model, data, metrics, settings),
            "synthetic": any(each.synthetic for each in named.values()) or data.contexts[0].synthetic,
            "scheme": "scoring with the finished model",
            "apparent": metrics["arms"][0]["saw_these_lesions"],
            "development": model.validation,
            "flow": [case_flow(evaluation=data)],
            "covariates": model.covariates,
            "size_feature": size_key,
            "bands": tested_bands(first, model),
            "probability_thresholds": _thresholds(model),
            "recalibration": gain,
        }
    )
    warnings = dict.fromkeys(warning for scored in tested for warning in scored.data.warnings)
    validation["warnings"] = [*warnings, *cautions(validation)]
    validation |= evaluation_methods(validation, PLAN.describe(data))
    return Evaluation(validation, scores, recalibrated, data)


def _each(models: Models) -> Sequence[Model | str | Path]:
    return [models] if isinstance(models, Model | str | Path) else models


def _by_name(models: Models, prevalence: float | None) -> dict[str, Model]:
    """A name is numbered where two models share it, or another arm has it."""
    loaded = [each if isinstance(each, Model) else load_model(each) for each in _each(models)]
    if not loaded:
        raise InputError("Name a model to evaluate.")
    taken = Counter([*(model.name for model in loaded), "size", "readers", "model_and_readers"])
    return {
        model.name + f" ({number})" * (taken[model.name] > 1): model.at_prevalence(prevalence)
        for number, model in enumerate(loaded, 1)
    }


def _rows(table: Dataset, settings: EvaluationSettings) -> Dataset:
    data = study_rows(table, settings.lesion_type)
    if data.left_out:
        data = data.warned(f"Rows left out: {data.describe_left_out()}.")
    if settings.split:
        chosen = data.rows["split"].str.casefold() == settings.split.casefold()
        if not chosen.any():
            values = listed(sorted(set(data.rows["split"]) - {""})) or "nothing"
            raise InputError(f"“Split” is {settings.split!r}, but the split column holds {values}.")
        data = data.without(np.where(chosen, "", "in another split"))
    require_one_origin(data.contexts)
    require_patients(data, 2, "The table")
    return data


def _thresholds(model: Model) -> dict[str, float]:
    """The probabilities that met each aim in the model's own validation."""
    count = 1000
    samples = np.r_[sample_of(model.benign_quantiles, count), sample_of(model.malignant_quantiles, count)]
    cuts = operating_thresholds(samples, np.repeat([0, 1], count))
    return {name: float(np.clip(cut, 1e-12, 1 - 1e-12)) for name, cut in cuts.items()}


def _tested(engine: Engine, name: str, model: Model, data: Dataset) -> Scored:
    """The lesions that the model scores, under its own calibration and thresholds."""
    line, prior = model.calibration, logit(model.prevalence)
    cuts = {
        aim: float(logit(cut) - prior - line.intercept) / line.slope
        for aim, cut in _thresholds(model).items()
    }
    arm, fit = Arm(name, name, model.feature_keys), Fitted(None, model.steps, model.medians, 0.0)
    lesions = scored_part(for_model(data, model), model)
    scored = engine.test(arm, fit, lesions, Rules(line, cuts, model.group_limits))
    scored.prevalence, scored.calls = model.prevalence, scored.log_ratios + prior >= 0
    return scored


def _score_sheet(tested: Sequence[Scored], model: Model, refitted: Scored | None) -> pd.DataFrame:
    """The first model's, with the other models' probabilities and that of the first with the readers."""
    data, scores = tested[0].data, score_sheet(tested[0], model).drop(columns="fold_1")
    for scored in tested[1:]:
        own = pd.Series(scored.probabilities(), scored.data.lesion_names).reindex(data.lesion_names)
        scores[f"lesion_probability.{scored.arm.name}"] = own.to_numpy()[data.lesions]
    if refitted and not np.isnan(refitted.with_readers).all():
        scores["with_readers"] = refitted.probabilities(log_ratios=refitted.with_readers)[data.lesions]
    return scores


def _saw(model: Model, data: Dataset) -> bool:
    """Whether the table holds lesions that trained the model, which keeps each feature's extreme values.

    Only a measurement with many digits, which no other lesion of the table shares, proves anything.
    """
    found = 0
    for feature in model.features:
        values = data.features[feature.key].to_numpy()
        if len(set(values)) > 0.9 * len(values):
            for known in {feature.minimum, feature.median, feature.maximum}:
                patients = set(data.patients[np.isclose(values, known, rtol=1e-9, atol=0)])
                found += float(f"{known:.6g}") != known and len(patients) == 1
    return found >= 2


def _calibration(scored: Scored) -> Metrics:
    data = scored.data
    return calibration_metrics(scored.probabilities(), data.lesion_labels, data.lesion_patients)


def _recalibrated(
    model: Model, rules: Rules, refitted: Scored, metrics: Metrics, settings: EvaluationSettings
) -> Model:
    data, synthetic = refitted.data, model.synthetic or refitted.data.contexts[0].synthetic
    source = "phantoms" if data.contexts[0].synthetic else "this site"
    site = settings.origin or f"{len(data.first_rows)} lesions from {source}."
    if metrics["arms"][0]["saw_these_lesions"]:
        site += " Some of them had trained it, so its probabilities may be too sure."
        metrics = vars(model.validation)
    return dataclasses.replace(
        model,
        name=settings.name or f"{model.name}-recalibrated",
        origin=f"{model.origin} Recalibrated on {site}",
        synthetic=synthetic,
        calibration=rules.calibration,
        group_limits=rules.group_limits if model.group_limits else [],
        **{name: getattr(model, name) | here for name, here in acquisition_fields(data).items()},
        **validation_fields(refitted, metrics, settings.prevalence or data.prevalence, synthetic),
    )


def _gain(tested: Scored, refitted: Scored, recalibrated: Model) -> Metrics:
    """The probabilities as the model gave them, against those recalibrated without the patient concerned."""
    data = tested.data
    before, after = ((scored.probabilities() - data.lesion_labels) ** 2 for scored in (tested, refitted))
    return {
        "model": recalibrated.name,
        "prevalence": recalibrated.prevalence,
        "brier_before": before.mean(),
        "brier_after": after.mean(),
        "gain": (before - after).mean(),
        "gain_ci": mean_interval(before - after, data.lesion_patients),
        "calibration": _calibration(refitted),
        "bands": recalibrated.bands,
        "named_categories": recalibrated.categories,
    }
