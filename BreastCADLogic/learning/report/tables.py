"""The rows of the validation report's tables, for the page and for CSV. The page adds titles and notes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...core.formatting import NOT_MEASURED, format_number, format_percent
from ...scoring.odds import at_prevalence
from ..validation.metrics import Metrics
from .figures import STRATEGIES

Rows = list[dict[Any, Any]]
"""Cells by heading: text, plain numbers or `Number`."""

SHOWN_ERRORS = 8
POINT_TITLES = {
    "sensitivity_98": "Aiming at 98% sensitivity",
    "sensitivity_95": "Aiming at 95% sensitivity",
    "sensitivity_90": "Aiming at 90% sensitivity",
    "specificity_90": "Aiming at 90% specificity",
    "youden": "Greatest Youden index",
}
_RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity"}
_COUNTS = {"true_positives": "TP", "false_negatives": "FN", "false_positives": "FP", "true_negatives": "TN"}
_P_VALUES = {"p": "P", "p_holm": "P, Holm", "mcnemar_p_bonferroni": "McNemar P"}
_MEANS = {
    f"{label}_{measure.lower()}": f"{label.capitalize()}, {measure}"
    for label in ("benign", "malignant")
    for measure in ("mean", "SD")
}
_FORMATS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(["auc", "reader_auc", "az", "training_half_auc", "brier"], "{:.3f}".format),
    **dict.fromkeys(["intercept", "slope", "size_correlation", "icc"], "{:z.2f}".format),
    **dict.fromkeys(
        [*_RATES, "ppv", "npv", "seen", "rate", "share_avoided", "share_missed"], "{:.1%}".format
    ),
    **dict.fromkeys(["mean_predicted", "observed", "cut", "lesion_probability"], format_percent),
    **dict.fromkeys(_MEANS, format_number),
    **dict.fromkeys(_P_VALUES, lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    "difference": "{:+.3f}".format,
    "threshold": "{:.0%}".format,
    "upper_probability": lambda limit: f"{100 * limit:.3g}%",
}
"""By field of validation.json. Other fields are text or counts."""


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


def csv_cells(row: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for heading, cell in row.items():
        yield heading, cell.value if isinstance(cell, Number) else cell
        if isinstance(cell, Number):
            for end, value in zip(cell.ends, cell.interval or (None, None), strict=False):
                yield f"{heading}, {end}", value


def _rows(records: Iterable[Metrics], *fields: str, **headings: str) -> Rows:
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


def performance_tables(metrics: Metrics, validation: Metrics) -> dict[str, Rows]:
    """By name, for the cross-validation, the test set or an evaluation. Some may have no rows."""
    counts, curve, refitted = metrics["judged_on"], metrics["decision_curve"], metrics.get("recalibration")
    titles = {arm["name"]: arm["title"] for arm in metrics["arms"]}
    pairs = [
        pair | {side: titles[pair[side]] for side in ("first", "second")} for pair in metrics["comparisons"]
    ]
    differences = {"difference": "AUC difference", **_P_VALUES, "verdict": "First is"}
    in_subgroups = {"mean_predicted": "Mean probability", "auc": "AUC", **_RATES}
    roc = {"1 − specificity": metrics["roc"]["false_positive_rate"]}
    roc |= {arm["title"]: arm["sensitivities"] for arm in metrics["arms"]}
    benefits = {STRATEGIES[name]: values for name, values in curve["net_benefit"].items()}
    return {
        "arms": _arms(metrics["arms"]),
        "comparisons": _rows(pairs, "first", "second", "lesions", **differences),
        "calibration": _calibration(metrics),
        "operating_points": _operating_points(metrics, validation["probability_thresholds"]),
        "categories": _bands(metrics["bands"], counts, validation),
        "recalibrated_categories": _bands(refitted["bands"], counts, refitted) if refitted else [],
        "score_groups": _score_groups(metrics["score_groups"]) if metrics["score_groups"] else [],
        "biopsies": _biopsies(metrics["readers"]) if metrics["readers"] else [],
        "each_reader": _each_reader(metrics["per_row"]["by_reader"]),
        "subgroups": _rows(metrics["subgroups"], "column", "group", "lesions", "cancers", **in_subgroups),
        "characteristics": _characteristics(metrics["characteristics"], counts),
        "roc": pd.DataFrame(roc).to_dict("records"),
        "decision_curve": pd.DataFrame({"Threshold": curve["thresholds"]} | benefits).to_dict("records"),
        "calibration_bins": _rows(
            metrics["calibration"]["bins"], "lesions", "cancers", "predicted", "observed"
        ),
    }


def _arms(arms: Sequence[Metrics]) -> Rows:
    records = []
    for arm in arms:
        title = arm["title"] + " (apparent)" * arm.get("saw_these_lesions", False)
        records.append({"arm": title} | arm | (arm["binormal"] or {"az": None}) | (arm["own_cut"] or {}))
    headings = {"auc": "AUC", "az": "Binormal Az", **_RATES, "training_half_auc": "Training half"}
    return _rows(records, "arm", "lesions", **headings)


def _calibration(metrics: Metrics) -> Rows:
    arms = [metrics["arms"][0] | {"calibration": metrics["calibration"]}, *metrics["arms"][1:]]
    if recalibration := metrics.get("recalibration"):
        arms.append(recalibration | {"title": "Recalibrated, out of fold"})
    records = [arm | arm["calibration"] for arm in arms if "calibration" in arm]
    shares = {"title": "Probabilities of", "mean_predicted": "Mean", "observed": "Malignant"}
    return _rows(records, **shares, intercept="Intercept", slope="Slope", brier="Brier score")


def _operating_points(metrics: Metrics, cuts: Mapping[str, float]) -> Rows:
    points = metrics["operating_points"]
    records = [points[aim] | {"aim": title, "cut": cuts[aim]} for aim, title in POINT_TITLES.items()]
    if metrics["score_groups"]:
        records.append(metrics["score_groups"]["positive_from_4"] | {"aim": "Categories 4 and 5"})
    records += [
        arm["own_cut"] | {"aim": STRATEGIES["readers"]} for arm in metrics["arms"] if arm["name"] == "readers"
    ]
    return _rows(records, aim="Threshold", cut="From", **_COUNTS, **_RATES, ppv="PPV", npv="NPV")


def _bands(bands: Sequence[Metrics], counts: Metrics, model: Metrics) -> Rows:
    own, prevalence = counts["cancers"] / counts["lesions"], model["prevalence"]
    records = [
        {
            **band,
            "seen": band["cancers"] / band["lesions"] if band["lesions"] else None,
            "seen_ci": at_prevalence(band["rate_ci"], prevalence, own).tolist(),
            "supported": "yes" if band["category"] in model["named_categories"] else "no",
        }
        for band in bands
    ]
    headings = {"category": "Band", "upper_probability": "Probability up to"}
    headings |= {"lesions": "Lesions", "cancers": "Cancers", "seen": "Malignant"}
    if abs(own - prevalence) > 0.005:
        headings["rate"] = f"At a prevalence of {format_percent(prevalence)}"
    return _rows(records, **headings, supported="Named in scores")


def _score_groups(tables: Metrics) -> Rows:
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
    return rows


def _biopsies(readers: Metrics) -> Rows:
    return _rows(
        (row | {"by": STRATEGIES[row["by"]]} for row in readers["downgrades"]),
        by="Probability from",
        threshold="No biopsy up to",
        biopsies_avoided="Benign biopsies avoided",
        share_avoided=f"Share of {readers['benign_biopsies']} benign",
        cancers_missed="Cancers missed",
        share_missed=f"Share of {readers['cancers_biopsied']} cancers",
    )


def _each_reader(by_reader: Metrics) -> Rows:
    records = []
    for reader, each in by_reader.items():
        own = {f"reader_{field}": each.get("birads", {}).get(field) for field in ("auc", "auc_ci")}
        records.append({"reader": reader or "(unnamed)"} | each | own)
    return _rows(records, "reader", "rows", auc="Model's AUC", reader_auc="Reader's AUC")


def _characteristics(characteristics: Sequence[Metrics], counts: Metrics) -> Rows:
    lesions, cancers, ends = counts["lesions"], counts["cancers"], ("lower quartile", "upper quartile")
    totals = {"all": lesions, "benign": lesions - cancers, "malignant": cancers}

    def cell(value: Any, total: int) -> Number:
        if isinstance(value, list):
            return Number(value[0], format_number, value[1:], ends)
        return Number(value, lambda count: f"{count} ({count / total:.0%})", None, ends)

    return [
        {"Characteristic": row["column"], "Level": row["level"] or "median (quartiles)"}
        | {f"{name.capitalize()} ({total} lesions)": cell(row[name], total) for name, total in totals.items()}
        for row in characteristics
    ]


def study_tables(validation: Metrics, lesions: pd.DataFrame) -> dict[str, Rows]:
    """The flow of cases, the worst errors among the scores of `lesions`, and a training's features."""
    steps = []
    for flow in validation["flow"]:
        steps.append(("Cases", flow["rows"]))
        steps += [(f"Left out: {reason}", count) for reason, count in flow["left_out"].items()]
        steps += [(name.capitalize(), counts["rows"]) for name, counts in flow["sets"].items()]
    tables: dict[str, Rows] = {"flow": [{"Step": step, "Cases": count} for step, count in steps]}

    lesions = lesions.sort_values("lesion_probability", kind="stable")
    lesions["case"] = [" ".join(dict.fromkeys(names)) for names in lesions[["case_id", "lesion"]].to_numpy()]
    cancers, benign = (lesions[lesions["label"] == label] for label in ("malignant", "benign"))
    read = {"birads": "BI-RADS"} if lesions["birads"].any() else {}
    for name, worst in (("lowest_cancers", cancers), ("highest_benign", benign[::-1])):
        records = worst[:SHOWN_ERRORS].to_dict("records")
        tables[name] = _rows(records, "case", **read, lesion_probability="Probability")
    return tables | _feature_tables(validation) if "feature_statistics" in validation else tables


def _feature_tables(validation: Metrics) -> dict[str, Rows]:
    def by_arm(field: str, heading: str) -> Rows:
        return [
            {"Arm": arm["title"], "Feature": key, heading: value}
            for arm in validation["arms"]
            for key, value in arm.get(field, {}).items()
        ]

    size = {"size_correlation": "r with size"} if validation["size_feature"] else {}
    keys, matrix = validation["correlations"].values()
    iccs = validation["agreement"]["icc"] if validation["agreement"] else {}
    return {
        "features": _rows(
            validation["feature_statistics"], "feature", **_MEANS, auc="AUC", **_P_VALUES, **size
        ),
        "correlations": pd.DataFrame(matrix, keys, keys).reset_index(names="").to_dict("records"),
        "importances": by_arm("importances", "Importance"),
        "selections": by_arm("selection_counts", "Folds"),
        "agreement": _rows(({"feature": key, "icc": iccs[key]} for key in iccs), "feature", icc="ICC(2,1)"),
    }
