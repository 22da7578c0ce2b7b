"""Turning a table and the settings into a study. All input is checked here, before any fit."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError
from ..core.formatting import listed
from ..scoring.covariates import covariate_keys
from .columns import COUNTER, choose_columns, choose_covariates, measured_keys, size_column, with_covariates
from .dataset import Dataset, describe_left_out, labelled_rows, require_one_kind, require_patients
from .feature_table import DOUBT, UNNAMED, FeatureTable
from .leaks import join_copies, telltale_warnings
from .protocols import Protocol, Study, published_keys
from .settings import TrainingSettings
from .splits import check_independent, check_scorable, split_off, with_headings
from .table_scoring import with_model_inputs


@dataclass(frozen=True, eq=False)
class Design:
    study: Study
    test: Dataset | None
    left_out: Counter[str]
    """Rows of the table that neither train nor test, by reason."""
    test_left_out: Counter[str]
    columns: dict[str, Any]
    """What validation.json says of the columns that were used and left out."""
    warnings: list[str]


def study_rows(
    table: FeatureTable, lesion_type: str, warnings: list[str], name: str = "the table"
) -> tuple[Dataset, Counter[str]]:
    """The labelled rows, with copies given to one patient, and the count of those left out, by reason."""
    data, left_out = labelled_rows(table, lesion_type, name)
    warnings += table.notes
    joined = join_copies(data, measured_keys(data), table.names_patients, warnings)
    if joined is data and all(map(UNNAMED.fullmatch, data.rows["patient_id"])):
        warnings.append(
            f"There is no patient_id in {name}, so each row counts as a patient. "
            "If any patient has several rows, add that column: without it the AUC is too high."
        )
    return joined, left_out


def design_study(
    table: FeatureTable,
    test_table: FeatureTable | None,
    protocol: Protocol,
    settings: TrainingSettings,
    estimator: Any = None,
) -> Design:
    warnings: list[str] = []
    data, left_out = study_rows(table, settings.lesion_type, warnings)
    require_one_kind(data.contexts, [])
    data, test = split_off(data, settings.test_split, left_out, warnings)
    if test and test_table:
        raise InputError(
            "There are two test sets: the test table, and rows whose split is "
            f"{test.rows['split'].iloc[0]!r}. Leave out “Test table”, or set “Test split” to none."
        )
    study, unused = _declared(data, table, protocol, settings, estimator)
    # The saved model would refuse these rows, so they must not count in its validation.
    empty = study.data.features[study.arms[0].keys].isna().all(axis="columns").to_numpy()
    if empty.any():
        left_out["with none of the model's features"] = int(empty.sum())
        study, unused = _declared(data.subset(~empty), table, protocol, settings, estimator)
    require_one_kind(study.data.contexts, study.keys)
    if left_out:
        warnings.append(f"Rows left out: {describe_left_out(left_out)}.")
    if counters := [key for key, reason in unused.items() if reason == COUNTER]:
        warnings.append(
            "These columns look like counters, and are used only if “Include” names them: "
            f"{listed(counters)}."
        )
    if doubted := study.data.rows["case_id"][study.data.column(DOUBT) != ""].tolist():
        warnings.append(
            f"{len(doubted)} training rows failed the input check of the shipped models, as normal tissue or "
            f"another kind of picture does. They were used, so check their marks: {listed(doubted, 5)}."
        )
    warnings += telltale_warnings(study.data, study.all_keys)

    test_left_out: Counter[str] = Counter()
    if test_table:
        test, test_left_out = study_rows(test_table, settings.lesion_type, warnings, "the test table")
    if test:
        test = with_headings(test, [*study.data.features])
        coded = covariate_keys(study.covariates)
        measured = [key for key in study.arms[0].keys if key not in coded]
        if absent := [key for key in (*measured, *study.covariates) if not test.heading(key)]:
            raise InputError(
                f"The test table lacks features of the training table: {listed(absent)}. "
                "Add them, or leave them out with “Exclude”."
            )
        test = with_model_inputs(test, study.arms[0].keys, study.covariates)
        if test_table:
            check_independent(test, study.data, measured or study.arms[0].keys)
        check_scorable(test, study.data, study.arms[0].keys)
    missing = study.data.features[study.all_keys].isna().sum()
    columns = {
        "features": study.all_keys,
        "covariates": study.covariates,
        "size_feature": study.size_key,
        "missing_values": missing[missing > 0].to_dict(),
        "columns_left_out": unused,
    }
    return Design(study, test, left_out, test_left_out, columns, warnings)


def _declared(
    data: Dataset, table: FeatureTable, protocol: Protocol, settings: TrainingSettings, estimator: Any
) -> tuple[Study, dict[str, str]]:
    require_patients(data, protocol.least_patients, "The training set")
    covariates = choose_covariates(data, settings)
    keys, unused = choose_columns(data, settings, table.ignored, covariates)
    if not settings.include:
        published = published_keys(settings.protocol, keys)
        unused |= dict.fromkeys(sorted(set(keys) - set(published)), "not in the protocol's feature set")
        keys = published
    size_key = size_column(data.features, settings.size_feature)
    study = Study(
        with_covariates(data, covariates), keys, size_key, settings.seed, protocol.least_patients, covariates
    )
    study.declare(protocol, estimator)
    return study, unused
