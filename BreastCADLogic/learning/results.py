"""What training and evaluation both report of a set of lesions, and the files that they write."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from .. import __version__
from ..case.feature_rows import probability_caveats
from ..files.tables.csv_writing import write_csv
from ..scoring.categories import observed_bands
from ..scoring.model import Model
from ..scoring.model_file import save_model
from .dataset import Dataset
from .settings import StudySettings
from .validation.description import Metrics
from .validation.engine import Scored

FORMAT_VERSION = 1


def tested_bands(scored: Scored, model: Model) -> list:
    """The model's bands, as other patients fill them."""
    data, probabilities = scored.data, scored.probabilities()
    return model.bands and observed_bands(
        probabilities, data.lesion_labels, data.lesion_patients, model.prevalence, model.bands
    )


def study_record(model: Model, data: Dataset, metrics: Metrics, settings: StudySettings) -> Metrics:
    """What validation.json says of a training and of an evaluation alike."""
    versions = {"breastcad": __version__, "scikit-learn": version("scikit-learn"), "numpy": np.__version__}
    return {
        "format_version": FORMAT_VERSION,
        "auc": metrics["auc"],
        "auc_ci": metrics["auc_ci"],
        "model": model.name,
        "origin": model.origin,
        "synthetic": model.synthetic,
        "prevalence": model.prevalence,
        "cohort": data.counts(),
        "model_features": model.feature_keys,
        "named_categories": model.categories,
        "modality": model.modality,
        "feature_settings": model.method,
        "settings": settings.recorded("method"),
        "versions": versions,
        "rows_left_out": data.left_out,
        **metrics,
    }


def score_sheet(scored: Scored, model: Model) -> pd.DataFrame:
    """A row for each of the table's that was judged."""
    data = scored.data
    columns = {
        "label": np.where(data.labels == 1, "malignant", "benign"),
        "probability": scored.probabilities(model.prevalence, scored.row_log_ratios),
        "lesion_probability": scored.probabilities(model.prevalence)[data.lesions],
    }
    if not np.isnan(scored.with_readers).all():
        columns["with_readers"] = scored.probabilities(model.prevalence, scored.with_readers)[data.lesions]
    for repeat, (scores, folds) in enumerate(zip(scored.rankings, scored.folds, strict=True), 1):
        columns |= {f"lesion_score_{repeat}": scores[data.lesions], f"fold_{repeat}": folds[data.lesions]}
    meta = probability_caveats(model.synthetic, model.prevalence)
    identities = {name: data.column(name) for name in ("case_id", "patient_id", "lesion", "reader", "birads")}
    return pd.DataFrame(identities | columns | meta)


def write_study(
    folder: Path,
    validation: Metrics,
    model: Model | None,
    sheets: Mapping[str, pd.DataFrame | None],
    data: Dataset,
) -> None:
    """The model, validation.json, each sheet of scores, and the report on the first."""
    from .report.validation import write_report

    if model:
        save_model(model, folder / "model.json")
    (folder / "validation.json").write_text(json.dumps(validation, indent=1, allow_nan=False))
    for name, scores in sheets.items():
        if scores is not None:
            write_csv(folder / name, list(scores), scores.itertuples(index=False))
    write_report(validation, next(iter(sheets.values())), data, folder)
