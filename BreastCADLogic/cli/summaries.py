"""What the commands print when they finish."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..case.finding import finding_text, headline_facts, main_measurements, omissions
from ..core.formatting import listed
from .options import with_flags

if TYPE_CHECKING:
    import pandas as pd

    from ..case.results import CaseResult
    from ..cohort.run import CohortSummary
    from ..comparison.changes import Comparison

FAILURES_SHOWN = 20
FEATURES_SHOWN = 30


def print_case(result: "CaseResult", out: Path) -> None:
    for note in result.notes:
        _say(note)
    for lesion in result.lesions:
        _say(lesion.name, bold=True)
        _say(f"  {finding_text(lesion)}")
        for title, measurement in main_measurements(lesion).items():
            _say(f"  {title}: {measurement}")
        for reason, titles in omissions(result.modality, lesion.omitted, main=True).items():
            _say(f"  Not measured: {listed(titles, 3)}. {reason}")
        for prompt in lesion.assessments:
            if not prompt.complete:
                _say(f"  {prompt.title}: {prompt.value}. {prompt.explanation}")
        for score in lesion.scores:
            _say(f"  Model: {score.model}")
    for title, fact in headline_facts(result.modality, result.facts).items():
        _say(f"{title}: {fact}")
    for warning in result.warnings:
        _say(f"Warning: {warning}")
    _say(f"Results: {out}")


def print_comparison(comparison: "Comparison", report: Path) -> None:
    _say(" ".join(comparison.notes))
    for lesion in comparison.rows:
        _say(lesion.title, bold=True)
        for sentence in filter(None, [*(change.sentence() for change in lesion.changes), lesion.remark]):
            _say(f"  {sentence}")
    for warning in comparison.warnings:
        _say(f"Warning: {warning}")
    _say(f"Report: {report}")


def print_cohort(summary: "CohortSummary") -> None:
    for case_id, reason in summary.failures[:FAILURES_SHOWN]:
        _say(f"Failed, {case_id}: {reason}")
    failed = f"{len(summary.failures):,} failed" + " (all are in failures.csv)" * bool(summary.failures)
    _say(f"{summary.measured:,} cases measured, {summary.reused:,} unchanged, {failed}.")
    if warned := list(dict.fromkeys(case_id for case_id, _, _ in summary.warnings)):
        _say(f"Cases with warnings, which are in warnings.csv: {listed(warned)}.")
    _say(f"Features: {summary.features}")


def print_validation(validation: dict[str, Any], out: Path) -> None:
    from ..learning.validation.methods import summary

    if features := validation.get("features"):
        _say(f"{len(features):,} features: {listed(features, FEATURES_SHOWN)}")
    for warning in validation["warnings"]:
        _say(f"Warning: {warning}")
    for headline, sentences in summary(validation).items():
        _say(headline, bold=True)
        for sentence in sentences:
            _say(sentence)
    _say(f"{'Model and report' if features or validation['recalibration'] else 'Report'}: {out}")


def print_scores(scores: "pd.DataFrame", out: Path) -> None:
    withheld = scores["withheld"][scores["withheld"] != ""]
    for reason, count in withheld.value_counts().head(FAILURES_SHOWN).items():
        _say(f"No score for {count:,} rows: {reason}")
    if (scores["meta.model_data"] == "synthetic").any():
        _say("These scores are synthetic: the model was trained on phantoms.")
    _say(f"{len(scores) - len(withheld):,} rows scored: {out}")
    if {"benign", "malignant"} <= set(scores["label"]):
        _say("These lesions have labels: `breastcad evaluate` gives the model's AUC and calibration on them.")


def _say(line: str, *, bold: bool = False) -> None:
    """Print users' text as text: no control character in a name reaches the terminal."""
    click.secho(
        "".join(letter if letter.isprintable() else " " for letter in with_flags(line)), bold=bold or None
    )
