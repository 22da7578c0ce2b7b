"""What a case's tables and charts say."""

from typing import Any

import numpy as np

from BreastCADLogic.case.finding import main_measurements
from BreastCADLogic.case.measurement import Plot, PlotLine
from BreastCADLogic.case.result_files import lesion_from_json
from BreastCADLogic.case.results import LesionResult
from BreastCADLogic.core.formatting import NOT_MEASURED, format_measurement, format_percent
from BreastCADLogic.core.scores import Score
from BreastCADLogic.features.pretrained.weights import is_pretrained
from BreastCADLogic.modalities import catalogue_of

from .state import Case

Row = dict[str, Any]


def features(case: Case) -> list[tuple[str, str, str]]:
    """The key, title and unit of each feature of the results, the main ones first."""
    catalogue, measured = catalogue_of(case.modalityName), case.measured.values()
    keys = dict.fromkeys(key for lesion in measured for key in lesion.features if not is_pretrained(key))
    return [
        (key, catalogue[key].title, catalogue[key].unit) if key in catalogue else (key, key, "")
        for key in sorted(keys, key=lambda key: not (key in catalogue and catalogue[key].headline))
    ]


def featureRows(case: Case) -> list[Row]:
    """One row per feature, and one column per lesion."""
    measured, rows = case.measured.values(), []
    for key, title, unit in features(case):
        reasons = dict.fromkeys(lesion.omitted[key] for lesion in measured if key in lesion.omitted)
        last = {"Unit": unit, "Key": key, "Omitted because": " ".join(reasons)}
        values = {_heading(lesion, "Feature", *last): lesion.features.get(key) for lesion in measured}
        rows.append({"Feature": title} | values | last)
    return rows


def measurementRows(case: Case, heading: str) -> list[Row]:
    """One column per lesion: its score, its main measurements, then the rest, each with its unit."""
    columns, listed = {}, features(case)
    for lesion in case.measured.values():
        cells = {_scoreTitle(score): format_percent(score.probability) for score in lesion.scores[:1]}
        cells |= main_measurements(lesion)
        for key, title, unit in listed:
            value = lesion.features.get(key)
            cells.setdefault(title, NOT_MEASURED if value is None else format_measurement(value, unit))
        # With a true minus sign, which no spreadsheet takes for a formula.
        columns[_heading(lesion, heading)] = {title: text.replace("-", "−") for title, text in cells.items()}
    titles = dict.fromkeys(title for cells in columns.values() for title in cells)
    return [
        {heading: title} | {name: cells.get(title, NOT_MEASURED) for name, cells in columns.items()}
        for title in titles
    ]


def scoreRows(case: Case) -> list[Row]:
    rows = []
    for lesion in case.measured.values():
        row: Row = {"Lesion": lesion.name}
        for score in lesion.scores[:1]:
            row |= {_scoreTitle(score): score.probability, "Assumed prevalence": score.prevalence}
            row |= {"BI-RADS band": score.category or "", "Model": score.model, "Trained on": score.origin}
        if not lesion.scores:
            reasons = dict.fromkeys(lesion.scores_withheld.values())
            row["No score because"] = " ".join(reasons) or "No model was chosen."
        row |= {assessment.title: assessment.value for assessment in lesion.assessments}
        rows.append(row | {"Warnings": " ".join(lesion.warnings)})
    return rows


def plots(document: dict[str, Any]) -> dict[str, tuple[str, Plot]]:
    """Each chart's name and content, by its number, a slash and its lesion's name."""
    found = {}
    for lesion in map(lesion_from_json, document["lesions"]):
        placed = [_placeAmongCases(score) for score in lesion.scores if score.benign_quantiles]
        for number, plot in enumerate(lesion.plots + placed):
            found[f"{number}/{lesion.name}"] = (f"{lesion.name}: {plot.title}", plot)
    return found


def _placeAmongCases(score: Score) -> Plot:
    series = [
        PlotLine(title, [100 * each for each in quantiles], np.linspace(0, 100, len(quantiles)).tolist())
        for title, quantiles in (("Benign", score.benign_quantiles), ("Malignant", score.malignant_quantiles))
    ]
    series.append(PlotLine("This lesion", [100 * score.probability] * 2, [0, 100]))
    kind = "phantoms" if score.synthetic else "proven cases"
    return Plot(f"Score among {kind}", "Score (%)", "Cases that scored lower (%)", series)


def _scoreTitle(score: Score) -> str:
    return "Synthetic score" if score.synthetic else "Probability of malignancy"


def _heading(lesion: LesionResult, *taken: str) -> str:
    return f"{lesion.name} (lesion)" if lesion.name in taken else lesion.name
