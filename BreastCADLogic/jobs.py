"""A case from its files to a results folder: what `breastcad analyze` does."""

from pathlib import Path

from .case.analysis import analyze_exam, read_for_analysis, settings_of
from .case.exam import Exam
from .case.marks import MaskFile
from .case.request import CaseRequest
from .case.result_files import FEATURES_FILE, RESULTS_FILE, write_results
from .case.results import CaseResult
from .case.visit import write_visit
from .core.progress import Progress, part_of, silent
from .files.output import results_folder

REPORT_FILE = "report.html"


def run_case(
    request: CaseRequest,
    out: Path,
    *,
    report: bool = True,
    dicom: bool = False,
    survey: bool = True,
    exam: Exam | None = None,
    progress: Progress = silent,
) -> CaseResult:
    """Analyse a case and write its results, as `breastcad analyze` does.

    Parameters
    ----------
    out
        The results folder. Earlier results in it are replaced, all or nothing.
    report
        Whether to write report.html.
    dicom
        Whether to write a DICOM segmentation and structured report into dicom/.
    survey
        False leaves out the whole-exam maps.
    exam
        The request's exam, if it is already read.
    progress
        As for `analyze`.
    """
    inputs = measured_files(request) + ([Path(request.model)] if request.model else [])
    with results_folder(out, job="analyze", inputs=inputs, expected=[RESULTS_FILE, FEATURES_FILE]) as staging:
        exam = exam or read_for_analysis(request, progress)
        result = analyze_exam(exam, request, part_of(progress, 0.2, 0.7), survey=survey)
        progress(0.7, "Writing the results")
        write_results(result, staging)
        write_visit(result, exam, staging)
        if dicom:
            from .export.dicom import export_dicom

            progress(0.8, "Exporting DICOM")
            (staging / "dicom").mkdir()
            export_dicom(result, exam, staging / "dicom")
        if report:
            from .report.case import write_case_report

            progress(0.85, "Writing the report")
            write_case_report(result, exam, staging / REPORT_FILE)
    return result


def measured_files(request: CaseRequest) -> list[Path]:
    """The files and folders that a case's features depend on."""
    masks = [mark.path for mark in request.marks if isinstance(mark, MaskFile)]
    return [Path(path) for path in (*request.inputs, *masks, *settings_of(request).paths())]
