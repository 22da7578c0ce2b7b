"""Rebuilds a modality's shipped models and their cards."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ..case.result_files import plain_json
from ..core.errors import InputError
from ..core.progress import Progress, part_of, silent
from ..features.pretrained.weights import HOW_TO_INSTALL, installed
from ..learning.assembly import validation_fields
from ..learning.dataset import has_patients
from ..learning.statistics.calibration import calibration_metrics
from ..learning.training import Training
from ..learning.validation.metrics import GROUP_CATEGORIES, headline
from ..modalities import load_modality
from ..scoring.model import Model
from ..scoring.model_file import save_model
from . import dce, mammography
from .recipe import Card, Recipe
from .terms import build_term_model
from .ultrasound import recipe as ultrasound

RECIPES = {"dce": dce.RECIPE, "mammography": mammography.RECIPE, "ultrasound": ultrasound.RECIPE}


def rebuild(modality: str, data_folder: Path, out: Path, progress: Progress = silent) -> None:
    """Write a modality's files as they lie in `models/`, and MODALITY-cards.json with their validation.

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
    if recipe.term_keys and not installed():
        raise InputError(f"The {modality} models need the pretrained weights. {HOW_TO_INSTALL}")
    out.mkdir(parents=True, exist_ok=True)
    names, cards = load_modality(modality).shipped_models, {}
    # Sums come out in another order with other thread counts, and a rerun must give the same bytes.
    with threadpool_limits(1):
        table, of_networks = recipe.measure(sheet, out, part_of(progress, 0, 0.7))
        for done, name in enumerate(names):
            progress(0.7 + 0.3 * done / len(names), f"Fitting {name}")
            judged = {kind: _judged(each, recipe) for kind, each in recipe.train(name, table).items()}
            save_model(replace(judged["shipped"][0], input_check=True), out / f"{name}.json")
            cards[name] = {kind: card for kind, (_, card) in judged.items()} | of_networks
            if keys := recipe.term_keys.get(name):
                cards[name] |= build_term_model(name, keys, table, recipe.lesions_withheld, out)
    (out / f"{modality}-cards.json").write_bytes(json.dumps(plain_json(cards), indent=1).encode() + b"\n")


def _judged(training: Training, recipe: Recipe) -> tuple[Model, Card]:
    """The model with the validation that it quotes, and how it does out of fold in each group."""
    model, data, validation = training.model, training.data, training.validation
    by_view = calibration_metrics(training.out_of_fold["probability"].to_numpy(), data.labels, data.patients)
    card = {key: validation[key] for key in ("scheme", "prevalence")}
    card["per_view"] = (validation["per_row"] or {}) | {"calibration": by_view}
    card["auc_by_arm"] = {arm["name"]: arm["auc"] for arm in validation["arms"]}
    models = {}
    for group, lesions in {"all": np.ones(len(data.first_rows), bool), **recipe.groups(data)}.items():
        if has_patients((part := training.scored.subset(lesions)).data):
            numbers = headline(part, model.prevalence)
            models[group] = own = replace(model, **validation_fields(part, numbers, model.prevalence, False))
            card[group] = numbers | {"bands": own.bands, "sparing": own.sparing_threshold()}
            card[group]["benign_and_malignant_by_buchbinder_category"] = {
                category: np.bincount(part.data.lesion_labels[part.groups[0] == place], minlength=2)
                for place, category in enumerate(GROUP_CATEGORIES)
            }
    return models[recipe.quoted_group], card
