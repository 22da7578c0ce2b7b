"""Rebuilds a modality's shipped models and their cards."""

import dataclasses
import json
from pathlib import Path

from threadpoolctl import threadpool_limits

from ..case.result_files import plain_json
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..features.pretrained.weights import HOW_TO_INSTALL, installed
from ..scoring.model_file import save_model
from . import dce
from .mammography import build as mammography
from .ultrasound import build as ultrasound

RECIPES = {
    "dce": dce.RECIPE,
    "mammography": mammography.RECIPE,
    "ultrasound": ultrasound.RECIPE,
}


def rebuild(modality: str, data_folder: Path, out: Path, progress: Progress = silent) -> None:
    """Write a modality's files as they lie in `models/`, and MODALITY-cards.json with their figures.

    Parameters
    ----------
    modality
        One of `RECIPES`.
    data_folder
        Holds the folder of the recipe's public set.
    out
        The folder to write to.
    """
    recipe = RECIPES[modality]
    sheet = data_folder / recipe.data_set / "cases.csv"
    if not sheet.is_file():
        raise InputError(f"There is no {sheet}. Give the folder that holds {recipe.data_set}.")
    if recipe.needs_weights and not installed():
        raise InputError(f"The {modality} models need the pretrained weights. {HOW_TO_INSTALL}")
    out.mkdir(parents=True, exist_ok=True)
    cards = {}
    # Sums come out in another order with other thread counts, and a rerun must give the same bytes.
    with threadpool_limits(1):
        for model, card in recipe.build(sheet, out, progress):
            save_model(dataclasses.replace(model, input_check=True), out / f"{model.name}.json")
            cards[model.name] = card
    (out / f"{modality}-cards.json").write_bytes(json.dumps(plain_json(cards), indent=1).encode() + b"\n")
