"""Fits and saves the small networks of ultrasound."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from ...ultrasound.network import Network

HIDDEN_UNITS = (48, 24)
DECIMALS = 4


def fit_network(
    rows: np.ndarray,
    labels: np.ndarray,
    penalty: float,
    epoch_rates: Sequence[float],
    rng: np.random.Generator,
) -> Network:
    classifier = MLPClassifier(
        HIDDEN_UNITS,
        alpha=penalty,
        batch_size=512,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate in epoch_rates:
            classifier.set_params(learning_rate_init=rate).fit(rows, labels)
    weights = [layer.T.round(DECIMALS) for layer in classifier.coefs_]
    return Network(weights, [layer.round(DECIMALS) for layer in classifier.intercepts_])


def save_networks(networks: Sequence[Network], origin: str, path: Path) -> None:
    rounds = [
        {
            name: [layer.astype(float).round(DECIMALS).tolist() for layer in layers]
            for name, layers in vars(network).items()
        }
        for network in networks
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = {"format_version": 1, "origin": origin, "rounds": rounds}
    path.write_bytes(json.dumps(stored, separators=(",", ":")).encode() + b"\n")
