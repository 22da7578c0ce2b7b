"""Fits and saves the small networks of ultrasound, and trains the segmenter's on drawn outlines."""

import json
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from ...ultrasound import segmentation as rays
from ...ultrasound.network import Network
from .variations import LOOSE, TIGHT, Marked, random_box, repainted

HIDDEN_UNITS = (48, 24)
DECIMALS = 4
ROUNDS = 3
NODES_PER_BOX = 256
EPOCH_LEARNING_RATES = (6e-3, 3e-3, 5e-4)
BOX_MARGINS = (LOOSE,) * 6 + (TIGHT, (0.0, 0.5))
"""One training box each."""
REPAINTED_BOX_MARGINS = (LOOSE, (0.0, 0.7))

Example = tuple[rays.BoxView, np.ndarray]
"""A box, and the drawn mask on its sampling."""


def fit_network(
    rows: list[np.ndarray], labels: list[np.ndarray], penalty: float, rates: Sequence[float], rng: Generator
) -> Network:
    """From examples that come in parts, with one learning rate for each epoch."""
    classifier = MLPClassifier(
        HIDDEN_UNITS,
        alpha=penalty,
        batch_size=512,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    x, y = np.concatenate(rows), np.concatenate(labels)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate in rates:
            classifier.set_params(learning_rate_init=rate).fit(x, y)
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


def examples_of(scans: Sequence[Marked], rng: Generator) -> list[Example]:
    """Boxes around one lesion, on its scans in turn and on repainted copies."""
    examples = []
    painted = [(repainted(scans[-1], rng), margins) for margins in REPAINTED_BOX_MARGINS]
    for (picture, mask), margins in [*zip(cycle(scans), BOX_MARGINS), *painted]:
        segmenter = rays.Segmenter(picture, random_box(mask, rng, margins))
        truth = rays.box_sampling(segmenter.box).sample_mask(mask.voxels[0], mask.window[1:])
        examples.append((rays.BoxView.of(segmenter.tissue, segmenter.box), truth))
    return examples


def fit_segmenter(examples_by_lesion: Iterable[list[Example]]) -> list[Network]:
    """Each round learns from the outlines that the rounds before it leave."""
    examples, rng = [*chain(*examples_by_lesion)], np.random.default_rng(0)
    # Nodes far from the outline are easy, so fewer of them are drawn.
    chances = np.tile(np.exp(-3 * (rays.REACHES - 1) ** 2), rays.RAYS)
    networks: list[Network] = []
    nodes = [rays.ray_nodes(rays.FIRST_OUTLINE)] * len(examples)
    for _ in range(ROUNDS):
        rows, inside = [], []
        for index, (view, truth) in enumerate(examples):
            if networks:
                nodes[index] = rays.ray_nodes(rays.next_outline(networks[-1], view, nodes[index]))
            drawn = rng.choice(chances.size, NODES_PER_BOX, p=chances / chances.sum())
            rows.append(rays.node_features(view, nodes[index]).T[drawn])
            inside.append(rays.sample_at(truth, nodes[index].reshape(-1, 2)[drawn])[:, 0] > 0.5)
        networks.append(fit_network(rows, inside, 0.5, EPOCH_LEARNING_RATES, rng))
    return networks
