"""Selection, networks, whole protocols and scoring.

If mlxtend is not installed here, BREASTCAD_MLXTEND_PYTHON names the Python of an environment that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from BreastCADLogic.core.scores import ScoringContext
from BreastCADLogic.learning import TrainingSettings, load_model, save_model, score_lesion, train_table
from BreastCADLogic.learning.classifiers import StepwiseLda
from BreastCADLogic.learning.classifiers.networks import random_networks, train_networks
from BreastCADLogic.learning.dataset import labelled_rows
from BreastCADLogic.learning.statistics.roc import empirical_auc
from BreastCADLogic.learning.validation.engine import Arm, Engine
from BreastCADLogic.learning.validation.plans import Plan
from Testing.learning.simulated import table_of

from .harness import Row, best_seconds

PEER_VARIABLE = "BREASTCAD_MLXTEND_PYTHON"
TEST_ROWS = 2000


def run() -> Iterator[Row]:
    yield _selection()
    yield _networks()
    yield from _protocols()


def _cohort(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Five features carry the signal, for an AUC of about 0.9."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % 2
    return rng.normal(size=(rows, features)) + 0.8 * np.outer(labels, np.arange(features) < 5), labels


def _selection() -> Row:
    x, labels = _cohort(646 + TEST_ROWS, 50)
    (x, test_x), (labels, test_labels) = np.split(x, [646]), np.split(labels, [646])
    data = labelled_rows(table_of(x, labels))
    job = partial(Engine(Plan(None)).cross_validate, Arm("", "", list(data.features), StepwiseLda()), data)
    seconds, peer_seconds, note = best_seconds(job), None, "mlxtend is not installed"
    if python := sys.executable if find_spec("mlxtend") else os.environ.get(PEER_VARIABLE):
        with tempfile.TemporaryDirectory() as folder:
            counts = [len(keys) for keys in job().selections[:3]]
            np.savez(Path(folder, "job.npz"), x=x, labels=labels, test_x=test_x, counts=counts)
            command = [python, Path(__file__).with_name("peer_mlxtend.py"), Path(folder, "job.npz")]
            peer = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        ours = StepwiseLda().fit(np.delete(x, 2, axis=0), np.delete(labels, 2)).decision_function(test_x)
        aucs = [empirical_auc(np.array(scores), test_labels) for scores in (ours, peer["scores"])]
        peer_seconds = peer["seconds"] * len(x)
        note = f"test AUC {aucs[0]:.3f}, peer {aucs[1]:.3f}; peer extrapolated from its quickest of 3 folds"
    return Row("Selection + LDA, leave-one-out, 646 x 50", seconds, "mlxtend, cv=0", peer_seconds, 500, note)


def _networks() -> Row:
    """As many networks as one step of forward selection trains."""
    count, peer_count, units, epochs = 96, 8, 5, 200
    x, labels = _cohort(62 + TEST_ROWS, 5)
    (x, test_x), (labels, test_labels) = np.split(x - x[:62].mean(0), [62]), np.split(labels, [62])

    def ours():
        networks = random_networks(np.ones((count, 5), bool), np.full(count, units), np.random.default_rng(0))
        train_networks(networks, x, labels, np.ones((count, 62), bool), epochs, 0)
        return networks

    def theirs():
        settings = {
            "solver": "sgd",
            "learning_rate_init": 0.1,
            "max_iter": epochs,
            "n_iter_no_change": epochs,
        }
        with warnings.catch_warnings(action="ignore"):
            return [
                MLPClassifier((units,), "logistic", random_state=seed, **settings).fit(x, labels)
                for seed in range(peer_count)
            ]

    scores = ours().log_odds(test_x), [network.predict_proba(test_x)[:, 1] for network in theirs()]
    aucs = [np.mean([empirical_auc(each, test_labels) for each in side]) for side in scores]
    return Row(
        "Small network, 62 x 5, 200 epochs, each of 96",
        best_seconds(ours) / count,
        "scikit-learn MLPClassifier",
        best_seconds(theirs) / peer_count,
        20,
        f"test AUC {aucs[0]:.3f}, peer {aucs[1]:.3f}",
    )


def _protocols() -> Iterator[Row]:
    sizes = [(protocol, 200, 40) for protocol in ("newell", "whitney", "sun", "lo", "buchbinder")]
    for protocol, rows, features in [
        ("default", 50, 4),
        ("default", 200, 40),
        ("default", 1000, 200),
        *sizes,
    ]:
        table = table_of(*_cohort(rows, features))
        job = partial(train_table, table, TrainingSettings(protocol=protocol, workers=1))
        yield Row(f"Train and validate: {protocol}, {rows} x {features}", best_seconds(job, 1))

    lesion = table.features.iloc[0].to_dict()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        save_model(train_table(table).model, path)
        seconds = best_seconds(lambda: score_lesion(load_model(path), lesion, {}, ScoringContext()))
    yield Row("Load a default model of 40 features and score a lesion", seconds)
