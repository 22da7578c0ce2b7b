"""Simulated tables of known difficulty, for tests and for comparing classifiers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from BreastCADLogic.case.exam import Exam
from BreastCADLogic.case.fingerprint import image_fingerprint
from BreastCADLogic.core.scores import ScoringContext
from BreastCADLogic.learning.dataset import Dataset
from BreastCADLogic.learning.feature_table import TEXT_COLUMNS


def binormal(rng, rows, features, auc, prevalence=0.5):
    """The first feature alone has the given AUC; the rest are noise."""
    labels = rng.permutation(np.arange(rows) < rows * prevalence).astype(int)
    x = rng.normal(size=(rows, features))
    x[:, 0] += np.sqrt(2) * ndtri(auc) * labels
    return x, labels


def table_of(x, labels, keys=None, contexts=None, **text):
    """A feature table in memory. `text` gives columns such as patient_id."""
    names = [f"case {row}" for row in range(len(x))]
    columns = dict.fromkeys(TEXT_COLUMNS, "") | dict.fromkeys(("case_id", "patient_id", "lesion"), names)
    return Dataset(
        rows=pd.DataFrame(columns | text, dtype=str),
        labels=np.asarray(labels, dtype=float),
        features=pd.DataFrame(x, columns=keys or [f"x{column}" for column in range(x.shape[1])]),
        contexts=contexts if isinstance(contexts, list) else [contexts or ScoringContext()] * len(x),
    )


def frame_of(x, labels, **columns):
    """A table as a user has it, with one patient a row unless `columns` says otherwise."""
    return pd.DataFrame(x).add_prefix("x").assign(**{"label": labels, "patient_id": range(len(x))} | columns)


def fingerprint_of(*frames):
    frames = [np.array(frame, ndmin=3) for frame in frames]
    return image_fingerprint(Exam(frames=[SimpleNamespace(voxels=voxels) for voxels in frames]))


def twin_noise(rng, patients, features, copies=3):
    """Pure noise in which each patient has near copies of one lesion: any leak lets a model recall them."""
    x, labels = binormal(rng, patients, features, 0.5)
    x = np.repeat(x, copies, axis=0) + 0.01 * rng.normal(size=(patients * copies, features))
    return table_of(x, np.repeat(labels, copies), patient_id=np.repeat(np.arange(patients), copies))


def _correlated(rng, rows, features):
    factors = rng.normal(size=(rows, 5))
    return 0.7 * factors[:, np.arange(features) % 5] + 0.7 * rng.normal(size=(rows, features))


def _linear(rng, rows, features=20):
    x = _correlated(rng, rows, features)
    return x, x[:, :20] @ np.cos(np.arange(20.0))[:features] * 0.5 + x[:, 0]


def _nonlinear(rng, rows):
    x = _correlated(rng, rows, 12)
    return x, 1.5 * x[:, 0] * x[:, 1] + x[:, 2] ** 2 - 1 + x[:, 3]


def _steps(rng, rows):
    x = _correlated(rng, rows, 40)
    return x, 3 * (x[:, 0] > 0.3) * (x[:, 1] > -0.5) + 2 * (np.abs(x[:, 2]) > 1) - 1.5


def _skewed(rng, rows):
    x, log_odds = _linear(rng, rows)
    return np.exp(1.5 * x), log_odds


def _outliers(rng, rows):
    x, log_odds = _linear(rng, rows)
    return np.where(rng.random(x.shape) < 0.03, 30 * rng.standard_cauchy(x.shape), x), log_odds


def _sparse_wide(rng, rows):
    x = _correlated(rng, rows, 1000)
    return x, x[:, :4] @ [1.4, -1.2, 1.0, 0.8]


def _dense_wide(rng, rows):
    x = _correlated(rng, rows, 300)
    return x, 2.5 * x[:, ::5].mean(1) - 1.5 * x[:, 1::5].mean(1) - 1


SHAPES = {
    "few": lambda rng, rows: _linear(rng, rows, 4),
    "linear": _linear,
    "skewed": _skewed,
    "outliers": _outliers,
    "non-linear": _nonlinear,
    "steps": _steps,
    "dense wide": _dense_wide,
    "sparse wide": _sparse_wide,
}


def shaped(name, rng, rows):
    x, log_odds = SHAPES[name](rng, rows)
    return x, (rng.logistic(size=rows) < log_odds).astype(int)
