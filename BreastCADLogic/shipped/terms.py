"""Fits and validates a modality's term models: its BI-RADS descriptors, and the check for normal tissue."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from ..case.result_files import plain_json
from ..features.pretrained.weights import is_pretrained
from ..learning.classifiers.fused import ridge_regression
from ..learning.dataset import Dataset
from ..learning.statistics.calibration import fit_calibration
from ..scoring.odds import logit
from ..scoring.terms import LESION, NORMAL, TERMS_FOLDER, TISSUE, Question, TermModel
from .recipe import TERM, Card

FOLDS = 5
USABLE_KAPPA = 0.4
"""Moderate agreement, after Landis and Koch."""
PRIOR_SHARE = 0.6
"""How much of a term's rarity counts against it. With all of it, rare terms are never suggested."""


def build_term_model(name: str, keys: list[str], table: Dataset, withheld: float, out: Path) -> Card:
    """Write the model, and return how it does out of fold. `withheld` is a share of the real lesions."""
    values = table.features[keys].to_numpy()
    terms = table.rows.filter(like=TERM).rename(columns=lambda heading: heading.removeprefix(TERM))
    terms.insert(0, TISSUE, np.where(np.isnan(table.labels), NORMAL, LESION))
    fold_of = np.random.default_rng(0).permutation(table.patients.max() + 1)[table.patients] % FOLDS
    answers = terms.copy()
    for unseen in fold_of == np.arange(FOLDS)[:, None]:
        model = _fit(keys, values[~unseen], terms[~unseen], table.patients[~unseen], withheld)
        for key, question in model.questions.items():
            chosen = question.scores(model.inputs(values[unseen])).argmax(axis=1)
            answers.loc[unseen, key] = np.take(question.terms, chosen)
        answers.loc[unseen & model.unfamiliar(values), TISSUE] = NORMAL
    model = _fit(keys, values, terms, table.patients, withheld)
    by_version = (answers.pop(TISSUE) == NORMAL).groupby(table.rows["version"])
    card: Card = {"withheld": {version: [int(each.sum()), len(each)] for version, each in by_version}}
    for key, known in (terms[answers.columns] != "").items():
        read, given, question = terms[key][known], answers[key][known], model.questions[str(key)]
        kappas = {term: cohen_kappa_score(read == term, given == term) for term in question.terms}
        question.kappas.update({term: round(k, 2) for term, k in kappas.items() if k >= USABLE_KAPPA})
        card[str(key)] = {"kappa": cohen_kappa_score(read, given), "by_term": kappas}
    path = out / TERMS_FOLDER / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(json.dumps(plain_json(model), separators=(",", ":")).encode() + b"\n")
    return card


def _fit(
    keys: list[str], values: np.ndarray, terms: pd.DataFrame, patients: np.ndarray, withheld: float
) -> TermModel:
    lesions, own_count = values[terms[TISSUE] == LESION], sum(not is_pretrained(key) for key in keys)
    scales = np.maximum(np.nanstd(lesions, axis=0), 1e-6).round(7)
    model = TermModel(keys, own_count, np.nanmedian(lesions, axis=0).round(6), scales, {})
    inputs = model.inputs(values).astype(np.float32)
    for key, read in zip(terms.columns, terms.to_numpy(str).T, strict=True):
        # Our own inputs and the pretrained ones are fitted apart, and their scores added.
        parts = [part for part in np.hsplit(inputs[read != ""], [2 * own_count]) if part.size]
        numbered = np.unique(patients[read != ""], return_inverse=True)[1]
        unseen = numbered % 3 == np.arange(3)[:, None]
        if key == TISSUE:
            model.questions[key] = _fit_tissue(parts, read == NORMAL, unseen, withheld)
        else:
            model.questions[key] = _fit_descriptor(parts, read[read != ""], numbered, unseen)
    return model


def _fit_tissue(parts: list[np.ndarray], normal: np.ndarray, unseen: np.ndarray, withheld: float) -> Question:
    """Logistic regression, with its cut where it withholds that share of unseen lesions.

    It gives the pretrained inputs no weight, so the same marks are withheld with and without them.
    """
    own, held_out = parts[0], np.zeros(len(normal))
    learner = LogisticRegression(C=2 / own.shape[1], max_iter=300)
    for fold in unseen:
        held_out[fold] = learner.fit(own[~fold], normal[~fold]).decision_function(own[fold])
    weights = np.zeros((2, sum(part.shape[1] for part in parts)))
    weights[1, : own.shape[1]] = learner.fit(own, normal).coef_[0]
    offsets = np.array([np.quantile(held_out[~normal], 1 - withheld), learner.intercept_[0]])
    return Question([LESION, NORMAL], weights.round(5), offsets.round(5), {})


def _fit_descriptor(
    parts: list[np.ndarray], terms: np.ndarray, patients: np.ndarray, unseen: np.ndarray
) -> Question:
    """Ridge regression on each term's presence, calibrated to log-odds."""
    names = np.unique(terms)
    present = terms[:, None] == names
    fits, held_out = zip(
        *(ridge_regression(part, present, patients, (~unseen, unseen)) for part in parts), strict=True
    )
    weights, offsets = np.hstack([fit.weights for fit in fits]), np.sum([fit.offsets for fit in fits], axis=0)
    for term, scores in enumerate(np.sum(held_out, axis=0).T):
        line = fit_calibration(scores, present[:, term].astype(int))
        weights[term] *= line.slope
        offsets[term] = line.log_ratio(offsets[term]) + PRIOR_SHARE * logit(present[:, term].mean())
    return Question(names.tolist(), weights.round(5), offsets.round(5), {})
