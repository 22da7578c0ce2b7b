"""The commands that make, apply and install models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..learning.settings import EvaluationSettings, TrainingSettings
from . import options
from .options import ANY_PATH, EXISTING_PATH, MODEL_HELP, progress_bar, with_settings
from .summaries import print_scores, print_validation

_tables = click.argument("tables", nargs=-1, required=True, type=EXISTING_PATH, metavar="FEATURES.csv...")


@with_settings(TrainingSettings)
@click.command()
@_tables
@options.out_folder
def train(tables: Sequence[Path], out: Path, settings: dict[str, Any]) -> None:
    """Train a model and validate it by patient.

    Tables of one modality are stacked; those of different modalities are joined by lesion.
    """
    from ..learning import training

    with progress_bar() as progress:
        trained = training.train(tables, out, TrainingSettings(**settings), progress)
    print_validation(trained.validation, out)


@with_settings(EvaluationSettings)
@click.command()
@_tables
@click.option("--model", required=True, multiple=True, metavar="FILE", help=f"{MODEL_HELP} Give one or more.")
@options.out_folder
def evaluate(tables: Sequence[Path], model: Sequence[str], out: Path, settings: dict[str, Any]) -> None:
    """Judge finished models on labelled lesions, against each other, the readers and size."""
    from ..learning import evaluation

    # In "--model a.json b.json", click takes the second for a table.
    further = [path for path in tables if path.is_dir() or path.suffix.lower() == ".json"]
    tables = [path for path in tables if path not in further]
    with progress_bar() as progress:
        done = evaluation.evaluate(tables, [*model, *further], out, EvaluationSettings(**settings), progress)
    print_validation(done.validation, out)


@click.command()
@_tables
@click.option("--model", required=True, metavar="FILE", help=MODEL_HELP)
@click.option("--out", type=ANY_PATH, required=True, metavar="SCORES.csv", help="The table to write.")
@options.positive_label
@options.prevalence
def score(tables: Sequence[Path], model: str, out: Path, **given: Any) -> None:
    """Score every row of a feature table."""
    from ..learning.table_scoring import score_table

    print_scores(score_table(tables, model, out, **given), out)


@click.command()
@click.option("--from", "source", type=EXISTING_PATH, metavar="DIR", help="A folder with model.safetensors.")
def download(source: Path | None) -> None:
    """Install pretrained weights for better ultrasound and mammography scores.

    Fetches facebook/dinov2-small (88 MB, Apache 2.0 licence) from huggingface.co, and checks its checksum.
    Nothing about your cases is sent. BREASTCAD_WEIGHTS names another folder to keep it in.
    """
    from ..features.pretrained import weights

    click.echo(f"The pretrained weights are installed: {weights.download(source)}")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.out_folder
@options.modalities
def retrain(data: Path, out: Path, modalities: Sequence[str]) -> None:
    """Rebuild the shipped models from the public sets in DATA."""
    from ..files.output import results_folder
    from ..shipped.rebuild import RECIPES, rebuild

    for name in filter(RECIPES.__contains__, modalities or RECIPES):
        with results_folder(out, job=f"retrain {name}") as staging, progress_bar(always=True) as progress:
            rebuild(name, data, staging, progress)
        click.echo(f"Models for {name}: {out}")
