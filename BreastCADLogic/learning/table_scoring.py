"""Scoring every row of a feature table with a stored model."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..case.feature_rows import LABEL_WORDS, probability_caveats
from ..core.errors import InputError
from ..files.output import results_file
from ..files.tables.csv_writing import write_csv
from ..scoring.covariates import Covariates
from ..scoring.lesion import check_compatible
from ..scoring.method import method_conflict
from ..scoring.model import Model
from ..scoring.model_file import load_model, locate_model
from ..scoring.tables import model_inputs, require_columns, score_values
from .dataset import DOUBT, UNSCORABLE, WARNINGS, Dataset, has_patients
from .feature_table import Tables, files_of, read_feature_table


def score_table(
    tables: Tables,
    model: Model | str | Path,
    out_csv: Path,
    *,
    positive_label: str | None = None,
    prevalence: float | None = None,
) -> pd.DataFrame:
    """Score every row, write the scores and return them. Refuses a table in which no row can be scored.

    Parameters
    ----------
    tables : feature tables, as files or DataFrames
    model : a model, its file, or the name of a shipped one
    prevalence : the share of malignant lesions that probabilities assume; by default the model's
    """
    inputs = files_of(tables)
    if not isinstance(model, Model):
        inputs.append(locate_model(model))
        model = load_model(model)
    scores = score_rows(read_feature_table(tables, positive_label), model.at_prevalence(prevalence))
    if scores["lesion_probability"].isna().all():
        raise InputError(f"No row could be scored. {scores['withheld'].iloc[0]}")
    with results_file(out_csv, inputs=inputs) as temporary:
        write_csv(temporary, list(scores), scores.itertuples(index=False))
    return scores


def score_rows(table: Dataset, model: Model) -> pd.DataFrame:
    """For each row, its own `probability`, and the `lesion_probability` of its lesion's mean features.

    The category, the warnings and the reason for withholding a score are the lesion's.
    """
    data = for_model(table, model)
    by_row = by_lesion = _lesion_scores(data, model)
    if len(data.first_rows) < len(data.rows):
        values, reasons = data.features[model.feature_keys].to_numpy(), data.column(UNSCORABLE)
        by_row = pd.DataFrame(score_values(model, values, data.contexts, reasons, data.column(DOUBT)))
    by_lesion = by_lesion.iloc[data.lesions].reset_index(drop=True)
    by_lesion["warnings"] = (data.column(WARNINGS) + " " + by_lesion["warnings"]).str.strip()
    if not model.group_limits:
        by_lesion = by_lesion.drop(columns="score_group")
    scores = data.rows[["case_id", "patient_id", "lesion", "reader"]].assign(
        label=[LABEL_WORDS.get(label, "") for label in data.labels], probability=by_row["probability"]
    )
    meta = {"meta.model": model.name, **probability_caveats(model.synthetic, model.prevalence)}
    return scores.join(by_lesion.rename(columns={"probability": "lesion_probability"})).assign(**meta)


def for_model(data: Dataset, model: Model) -> Dataset:
    """With the model's inputs among its features. A table of another kind is refused, with the remedy."""
    if model.modality not in {"", *(context.modality or model.modality for context in data.contexts)}:
        check_compatible(model, data.contexts[0].modality, [])
    require_columns(model, [*data.rows, *data.features])
    return with_model_inputs(data, model.feature_keys, model.covariates)


def with_model_inputs(data: Dataset, keys: list[str], covariates: Covariates) -> Dataset:
    """A row whose covariates do not fit becomes unscorable."""
    values, misfits = model_inputs(keys, covariates, dict(data.rows.items()) | dict(data.features.items()))
    reasons = [own or misfit for own, misfit in zip(data.column(UNSCORABLE), misfits, strict=True)]
    data = replace(data, rows=data.rows.assign(**{UNSCORABLE: reasons}))
    return data.with_features(pd.DataFrame(values, columns=keys))


def _lesion_scores(data: Dataset, model: Model) -> pd.DataFrame:
    """Each lesion's probability, category and warnings, or the reason for none."""
    # A lesion's mean means nothing if one of its rows is unscorable or was measured in another way.
    contexts = [data.contexts[row] for row in data.first_rows]
    reasons, doubts = [""] * len(contexts), [""] * len(contexts)
    rows = zip(data.lesions, data.contexts, data.column(UNSCORABLE), data.column(DOUBT), strict=True)
    for lesion, context, unscorable, doubt in rows:
        first = contexts[lesion]
        differs = context.modality != first.modality or (
            context.method != first.method
            and method_conflict(first.modality, first.method, context.method, model.feature_keys)
        )
        mixed = "Its rows were measured with different settings." if differs else ""
        reasons[lesion], doubts[lesion] = reasons[lesion] or unscorable or mixed, doubts[lesion] or doubt
    values = data.lesion_features[model.feature_keys].to_numpy()
    return pd.DataFrame(score_values(model, values, contexts, reasons, doubts))


def scored_part(data: Dataset, model: Model) -> Dataset:
    """The lesions that the model scores, as `score` would. The rows of the others are left out."""
    scores = _lesion_scores(data, model)
    withheld = scores["withheld"].iloc[data.lesions]
    scored = data.without(withheld.map(lambda reason: reason and f"without a score: {reason}").to_numpy())
    usual_reason = next(iter(withheld[withheld != ""].value_counts().index), "")
    if not has_patients(scored):
        raise InputError(
            f"{model.name} scores too few patients to be judged: two of each class are needed. {usual_reason}"
        )
    if usual_reason:
        scored = scored.warned(f"Rows without a score: {len(data.rows) - len(scored.rows)}. {usual_reason}")
    if flagged := (scores["warnings"] != "").sum():
        return scored.warned(
            f"{model.name} scored {flagged} of {len(scores)} lesions with a warning, such as an imputed or "
            "out-of-range feature. Scoring the table lists them."
        )
    return scored
