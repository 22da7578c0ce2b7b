"""Two results folders to a folder of changes: what `breastcad compare` does."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .. import __version__
from ..case.result_files import RESULTS_FILE, plain_json
from ..case.visit import Visit, read_visit
from ..core.errors import InputError
from ..core.feature import Feature
from ..core.progress import Progress, silent
from ..files.output import results_folder
from ..files.tables.csv_writing import write_csv
from ..modalities import load_modality
from .changes import Change, Comparison, LesionChange
from .checks import check_one_method, check_one_patient, visit_warnings
from .pairing import Pair, pair_lesions
from .report import write_comparison_report
from .settings import ComparisonSettings

FORMAT_VERSION = 1
COMPARISON_FILE, CHANGES_FILE, REPORT_FILE = "comparison.json", "changes.csv", "report.html"
COLUMNS = ["lesion", "feature", "unit", "earlier", "later", "change_percent", "remark"]


def compare(
    earlier: Path | str,
    later: Path | str,
    out: Path | str,
    settings: ComparisonSettings | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Match the lesions of two visits of one patient, and report how their sizes have changed.

    Parameters
    ----------
    earlier, later : Path or str
        Folders that `breastcad analyze` wrote.
    out : Path or str
        The folder for `comparison.json`, `changes.csv` and `report.html`.
    settings : ComparisonSettings, optional
    progress : callable, optional
        Told the share done and the step.

    Returns
    -------
    Comparison
        Each lesion's sizes at both visits, in the catalogue's units, and the change in percent.

    Raises
    ------
    InputError
        For different modalities, for settings that change the measurements, and unless the patient IDs, the
        anatomy or `settings.same_patient` show that both visits are one patient's.
    """
    folders, settings = [Path(earlier), Path(later)], settings or ComparisonSettings()
    inputs = [folder / RESULTS_FILE for folder in folders]
    expected = [COMPARISON_FILE, CHANGES_FILE, REPORT_FILE]
    with results_folder(Path(out), job="compare", inputs=inputs, expected=expected) as staging:
        progress(0, "Reading the visits")
        first, second = map(read_visit, folders)
        if inputs[0].samefile(inputs[1]):
            raise InputError("Both visits are the same folder. Give the results of two exams.")
        progress(0.3, "Matching the lesions")
        comparison, shift_lps_mm = _compare(first, second, settings)
        progress(0.7, "Writing the report")
        document = {"format_version": FORMAT_VERSION, "breastcad": __version__, **plain_json(comparison)}
        (staging / COMPARISON_FILE).write_text(json.dumps(document, indent=1, ensure_ascii=False), "utf-8")
        rows = [
            (row.title, one.key, one.unit, one.earlier, one.later, one.percent, one.withheld or row.remark)
            for row in comparison.rows
            for one in row.changes
        ]
        write_csv(staging / CHANGES_FILE, COLUMNS, rows)
        write_comparison_report(comparison, first, second, shift_lps_mm, staging / REPORT_FILE)
    return comparison


def _compare(
    earlier: Visit, later: Visit, settings: ComparisonSettings
) -> tuple[Comparison, np.ndarray | None]:
    """Also returns the patient's shift between the exams in mm, where lesions were matched by place."""
    modality, other = (load_modality(visit.document["modality"]) for visit in (earlier, later))
    if modality is not other:
        raise InputError(
            f"The earlier visit is {modality.title} and the later one {other.title}. Compare like with like."
        )
    if not (earlier.lesions or later.lesions):
        raise InputError("Neither visit has a lesion. Mark one, and analyse that visit again.")
    patient = check_one_patient(earlier, later, is_confirmed=settings.same_patient)
    features = [each for each in modality.features if each.headline and each.group == "size"]
    keys = [each.key for each in features]
    withheld = check_one_method(modality, (earlier, later), keys)
    for lesion in (*earlier.lesions.values(), *later.lesions.values()):
        if all(lesion.features.get(key) is None for key in keys):
            reason = lesion.omitted.get(keys[0], "")
            raise InputError(f"{lesion.name} has no size in millimetres to compare. {reason}")

    def row(pair: Pair, title: str = "", remark: str = "") -> LesionChange:
        first, second = ([lesion.name for lesion in parts] for parts in pair)
        title = title or " → ".join(dict.fromkeys(" + ".join(names) for names in (first, second) if names))
        changes = [_change(each, pair, withheld.get(each.key, "")) for each in features]
        return LesionChange(title, first, second, changes, remark or _remark(pair))

    is_volume = modality.frame_axis is not None
    pairs, pairing, shift_lps_mm = pair_lesions(earlier, later, settings.pairs, by_place=is_volume)
    total = None
    if len(whole := [pair for pair in pairs if all(pair)]) > 1:
        first, second = ([lesion for pair in whole for lesion in pair[visit]] for visit in (0, 1))
        remark = "Sums over the lesions that were outlined at both visits."
        total = row((first, second), "All paired lesions", remark)
    lesions, warnings = [row(pair) for pair in pairs], visit_warnings(earlier, later)
    synthetic = earlier.document["synthetic"]
    return Comparison(modality.name, synthetic, lesions, total, [patient, pairing], warnings), shift_lps_mm


def _change(feature: Feature, pair: Pair, withheld: str) -> Change:
    before, after = (_summed([lesion.features.get(feature.key) for lesion in parts]) for parts in pair)
    percent, reason = None, ""
    if before is not None and after is not None:
        reason = withheld or ("" if before else "It was 0 at the earlier visit.")
        percent = None if reason else 100 * (after / before - 1)
    elif all(pair):
        reasons = (lesion.omitted.get(feature.key) for parts in pair for lesion in parts)
        reason = next(filter(None, reasons), "It was not measured at both visits.")
    return Change(feature.key, feature.title, feature.unit, before, after, percent, reason)


def _summed(values: Sequence[float | None]) -> float | None:
    return sum(filter(None, values)) if values and None not in values else None


def _remark(pair: Pair) -> str:
    first, second = pair
    is_unconfirmed = any(lesion.candidate for lesion in first + second)
    sentences = {
        "Not outlined at the later visit. That does not show it to be gone.": not second,
        "Not outlined at the earlier visit. It may be new.": not first,
        "It has several parts, whose sizes are summed.": len(first) > 1 or len(second) > 1,
        "The computer found it, and no reader has confirmed it.": is_unconfirmed,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
