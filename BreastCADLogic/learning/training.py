"""From feature tables to a validated model and its report."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..case.result_files import plain_json
from ..core.progress import Progress, part_of, silent
from ..files.output import results_folder
from ..scoring.model import Model
from .assembly import assemble_model
from .dataset import Dataset, has_patients
from .design import design_study
from .feature_table import Tables, files_of, patterns, read_feature_table
from .protocols import PROTOCOLS, Protocol, Study
from .results import score_sheet, study_record, tested_bands, write_study
from .settings import TrainingSettings
from .splits import complete_lesions
from .statistics.roc import empirical_auc
from .table_scoring import scored_part
from .validation import description
from .validation.engine import Engine, Rules, Scored
from .validation.fitting import Fitted, Fitter
from .validation.methods import cautions, training_methods
from .validation.metrics import Metrics, performance

OUTPUTS = ("model.json", "validation.json", "out_of_fold.csv", "report.html")
_MOST_LESIONS_TO_REPEAT = 1000
"""In larger cohorts the choice of folds hardly moves the AUC."""


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` returns: the model fitted on all training rows, and its validation."""

    model: Model
    validation: Metrics
    """The content of validation.json."""
    out_of_fold: pd.DataFrame
    """One row for each table row that was used, in the table's order."""
    test_scores: pd.DataFrame | None
    scored: Scored
    """The held-out scores of the model's arm."""

    @property
    def data(self) -> Dataset:
        """The rows that trained it."""
        return self.scored.data


def train(
    tables: Tables, out: Path, settings: TrainingSettings | None = None, progress: Progress = silent
) -> Training:
    """Train a model, validate it by patient, and write it with its report.

    Parameters
    ----------
    tables : CSV or xlsx files, or DataFrames
        Each has a `label` column and features. Those of one modality are stacked, others joined by lesion.
    out : the folder for `OUTPUTS`, figures/, tables/ and, if there is a test set, test_scores.csv
    """
    settings = settings or TrainingSettings()
    inputs = [*files_of(tables), *settings.paths()]
    with results_folder(Path(out), job="train", inputs=inputs, expected=OUTPUTS) as staging:
        training = train_table(tables, settings, part_of(progress, 0, 0.95))
        progress(0.95, "Writing the report")
        sheets = {"out_of_fold.csv": training.out_of_fold, "test_scores.csv": training.test_scores}
        write_study(staging, training.validation, training.model, sheets, training.data)
    progress(1.0, "Done")
    return training


def train_table(
    table: Tables | Dataset,
    settings: TrainingSettings | None = None,
    progress: Progress = silent,
    *,
    test_table: Tables | Dataset | None = None,
    estimator: Any = None,
) -> Training:
    """`train` without writing anything.

    Parameters
    ----------
    test_table : takes the place of the file in `settings.test`
    estimator : takes the place of the protocol's classifiers: one of `learning.classifiers`, or a pipeline
        of scikit-learn's scaler, selectors, PCA, logistic regression and linear discriminant
    """
    settings = settings or TrainingSettings()
    protocol = PROTOCOLS[settings.protocol]
    if estimator is not None:
        classifier = f"{type(estimator).__name__}, as given"
        protocol = replace(protocol, source="", classifier=classifier, departures="")
    read = partial(
        read_feature_table, positive_label=settings.positive_label, exclude=patterns(settings.exclude)
    )
    test_table = settings.test if test_table is None else test_table
    study = design_study(read(table), None if test_table is None else read(test_table), settings, estimator)
    data, described = study.data, [*study.covariates, study.size_key]
    description.subgroups_of(data, patterns(settings.subgroups))  # refuses a mistyped name before any fit
    engine = _engine(protocol, settings, data)

    def judged(arms: list[Scored]) -> Metrics:
        return performance(arms, study.comparisons, settings, described, score_groups=protocol.score_groups)

    # Sums come out in another order with other thread counts, and the same seed must give the same bytes.
    with threadpool_limits(1):
        arms = _cross_validate(engine, study, part_of(progress, 0, 0.9))
        progress(0.9, "Fitting the final model")
        fit, rules = engine.fit(arms[0].arm, data), engine.learn_rules(arms[0].scores, data)
        if engine.plan.half_split:
            metrics = judged([each.subset(each.folds[0] == 0, slice(1)) for each in arms])
            for arm, scored in zip(metrics["arms"], arms, strict=False):
                inside = scored.subset(scored.folds[0] > 0)
                aucs = [empirical_auc(repeat, inside.data.lesion_labels) for repeat in inside.rankings]
                arm["training_half_auc"] = np.mean(aucs)
        else:
            metrics = judged(arms)
        model = assemble_model(
            fit, rules, arms[0], metrics, settings, groups=protocol.score_groups, covariates=study.covariates
        )
        tested = _test(engine, study, model, fit, rules)
        test_metrics = judged(tested) | {"bands": tested_bands(tested[0], model)} if tested else None

    flows, warnings = [description.case_flow(training=data)], data.warnings
    if tested:
        test, apart = tested[0].data, test_table is not None
        flows = (
            [*flows, description.case_flow(test=test)]
            if apart
            else [description.case_flow(training=data, test=test)]
        )
        warnings += test.warnings
    thresholds = {name: model.probabilities(np.array(score)) for name, score in rules.thresholds.items()}
    validation = plain_json(
        {
            **study_record(model, data, metrics, settings),
            "protocol": settings.protocol,
            "scheme": engine.plan.describe(data),
            "variance_factor": arms[0].variance_factor,
            "flow": flows,
            "skipped_arms": study.skipped,
            "bands": model.bands,
            "probability_thresholds": thresholds,
            "group_limits": model.group_limits,
            **_feature_record(study, metrics["arms"][0]),
            "test": test_metrics,
        }
    )
    validation["warnings"] = [*warnings, *cautions(validation, nothing_entered=fit.nothing_entered)]
    validation |= training_methods(validation, protocol)
    test_scores = score_sheet(tested[0], model) if tested else None
    return Training(model, validation, score_sheet(arms[0], model), test_scores, arms[0])


def _feature_record(study: Study, first_arm: Metrics) -> Metrics:
    """What validation.json says of the columns that were used and left out."""
    data, missing = study.data, study.data.features[study.all_keys].isna().sum()
    statistics = description.feature_statistics(data, study.all_keys, study.size_key)
    selected = first_arm.get("selection_counts") or first_arm.get("importances", {})
    strongest = [*filter(None, [study.size_key]), *selected, *(row["feature"] for row in statistics)]
    return {
        "features": study.all_keys,
        "covariates": study.covariates,
        "size_feature": study.size_key,
        "missing_values": missing[missing > 0].to_dict(),
        "columns_left_out": study.unused,
        "feature_statistics": statistics,
        "correlations": description.correlations(data, strongest),
        "agreement": description.reader_agreement(data, study.keys),
    }


def _engine(protocol: Protocol, settings: TrainingSettings, data: Dataset) -> Engine:
    folds = settings.folds or protocol.plan.folds
    usual_repeats = protocol.plan.repeats if len(data.first_rows) <= _MOST_LESIONS_TO_REPEAT else 1
    # Leaving one out has no randomness to repeat.
    repeats = (settings.repeats or usual_repeats) if folds else 1
    plan = replace(protocol.plan, folds=folds, repeats=repeats)
    literal = settings.limits == "literal"
    return Engine(plan, settings.seed, protocol.average_posteriors, literal, Fitter(settings.workers))


def _cross_validate(engine: Engine, study: Study, progress: Progress) -> list[Scored]:
    """Every arm, on the lesions that have any of its features: it cannot be beaten on the others."""
    costs = [3.0, *(0.05 if arm.baseline else 1.0 for arm in study.arms[1:])]
    marks = np.append(0, np.cumsum(costs)) / sum(costs)
    arms: list[Scored] = []
    for arm, start, end in zip(study.arms, marks, marks[1:], strict=False):
        data = study.data.of_type(arm.lesion_type)
        scored = engine.cross_validate(arm, data, with_rules=not arms, progress=part_of(progress, start, end))
        scored = scored.subset(data.lesion_features[arm.keys].notna().any(axis="columns").to_numpy())
        in_folds = scored.folds[0] > 0
        halves = [in_folds, ~in_folds] if engine.plan.half_split else [in_folds]
        if all(has_patients(scored.subset(half).data) for half in halves) or not arms:
            engine.widen_by_halves(scored)
            arms.append(scored)
        else:
            study.skipped[arm.title] = "Too few patients have its features."
    return arms


def _test(engine: Engine, study: Study, model: Model, fit: Fitted, rules: Rules) -> list[Scored]:
    """Every arm that the test set can judge, fitted on all training rows."""
    if not study.test:
        return []
    test = scored_part(study.test, model)
    tested = [engine.test(study.arms[0], fit, test, rules)]
    tested[0].prevalence = model.prevalence
    for arm in study.arms[1:]:
        training, lesions = study.data.of_type(arm.lesion_type), test.of_type(arm.lesion_type)
        lesions = lesions.subset(complete_lesions(lesions, training, arm.keys)[lesions.lesions])
        if set(arm.keys) <= set(test.features) and has_patients(lesions):
            tested.append(engine.test(arm, engine.fit(arm, training), lesions))
        else:
            study.skipped[f"{arm.title}, on the test set"] = "Too few test patients have its features."
    return tested
