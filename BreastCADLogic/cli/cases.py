"""The commands that work on exams: `analyze`, `cohort`, `compare` and `demo`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..case.settings import Settings
from ..comparison.settings import ComparisonSettings
from ..core.errors import InputError
from ..core.numbers import parse_numbers
from ..core.options import options_of
from ..modalities import load_modality, modality_names
from . import options
from .options import EXISTING_PATH, ModalityGroup, progress_bar, with_settings
from .summaries import print_case, print_cohort, print_comparison

if TYPE_CHECKING:
    from ..case.marks import Mark

_MARK_HELP = {
    "mask": ("FILE", "A label map, segmentation, RT structure set, or file of markups or ROIs."),
    "seed": ("L,P,S", "A point inside the lesion, in patient coordinates (mm)."),
    "box": ("X0,Y0,X1,Y1", "A loose box round the lesion, in pixels."),
    "ellipse": ("X,Y,RX,RY", "An ellipse that encloses the lesion, in pixels; one per image."),
}


def _analyze(name: str) -> click.Command:
    from ..case.request import CaseRequest
    from ..jobs import run_case

    modality = load_modality(name)
    summary = f"{modality.title}: maps, features and a score for each lesion marked."
    if modality.detect:
        summary += " With no mark, it finds candidates and lists them, most suspicious first."

    @with_settings(modality.settings)
    @click.command(name, help=summary)
    @click.argument("inputs", nargs=-1, required=True, type=EXISTING_PATH, metavar="INPUT...")
    @options.out_folder
    @options.model
    @options.prevalence
    @click.option(
        "--covariate",
        multiple=True,
        metavar="NAME=VALUE",
        help="A clinical value that the model was trained with, such as age=57.",
    )
    @click.option(
        "--for",
        nargs=2,
        multiple=True,
        metavar="LESION OPTION=VALUE",
        help="A finding for one of several lesions.",
    )
    @click.option("--segment", default="", metavar="NAME", help="Take only this segment or label of a mask.")
    @click.option("--dicom", is_flag=True, help="Also export a DICOM SEG and a structured report.")
    @click.option("--report/--no-report", default=True, help="Write report.html (the default).")
    @click.option("--survey/--no-survey", default=True, help="Make the whole-exam maps (the default).")
    def command(inputs: Sequence[Path], out: Path, settings: dict[str, Any], **given: Any) -> None:
        marks = [_mark(kind, text, given["segment"]) for kind in modality.marks for text in given[kind]]
        findings, covariates = _by_lesion(given["for"], modality.settings), _covariates(given["covariate"])
        request = CaseRequest(
            name, inputs, marks, settings, findings, given["model"], covariates, given["prevalence"]
        )
        outputs = {choice: given[choice] for choice in ("report", "dicom", "survey")}
        with progress_bar() as progress:
            result = run_case(request, out, progress=progress, **outputs)
        print_case(result, out)

    command.params[1:1] = [
        click.Option([f"--{kind}"], multiple=True, metavar=_MARK_HELP[kind][0], help=_MARK_HELP[kind][1])
        for kind in modality.marks
    ]
    return command


def _mark(kind: str, text: str, segment: str) -> "Mark":
    from ..case.marks import MARK_TYPES, MaskFile

    if kind == "mask":
        return MaskFile(Path(text), name=segment)
    numbers = parse_numbers(text, f"Each value of --{kind}")
    if len(numbers) != len(MARK_TYPES[kind].columns):
        raise InputError(f"--{kind} takes {_MARK_HELP[kind][0]}, not {text!r}.")
    return MARK_TYPES[kind](*numbers)


def _covariates(texts: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, _, value in (text.partition("=") for text in texts):
        if not value or values.setdefault(name.strip().casefold(), value) != value:
            raise InputError(f"Give --covariate {name} one value, as in --covariate age=57.")
    return values


def _by_lesion(findings: Sequence[tuple[str, str]], settings: type[Settings]) -> dict[str, dict[str, str]]:
    declared = options_of(settings).values()
    names = {each.alias.replace("_", "-"): each.name for each in declared if each.role == "lesion"}
    by_lesion: dict[str, dict[str, str]] = {}
    for lesion, finding in findings:
        option, _, value = finding.lstrip("-").partition("=")
        if option not in names or not value:
            known = ", ".join(names) or "none"
            raise InputError(f"--for takes OPTION=VALUE, not {finding!r}. Options: {known}.")
        by_lesion.setdefault(lesion, {})[names[option]] = value
    return by_lesion


def _cohort(name: str) -> click.Command:
    from ..cohort.run import run_cohort

    modality = load_modality(name)
    summary = f"{modality.title}: measure every case of a sheet. A row's own columns override the settings."

    @with_settings(modality.settings)
    @click.command(name, help=summary)
    @click.argument("sheet", type=EXISTING_PATH, metavar="CASES.csv")
    @options.out_folder
    @options.model
    @options.prevalence
    @options.positive_label
    @click.option("--keep", multiple=True, metavar="COLUMN", help="Pass it on, as a covariate or subgroup.")
    @click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes; by default one a core.")
    @click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster that sees the same files.")
    def command(sheet: Path, out: Path, **given: Any) -> None:
        with progress_bar(always=True) as progress:
            done = run_cohort(
                name, sheet, out, progress=progress, announce=lambda text: click.echo(text, err=True), **given
            )
        print_cohort(done)

    return command


analyze = ModalityGroup("analyze", _analyze, "Analyse the lesions of one exam.")
cohort = ModalityGroup("cohort", _cohort, "Turn a sheet of cases into a feature table.")


@with_settings(ComparisonSettings)
@click.command()
@click.argument("earlier", type=EXISTING_PATH, metavar="EARLIER_DIR")
@click.argument("later", type=EXISTING_PATH, metavar="LATER_DIR")
@options.out_folder
def compare(earlier: Path, later: Path, out: Path, settings: dict[str, Any]) -> None:
    """Match the lesions in two visits' results, and report how they have changed."""
    from ..comparison import run

    with progress_bar() as progress:
        comparison = run.compare(earlier, later, out, ComparisonSettings(**settings), progress)
    print_comparison(comparison, out / run.REPORT_FILE)


@click.command()
@click.option("--out", type=options.ANY_PATH, default="breastcad-demo", show_default=True, metavar="DIR")
@options.modalities
def demo(out: Path, modalities: Sequence[str]) -> None:
    """Simulate a cohort, train on it and analyse a new case."""
    from .demo import run_demo

    click.echo("These exams are phantoms: no number below says anything about patients.")
    for name in modalities or modality_names():
        with progress_bar() as progress:
            result = run_demo(name, out / name, progress)
        click.secho(f"\n== {name} ==", bold=True)
        if any(score.synthetic for score in result.lesions[0].scores):
            click.echo(f"Model trained on phantoms, with its validation report: {out / name / 'model'}")
        print_case(result, out / name / "result")
    click.echo("\nOpen a report.html in a browser, or a result's files in 3D Slicer.")
