"""Turning a table and the settings into a study. All input is checked here, before any fit."""

from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.formatting import listed
from ..scoring.covariates import covariate_keys
from .columns import COUNTER, choose_columns, choose_covariates, size_column
from .dataset import DOUBT, Dataset, labelled_rows, require_one_kind, require_patients
from .feature_table import UNNAMED
from .joining import one_spelling
from .leaks import join_copies, telltale_warnings
from .protocols import PROTOCOLS, Study, published_keys
from .settings import TrainingSettings
from .splits import check_independent, check_scorable, split_off
from .table_scoring import with_model_inputs


def study_rows(table: Dataset, lesion_type: str, name: str = "the table") -> Dataset:
    """The labelled rows, with copies given to one patient."""
    data = join_copies(labelled_rows(table, lesion_type, name))
    if not data.warnings and all(map(UNNAMED.fullmatch, data.rows["patient_id"])):
        return data.warned(
            f"There is no patient_id in {name}, so each row counts as a patient. "
            "If any patient has several rows, add that column: without it the AUC is too high."
        )
    return data


def design_study(
    table: Dataset, test_table: Dataset | None, settings: TrainingSettings, estimator: Any = None
) -> Study:
    """The arms of the protocol, or of `estimator`, on the training rows. Its data carry the warnings."""
    data = study_rows(table, settings.lesion_type)
    require_one_kind(data.contexts, [])
    data, test = split_off(data, settings.test_split)
    if test and test_table:
        raise InputError(
            "There are two test sets: the test table, and rows whose split is "
            f"{test.rows['split'].iloc[0]!r}. Leave out “Test table”, or set “Test split” to none."
        )
    study = _declared(data, settings, estimator)
    # The saved model would refuse these rows, so they must not count in its validation.
    if (empty := study.data.features[study.arms[0].keys].isna().all(axis="columns")).any():
        data = data.without(np.where(empty, "with none of the model's features", ""))
        study = _declared(data, settings, estimator)
    require_one_kind(data.contexts, study.keys)
    study.data = study.data.warned(*_warnings(study))

    if test_table:
        _, test_table = one_spelling([table, test_table])
        test = study_rows(test_table, settings.lesion_type, "the test table")
    if test:
        keys, coded = study.arms[0].keys, covariate_keys(study.covariates)
        measured = [key for key in keys if key not in coded]
        if absent := [key for key in (*measured, *study.covariates) if not test.heading(key)]:
            raise InputError(
                f"The test table lacks features of the training table: {listed(absent)}. "
                "Add them, or leave them out with “Exclude”."
            )
        study.test = with_model_inputs(test, keys, study.covariates)
        if test_table:
            check_independent(study.test, study.data, measured or keys)
        check_scorable(study.test, study.data, keys)
    return study


def _declared(data: Dataset, settings: TrainingSettings, estimator: Any) -> Study:
    protocol = PROTOCOLS[settings.protocol]
    require_patients(data, protocol.least_patients, "The training set")
    covariates = choose_covariates(data, settings)
    keys, unused = choose_columns(data, settings, covariates)
    if not settings.include:
        published = published_keys(settings.protocol, keys)
        unused |= dict.fromkeys(sorted(set(keys) - set(published)), "not in the protocol's feature set")
        keys = published
    size_key = size_column(data.features, settings.size_feature)
    if coded := {name: levels for name, levels in covariates.items() if levels}:
        data = with_model_inputs(data, covariate_keys(coded), coded)
    study = Study(data, keys, size_key, settings.seed, protocol.least_patients, covariates, unused)
    study.declare(protocol, estimator)
    return study


def _warnings(study: Study) -> list[str]:
    data = study.data
    warnings = [f"Rows left out: {data.describe_left_out()}."] if data.left_out else []
    if counters := [key for key, reason in study.unused.items() if reason == COUNTER]:
        warnings.append(
            f"These columns look like counters, used only if “Include” names them: {listed(counters)}."
        )
    if doubted := data.rows["case_id"][data.column(DOUBT) != ""].tolist():
        warnings.append(
            f"{len(doubted)} training rows failed the input check of the shipped models, as normal tissue or "
            f"another kind of picture does. They were used, so check their marks: {listed(doubted, 5)}."
        )
    return warnings + telltale_warnings(data, study.all_keys)
