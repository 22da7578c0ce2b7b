"""The tables of the validation report. Each is written once, for the page and for its CSV file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.formatting import NOT_MEASURED, format_number, format_percent
from ...files.tables.csv_writing import write_csv
from ...scoring.odds import at_prevalence
from ..validation.metrics import Metrics
from .figures import STRATEGIES

POINT_TITLES = {
    "sensitivity_98": "Aiming at 98% sensitivity",
    "sensitivity_95": "Aiming at 95% sensitivity",
    "sensitivity_90": "Aiming at 90% sensitivity",
    "specificity_90": "Aiming at 90% specificity",
    "youden": "Greatest Youden index",
}
SHOWN_ERRORS = 8


@dataclass(frozen=True)
class Number:
    """The page rounds it. CSV gives it in full, with the `ends` of its interval in further columns."""

    value: float | None
    form: Callable[[Any], str]
    interval: Sequence[float] | None = None
    ends: Sequence[str] = ()

    @property
    def text(self) -> str:
        return NOT_MEASURED if self.value is None else self.form(self.value).replace("-", "−")

    @property
    def range(self) -> str:
        return f"({' to '.join(map(self.form, self.interval))})".replace("-", "−") if self.interval else ""


@dataclass(frozen=True)
class ReportTable:
    title: str
    rows: list[dict[str, Any]]
    """Cells by heading: text, whole numbers or `Number`."""
    note: str = ""
    shown: int = 60
    """Further rows are in the file alone."""

    def write(self, path: Path) -> None:
        rows = [dict(_csv_cells(row)) for row in self.rows]
        write_csv(path, list(rows[0]), rows)


def _csv_cells(row: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for heading, cell in row.items():
        yield heading, cell.value if isinstance(cell, Number) else cell
        if isinstance(cell, Number):
            for end, value in zip(cell.ends, cell.interval or (None, None), strict=False):
                yield f"{heading}, {end}", value


_P_VALUES = {"p": "P", "p_holm": "P, Holm", "mcnemar_p_bonferroni": "McNemar P"}
_RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity"}
_COUNTS = {"true_positives": "TP", "false_negatives": "FN", "false_positives": "FP", "true_negatives": "TN"}
_FORMATS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(["auc", "reader_auc", "az", "training_half_auc", "brier"], "{:.3f}".format),
    **dict.fromkeys(["intercept", "slope", "size_correlation", "icc"], "{:.2f}".format),
    **dict.fromkeys(
        [*_RATES, "ppv", "npv", "seen", "rate", "share_avoided", "share_missed"], "{:.1%}".format
    ),
    **dict.fromkeys(["mean_predicted", "observed", "cut", "lesion_probability"], format_percent),
    **dict.fromkeys(["benign_mean", "benign_sd", "malignant_mean", "malignant_sd"], format_number),
    **dict.fromkeys(_P_VALUES, lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    "difference": "{:+.3f}".format,
    "threshold": "{:.0%}".format,
    "upper_probability": lambda limit: f"{100 * limit:.3g}%",
}
"""By field of validation.json. Other fields are text or counts."""


def _rows(records: Iterable[Metrics], *fields: str, **headings: str) -> list[dict[str, Any]]:
    """A column for each of `fields`, under its own name, then for each field of `headings`.

    A field that the first record lacks gets none. One that has a `_ci` is shown with that interval.
    """
    records = list(records)
    headings = {field: field.capitalize() for field in fields} | headings

    def cell(record: Metrics, field: str) -> Any:
        if field not in _FORMATS:
            return record[field]
        ends = ("lower 95% limit", "upper 95% limit") if f"{field}_ci" in records[0] else ()
        return Number(record.get(field), _FORMATS[field], record.get(f"{field}_ci"), ends)

    return [
        {heading: cell(record, field) for field, heading in headings.items() if field in records[0]}
        for record in records
    ]


def _of_columns(title: str, columns: Mapping[str, Sequence[Any]]) -> ReportTable:
    """The numbers behind a figure, for its file alone."""
    return ReportTable(title, pd.DataFrame(columns).to_dict("records"))


def performance_tables(metrics: Metrics, validation: Metrics) -> Iterator[tuple[str, ReportTable]]:
    """By name, for the cross-validation, the test set or an evaluation. Some may have no rows."""
    arms, counts, curve = metrics["arms"], metrics["judged_on"], metrics["decision_curve"]
    yield "arms", _arms(arms, validation["size_feature"])
    yield "comparisons", _comparisons(metrics, validation["settings"]["equivalence_margin"])
    yield "calibration", _calibration(metrics)
    yield "operating_points", _operating_points(metrics, validation["probability_thresholds"])
    yield "categories", _bands(metrics["bands"], counts, validation["prevalence"], "BI-RADS likelihood bands")
    if refitted := metrics.get("recalibration"):
        title = "Bands after recalibration, out of fold"
        yield "recalibrated_categories", _bands(refitted["bands"], counts, refitted["prevalence"], title)
    if metrics["score_groups"]:
        yield "score_groups", _score_groups(metrics["score_groups"])
    if metrics["readers"]:
        yield "biopsies", _biopsies(metrics["readers"])
    yield "each_reader", _each_reader(metrics["per_row"]["by_reader"])
    yield "characteristics", _characteristics(metrics["characteristics"], counts)

    fields = ("column", "group", "lesions", "cancers")
    rows = _rows(metrics["subgroups"], *fields, mean_predicted="Mean probability", auc="AUC", **_RATES)
    note = "Decisions are at the threshold for 90% sensitivity. An AUC needs two patients of each class."
    yield "subgroups", ReportTable("Subgroups", rows, note)

    heights = {arm["title"]: arm["sensitivities"] for arm in arms}
    yield (
        "roc",
        _of_columns("ROC curves", {"1 − specificity": metrics["roc"]["false_positive_rate"]} | heights),
    )
    benefits = {STRATEGIES[name]: values for name, values in curve["net_benefit"].items()}
    yield "decision_curve", _of_columns("Net benefit", {"Threshold": curve["thresholds"]} | benefits)
    rows = _rows(metrics["calibration"]["bins"], "lesions", "cancers", "predicted", "observed")
    yield "calibration_bins", ReportTable("Calibration curve", rows)


def _arms(arms: Sequence[Metrics], size_key: str | None) -> ReportTable:
    records = [
        {"az": None, "arm": arm["title"] + " (apparent)" * arm.get("saw_these_lesions", False)}
        | arm
        | (arm["binormal"] or {})
        | (arm["own_cut"] or {})
        for arm in arms
    ]
    rows = _rows(
        records, "arm", "lesions", auc="AUC", az="Binormal Az", **_RATES, training_half_auc="Training half"
    )
    note = (
        "The first row is the model, which was fixed beforehand; quoting the best row would flatter it. "
        "Sensitivity and specificity are at a classifier's probability of one half, and the readers' from "
        "category 4."
    )
    return ReportTable("Discrimination", rows, f"{note} Size is {size_key}." if size_key else note)


def _comparisons(metrics: Metrics, margin: float) -> ReportTable:
    titles = {arm["name"]: arm["title"] for arm in metrics["arms"]}
    pairs = [
        pair | {side: titles[pair[side]] for side in ("first", "second")} for pair in metrics["comparisons"]
    ]
    rows = _rows(
        pairs, "first", "second", "lesions", difference="AUC difference", **_P_VALUES, verdict="First is"
    )
    note = (
        "Each is on the lesions that both cover. The verdict follows Holm's P; equivalent means an interval "
        f"within ±{margin}. McNemar's test compares the decisions, with Bonferroni's correction."
    )
    return ReportTable("Paired comparisons", rows, note)


def _calibration(metrics: Metrics) -> ReportTable:
    arms = [metrics["arms"][0] | {"calibration": metrics["calibration"]}, *metrics["arms"][1:]]
    if recalibration := metrics.get("recalibration"):
        arms.append(recalibration | {"title": "Recalibrated, out of fold"})
    records = [arm | arm["calibration"] for arm in arms if "calibration" in arm]
    shares = {"title": "Probabilities of", "mean_predicted": "Mean", "observed": "Malignant"}
    rows = _rows(records, **shares, intercept="Intercept", slope="Slope", brier="Brier score")
    note = (
        "An intercept above 0 means that probabilities are too low, and a slope below 1 that they are too "
        f"extreme. The Brier score is {records[0]['brier_without_model']:.3f} without a model; lower is better."
    )
    return ReportTable("Calibration", rows, note)


def _operating_points(metrics: Metrics, cuts: Mapping[str, float]) -> ReportTable:
    points = {
        POINT_TITLES[aim]: rates | {"cut": cuts[aim]} for aim, rates in metrics["operating_points"].items()
    }
    if metrics["score_groups"]:
        points["Categories 4 and 5"] = metrics["score_groups"]["positive_from_4"]
    points |= {STRATEGIES["readers"]: arm["own_cut"] for arm in metrics["arms"] if arm["name"] == "readers"}
    records = [rates | {"title": title} for title, rates in points.items()]
    rows = _rows(records, title="Threshold", cut="From", **_COUNTS, **_RATES, ppv="PPV", npv="NPV")
    note = (
        "Thresholds were set without the lesions that they judge, so they can miss their aim. The "
        "probability shown is the saved model's. TP, FN, FP and TN count true and false positives and negatives."
    )
    return ReportTable("Operating points", rows, note)


def _bands(bands: Sequence[Metrics], counts: Metrics, prevalence: float, title: str) -> ReportTable:
    own = counts["cancers"] / counts["lesions"]
    records = [
        {
            **band,
            "seen": band["cancers"] / band["lesions"] if band["lesions"] else None,
            "seen_ci": at_prevalence(band["rate_ci"], prevalence, own).tolist(),
            "supported": "yes" if band["supported"] else "no",
        }
        for band in bands
    ]
    headings = {"category": "Band", "upper_probability": "Probability up to"}
    headings |= {"lesions": "Lesions", "cancers": "Cancers", "seen": "Malignant"}
    if abs(own - prevalence) > 0.005:
        headings["rate"] = f"At a prevalence of {format_percent(prevalence)}"
    note = "A score names its band only where the model's validation supports it."
    if bands and not bands[0]["supported"]:
        note += " Band 3 here includes band 2."
    return ReportTable(title, _rows(records, **headings, supported="Named in scores"), note)


def _score_groups(tables: Metrics) -> ReportTable:
    cells = {"All lesions": tables["categories"]}
    cells |= {f"Read as BI-RADS {given}": each for given, each in tables.get("against_readers", {}).items()}
    rows = [
        {"Lesions": f"{title}, {label}"}
        | {f"Category {name}": counts[label] for name, counts in each.items()}
        for title, each in cells.items()
        for label in ("benign", "malignant")
    ]
    rows.insert(2, {"Lesions": "Share malignant"})
    for name, counts in tables["categories"].items():
        total = sum(counts.values())
        rows[2][f"Category {name}"] = Number(counts["malignant"] / total if total else None, format_percent)
    note = (
        "These are not likelihood bands: read each beside its rate. Scores elsewhere call them groups A to D."
    )
    if "upgraded" in tables:
        up, down = (
            "{malignant} malignant, {benign} benign".format(**tables[name])
            for name in ("upgraded", "downgraded")
        )
        note += (
            f" Upgraded from the readers' 3 or below to 4 or 5: {up}. Downgraded from their 4 or 5: {down}."
        )
    return ReportTable("Categories 2 to 5 by Buchbinder's limits", rows, note)


def _biopsies(readers: Metrics) -> ReportTable:
    benign, cancers = readers["benign_biopsies"], readers["cancers_biopsied"]
    rows = _rows(
        (row | {"by": STRATEGIES[row["by"]]} for row in readers["downgrades"]),
        by="Probability from",
        threshold="No biopsy up to",
        biopsies_avoided="Benign biopsies avoided",
        share_avoided=f"Share of {benign} benign",
        cancers_missed="Cancers missed",
        share_missed=f"Share of {cancers} cancers",
    )
    note = (
        f"Readers gave category 4 or 5 to {benign} benign lesions and {cancers} cancers. "
        "Each row spares those of them with a low probability."
    )
    return ReportTable("Biopsies avoided against cancers missed", rows, note)


def _each_reader(by_reader: Metrics) -> ReportTable:
    records = [
        each
        | {"reader": reader or "(unnamed)"}
        | {f"reader_{field}": each.get("birads", {}).get(field) for field in ("auc", "auc_ci")}
        for reader, each in by_reader.items()
    ]
    rows = _rows(records, "reader", "rows", auc="Model's AUC", reader_auc="Reader's AUC")
    return ReportTable("Each reader's outlines and categories", rows)


def _characteristics(characteristics: Sequence[Metrics], counts: Metrics) -> ReportTable:
    lesions, cancers, ends = counts["lesions"], counts["cancers"], ("lower quartile", "upper quartile")
    totals = {"all": lesions, "benign": lesions - cancers, "malignant": cancers}

    def cell(value: Any, total: int) -> Number:
        if isinstance(value, list):
            return Number(value[0], format_number, value[1:], ends)
        return Number(value, lambda count: f"{count} ({count / total:.0%})", None, ends)

    rows = [
        {"Characteristic": row["column"], "Level": row["level"] or "median (quartiles)"}
        | {f"{name.capitalize()} ({total} lesions)": cell(row[name], total) for name, total in totals.items()}
        for row in characteristics
    ]
    return ReportTable("Characteristics", rows)


def study_tables(validation: Metrics, lesions: pd.DataFrame) -> Iterator[tuple[str, ReportTable]]:
    """The flow of cases, the worst errors among the scores of `lesions`, and a training's features."""
    rows: list[dict[str, Any]] = []
    for flow in validation["flow"]:
        steps = {"Cases": flow["rows"]} | {
            f"Left out: {why}": count for why, count in flow["left_out"].items()
        }
        steps |= {name.capitalize(): counts["rows"] for name, counts in flow["sets"].items()}
        rows += [{"Step": step, "Cases": count} for step, count in steps.items()]
    yield "flow", ReportTable("Flow of cases", rows)

    lesions = lesions.sort_values("lesion_probability", kind="stable")
    lesions["case"] = [" ".join(dict.fromkeys(names)) for names in lesions[["case_id", "lesion"]].to_numpy()]
    headings = ({"birads": "BI-RADS"} if lesions["birads"].any() else {}) | {
        "lesion_probability": "Probability"
    }
    for name, title, worst in (
        ("lowest_cancers", "Cancers with the lowest probability", lesions.query("label == 'malignant'")),
        ("highest_benign", "Benign lesions with the highest", lesions.query("label == 'benign'")[::-1]),
    ):
        yield name, ReportTable(title, _rows(worst[:SHOWN_ERRORS].to_dict("records"), "case", **headings))
    if "feature_statistics" in validation:
        yield from _feature_tables(validation)


def _feature_tables(validation: Metrics) -> Iterator[tuple[str, ReportTable]]:
    headings = {"benign_mean": "Benign, mean", "benign_sd": "Benign, SD"}
    headings |= {
        "malignant_mean": "Malignant, mean",
        "malignant_sd": "Malignant, SD",
        "auc": "AUC",
        **_P_VALUES,
    }
    headings |= {"size_correlation": "r with size"} if validation["size_feature"] else {}
    rows = _rows(validation["feature_statistics"], "feature", **headings)
    note = "P is Welch's, by patient, and r is Pearson's. An AUC below 0.5 means lower values in cancers."
    yield "features", ReportTable("Each feature alone", rows, note, shown=15)
    keys, matrix = validation["correlations"].values()
    yield "correlations", _of_columns("Correlations", {"": keys} | dict(zip(keys, matrix, strict=True)))
    for name, field, heading in (
        ("importances", "importances", "Importance"),
        ("selections", "selection_counts", "Folds"),
    ):
        rows = [
            {"Arm": arm["title"], "Feature": key, heading: value}
            for arm in validation["arms"]
            for key, value in arm.get(field, {}).items()
        ]
        yield name, ReportTable(name.capitalize(), rows)
    iccs = validation["agreement"]["icc"] if validation["agreement"] else {}
    rows = _rows(({"feature": key, "icc": icc} for key, icc in iccs.items()), "feature", icc="ICC(2,1)")
    yield "agreement", ReportTable("Features that readers' outlines change most", rows, shown=5)
