"""Rebuilds the shipped ultrasound networks and models, and the figures on their cards, from BrEaST."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...case.results import LesionResult
from ...core.feature import keys_of
from ...core.progress import Progress, part_of
from ...features.pretrained.weights import is_pretrained
from ...learning.assembly import assemble_model
from ...learning.classifiers.fused import FusedLearner
from ...learning.dataset import Dataset
from ...learning.settings import TrainingSettings
from ...learning.validation.engine import Arm, Engine
from ...learning.validation.metrics import headline
from ...learning.validation.plans import Plan
from ...scoring.model import Model
from ...scoring.terms import LESION, NORMAL, TISSUE
from ...ultrasound.catalogue import LOG_DIAMETER, PRETRAINED, RELATIVE
from ...ultrasound.modality import EMBEDDED_MODEL, FUSED_MODEL, UNSCALED
from ...ultrasound.network import CALIPER_FILE, OUTLINE_FILE
from ..recipe import Card, Recipe
from ..terms import Readings, build_term_model
from .calipers import fit_caliper_network
from .classifier import SvmAndLexicon
from .lesions import SEED, fit_segmenter, measure_out_of_fold, read_subjects
from .networks import save_networks

ORIGIN = "BrEaST (Pawłowska et al. 2024): B-mode pictures from Poland, one lesion per patient."
MODEL_KEYS = {
    FUSED_MODEL: keys_of([*RELATIVE, LOG_DIAMETER, *PRETRAINED]),
    FUSED_MODEL + UNSCALED: keys_of([*RELATIVE, *PRETRAINED]),
    EMBEDDED_MODEL: keys_of([*RELATIVE, LOG_DIAMETER]),
    EMBEDDED_MODEL + UNSCALED: keys_of(RELATIVE),
}
PLAN = Plan(folds=5, repeats=3)
LESIONS_WITHHELD = 0.02
"""Few, since other scanners' lesions are withheld more often."""
QUOTED_VERSION = "box"
"""A score quotes the validation of this version, which is weaker than that of drawn outlines."""
_COLUMNS = {"shape": "shape", "margin": "margin", "echo_pattern": "echogenicity", "posterior": "posterior"}
_TERMS = {"complex cystic/solid": "complex cystic and solid", "no": "none"}

Row = tuple[pd.Series, str, LesionResult]


def _build(sheet: Path, out: Path, progress: Progress) -> Iterator[tuple[Model, Card]]:
    progress(0, "Reading the pictures")
    subjects = list(read_subjects(sheet))
    progress(0.1, "Fitting the networks")
    calipers = fit_caliper_network([subject.scans[0] for subject in subjects], np.random.default_rng(SEED))
    save_networks([calipers], ORIGIN, out / CALIPER_FILE)
    save_networks(fit_segmenter(subjects), ORIGIN, out / OUTLINE_FILE)
    rows, overlaps = measure_out_of_fold(subjects, part_of(progress, 0.2, 0.8))
    progress(0.8, "Fitting the models")
    for model, card in train_models(rows, out):
        yield model, card | {"dice": {box: _summary(values) for box, values in overlaps.items()}}


def train_models(rows: Sequence[Row], out: Path) -> Iterator[tuple[Model, Card]]:
    data, readings = dataset_of([row for row in rows if row[1] != NORMAL]), readings_of(rows)
    for name, keys in MODEL_KEYS.items():
        model, card = _train(name, keys, data)
        if name + UNSCALED in MODEL_KEYS:
            card |= build_term_model(name, MODEL_KEYS[name + UNSCALED], readings, out)
        yield model, card


def dataset_of(rows: Sequence[Row]) -> Dataset:
    # As a lesion of its own, each version is scored alone and not from the mean of them all.
    identities = [
        {
            "patient_id": case.patient_id,
            "lesion": f"{case.case_id} {version}",
            "reader": version,
            "birads": case.birads,
        }
        for case, version, _ in rows
    ]
    features = pd.DataFrame([lesion.features for *_, lesion in rows], dtype=float)
    labels = np.array([case.label == "malignant" for case, *_ in rows], int)
    context = dataclasses.replace(rows[0][2].context, acquisition={})
    return Dataset(pd.DataFrame(identities), features, labels, [context] * len(rows))


def readings_of(rows: Sequence[Row]) -> Readings:
    rows = [row for row in rows if not row[2].unscorable]
    cases, versions = pd.DataFrame([case for case, *_ in rows]), np.array([version for _, version, _ in rows])
    terms = {TISSUE: np.where(versions == NORMAL, NORMAL, LESION)}
    for key, column in _COLUMNS.items():
        # Of a margin, only whether it is circumscribed.
        terms[key] = np.where(versions == NORMAL, "", cases[column].str.partition(" - ")[0].replace(_TERMS))
    features = pd.DataFrame([lesion.features for *_, lesion in rows], dtype=float)
    return Readings(features, pd.factorize(cases["patient_id"])[0], terms, versions, LESIONS_WITHHELD)


def _train(name: str, keys: list[str], data: Dataset) -> tuple[Model, Card]:
    learner: Any = SvmAndLexicon([key for key in keys if not is_pretrained(key)])
    if pretrained := [column for column, key in enumerate(keys) if is_pretrained(key)]:
        learner = FusedLearner(learner, pretrained)
    engine, arm = Engine(PLAN, SEED), Arm(name, name, keys, learner)
    scored = engine.cross_validate(arm, data, with_rules=True)
    fit, rules = engine.fit(arm, data), engine.learn_rules(scored.scores, data)
    settings = TrainingSettings(name=name, origin=ORIGIN, seed=SEED)
    card: Card = {"scheme": PLAN.describe(data)}
    models = {}
    for version in data.rows["reader"].unique():
        part = scored.subset((data.rows["reader"] == version).to_numpy())
        figures = headline(part, part.data.prevalence)
        models[version] = model = assemble_model(fit, rules, part, figures, settings)
        shown = {key: figures[key] for key in ("auc", "auc_ci", "judged_on", "calibration")}
        card[version] = shown | {"bands": model.bands, "sparing": model.sparing_threshold()}
    # What may be imputed, and what counts as out of range, follows from all training rows.
    whole = assemble_model(fit, rules, scored, figures, settings)
    return dataclasses.replace(
        models[QUOTED_VERSION],
        features=whole.features,
        most_missing=whole.most_missing,
        protocol="svm-and-lexicon",
    ), card


def _summary(values: Sequence[float]) -> dict[str, Any]:
    mean, error = np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))
    return {
        "mean": mean,
        "mean_ci": [mean - 1.96 * error, mean + 1.96 * error],
        "median": np.median(values),
        "share_below_0.7": np.mean(np.less(values, 0.7)),
    }


RECIPE = Recipe("breast-lesions-usg", _build, needs_weights=True)
