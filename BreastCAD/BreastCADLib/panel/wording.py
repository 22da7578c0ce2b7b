"""The panel's rich text. Everything that comes from a user or a file is escaped here."""

import math
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from BreastCADLogic.case.finding import LOCATION, main_measurements, omissions, size_text
from BreastCADLogic.case.results import LesionResult
from BreastCADLogic.comparison import Comparison
from BreastCADLogic.core.formatting import format_number, format_percent, listed
from BreastCADLogic.core.scores import Score
from BreastCADLogic.features.pretrained.weights import is_pretrained
from BreastCADLogic.modalities import catalogue_of, describe
from BreastCADLogic.worker.handover import grid_from_json

from ..scene.state import Case
from .controls import NOTICE_STYLE

DRIVERS_SHOWN = 3


def examText(case: Case) -> str:
    if case.problem:
        return notices([case.problem])
    if not (description := case.description):
        return ""
    grids = [grid_from_json(stored) for stored in description["grids"]]
    if case.isSeries:
        sizes = " × ".join(map(str, reversed(grids[0].shape)))
        spacings = " × ".join(map(format_number, grids[0].spacing_mm[::-1]))
        summary = f"{description['frame_count']} frames of {sizes} voxels, {spacings} mm."
    else:
        summary = "; ".join(f"{grid.shape[2]} × {grid.shape[1]} pixels" for grid in grids)
        summary += "." if all(grid.calibrated for grid in grids) else ", of unknown size."
    marking = "<b>Synthetic phantom.</b> " if description["synthetic"] else ""
    summary = marking + escape(" ".join([summary, *description["notes"]]))
    return paragraph(summary) + notices(description["warnings"])


def rowText(lesion: LesionResult | None) -> str:
    """What the list of lesions says of one that has been measured."""
    if lesion is None:
        return ""
    scores = [format_percent(each.probability) + " (synthetic)" * each.synthetic for each in lesion.scores]
    return ", ".join(filter(None, [*scores[:1], _sizeAndPlace(lesion)]))


def scoreText(lesion: LesionResult | None, document: dict[str, Any], warningCount: int) -> str:
    """The answer, in a few lines."""
    if lesion is None:
        isFruitless = document.get("searched") and not document["lesions"]
        return paragraph("No candidate was found. That does not make the exam normal.") if isFruitless else ""
    what = _sizeAndPlace(lesion)
    marks = ["synthetic exam"] * lesion.context.synthetic + ["not confirmed"] * lesion.candidate
    heading = f"<b>{escape(lesion.name)}</b>" + "".join(f" ({mark})" for mark in marks)
    text = paragraph(heading + escape(f": {what}." if what else ""))
    text += "".join(map(_score, lesion.scores))
    if not lesion.scores:
        reasons = next(iter(lesion.scores_withheld.values()), "")
        meaning = f"which does not mean benign. {reasons}" if reasons else "since no model was chosen."
        text += paragraph(f"<big><b>No score</b></big>, {escape(meaning)}")
    pointer = f"Read the {'warnings' if warningCount > 1 else 'warning'} below."
    return text + notices([pointer] if warningCount else [])


def warningsOf(lesion: LesionResult | None, document: dict[str, Any]) -> list[str]:
    """The lesion's own and the exam's, but for the reasons that `scoreText` gives."""
    prefixes = tuple(f"{each['name']}: " for each in document.get("lesions", ()))
    warnings = [each for each in document.get("warnings", ()) if not each.startswith(prefixes)]
    if lesion:
        told = [] if lesion.scores else lesion.scores_withheld.values()
        warnings[:0] = [each for each in lesion.warnings if not any(reason in each for reason in told)]
    return warnings


def rulesText(lesion: LesionResult) -> str:
    """The fitted values with what they assume, and the rules. One that lacks findings asks for them."""
    fitted = {each.title for each in catalogue_of(lesion.context.modality).values() if each.interval}
    values = [f"{title} {text}" for title, text in main_measurements(lesion).items() if title in fitted]
    values += [f"{title} {text}" for title, text in lesion.facts.items() if values and "assumed" in text]
    text = sentences(["; ".join(values) + "."] if values else [])
    for rule in lesion.assessments:
        title, value, explanation = map(escape, (rule.title, rule.value, rule.explanation))
        text += paragraph(
            f"{title}: <b>{value}</b>. {explanation}" if rule.complete else f"<i>{title}: {explanation}</i>"
        )
    return text


def detailsText(lesion: LesionResult, document: dict[str, Any]) -> str:
    """The model's credentials, what has no place in a table of numbers, and why anything is missing."""
    texts = [text for score in lesion.scores for text in _credentials(score)]
    texts += dict.fromkeys(each.evidence for each in lesion.descriptors)
    texts += [f"{title}: {text}" for title, text in (document["facts"] | lesion.facts).items()]
    omitted = {
        key: why for key, why in (document["omitted"] | lesion.omitted).items() if not is_pretrained(key)
    }
    for reason, titles in omissions(lesion.context.modality, omitted).items():
        texts.append(f"Omitted: {listed(titles)}. {reason}")
    return sentences([*texts, *document["notes"]])


def cohortText(cohort: dict[str, Any], training: dict[str, Any]) -> str:
    text = ""
    if training:
        low, high = training["auc_ci"]
        text += paragraph(f"<big><b>AUC {training['auc']:.2f}</b></big> (95% CI {low:.2f} to {high:.2f})")
        counts = "{lesions} lesions ({cancers} malignant) of {patients} patients".format(**training["cohort"])
        origin = f"Model {training['model']}: {counts}, by {training['scheme']}."
        text += sentences([origin, *training.get("summary", [])[1:]])
        # Each feature key can fill a line of the panel.
        columns = r"(: \S+, \S+)(, \S*\w){2,}( and [\d,]+ more)?(?=\.( |$))"
        text += notices(
            re.sub(columns, r"\1 and more (see the report)", each) for each in training["warnings"]
        )
    if cohort:
        table, measured = Path(*Path(cohort["features"]).parts[-2:]), cohort["measured"] + cohort["reused"]
        counts = f"Cases measured: {measured}. Failed: {len(cohort['failures'])}."
        text += sentences([f"{counts} The features are in {table}, beside the sheet."])
        text += notices(cohort["notes"])
    return text


def comparisonText(comparison: Comparison) -> str:
    text = notices(["These exams are simulated."] * comparison.synthetic)
    for lesion in comparison.rows:
        rows = [["", "Earlier", "Later", "Change"], *(change.cells() for change in lesion.changes)]
        cells = "".join(
            f"<tr><td>{escape(title)}</td><td align=right>{earlier}</td><td align=right>{later}</td>"
            f"<td align=right><b>{change}</b></td></tr>"
            for title, earlier, later, change in rows
        )
        text += paragraph(f"<b>{escape(lesion.title)}</b>")
        text += f"<table width=100% cellspacing=3>{cells}</table>"
        text += notices(dict.fromkeys([lesion.remark, *(each.withheld for each in lesion.changes)]))
    return text + sentences([" ".join(comparison.notes)]) + notices(comparison.warnings)


def modelTitle(source: str) -> str:
    return "/".join(Path(source).parts[-2:])


def _score(score: Score) -> str:
    meaning = "synthetic score" if score.synthetic else "probability of malignancy"
    opening = re.split(r"(?<=\.) ", score.category_note)[0]
    band = f"In the range of BI-RADS {score.category}." if score.category else opening
    meaning += f", at a prevalence of {format_percent(score.prevalence)}. {'' if score.synthetic else band}"
    percent = escape(format_percent(score.probability))
    text = paragraph(f"<span style='font-size: x-large'><b>{percent}</b></span> {escape(meaning)}")
    if score.synthetic:
        text += notices(["The model was trained on phantoms. This number says nothing about a patient."])
    if pulls := score.findings or [(_title(each.key), each.log_odds) for each in score.drivers]:
        factors = "; ".join(f"{title} {_factor(logOdds)}" for title, logOdds in pulls[:DRIVERS_SHOWN])
        text += sentences([f"Effect on the odds: {factors}."])
    return text


def _sizeAndPlace(lesion: LesionResult) -> str:
    return ", ".join(filter(None, [size_text(lesion), lesion.facts.get(LOCATION)]))


def _title(key: str) -> str:
    return feature.title if (feature := describe(key)) else key


def _factor(logOdds: float) -> str:
    return f"{'×' if logOdds >= 0 else '÷'}\N{NO-BREAK SPACE}{format_number(math.exp(abs(logOdds)), 2)}"


def _credentials(score: Score) -> list[str]:
    auc = f", out-of-fold AUC {score.auc:.2f}" if score.auc else ""
    texts = [f"Model {score.model}{auc}. {score.origin}", score.category_note]
    if score.benign_below is not None:
        benign, malignant = format_percent(score.benign_below), format_percent(score.malignant_below)
        among = f"Among the model's {'phantoms' if score.synthetic else 'proven cases'}"
        texts.append(f"{among}, {benign} of benign and {malignant} of malignant ones scored lower.")
    return texts


def paragraph(markup: str, style: str = "") -> str:
    return f"<p style='margin: 2px 0; {style}'>{markup}</p>"


def notices(messages: Iterable[str]) -> str:
    return "".join(paragraph(escape(message), NOTICE_STYLE) for message in messages if message)


def sentences(texts: Iterable[str]) -> str:
    return "".join(paragraph(escape(text)) for text in texts if text)
