"""Fits the segmenter's networks to drawn outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from ...ultrasound.network import Network
from ...ultrasound.segmentation import (
    FIRST_OUTLINE,
    RAYS,
    REACHES,
    BoxView,
    Segmenter,
    box_sampling,
    next_outline,
    node_features,
    ray_nodes,
    sample_at,
)
from .networks import fit_network
from .variations import LOOSE, TIGHT, Marked, random_box, repainted

ROUNDS = 3
NODES_PER_BOX = 256
EPOCH_LEARNING_RATES = (6e-3, 3e-3, 5e-4)
BOX_MARGINS = (LOOSE,) * 6 + (TIGHT, (0.0, 0.5))
"""One training box each."""
REPAINTED_BOX_MARGINS = (LOOSE, (0.0, 0.7))


@dataclass(frozen=True, eq=False)
class Example:
    view: BoxView
    truth: np.ndarray
    """The drawn mask on the view's sampling."""


def examples_of(scans: Sequence[Marked], rng: np.random.Generator) -> list[Example]:
    """Boxes around one lesion, on its scans in turn and on repainted copies."""
    examples = []
    painted = [(repainted(scans[-1], rng), margins) for margins in REPAINTED_BOX_MARGINS]
    for scan, margins in [*zip(cycle(scans), BOX_MARGINS), *painted]:
        segmenter = Segmenter(scan.picture, random_box(scan.mask, rng, margins))
        truth = box_sampling(segmenter.box).sample_mask(scan.mask.voxels[0], scan.mask.window[1:])
        examples.append(Example(BoxView.of(segmenter.tissue, segmenter.box), truth))
    return examples


def fit_networks(examples: Sequence[Example], seed: int) -> list[Network]:
    """Each round learns from the outlines that the rounds before it leave."""
    rng = np.random.default_rng(seed)
    # Nodes far from the outline are easy, so fewer of them are drawn.
    chances = np.tile(np.exp(-3 * (REACHES - 1) ** 2), RAYS)
    networks: list[Network] = []
    nodes = [ray_nodes(FIRST_OUTLINE)] * len(examples)
    for _ in range(ROUNDS):
        rows, inside = [], []
        for index, example in enumerate(examples):
            if networks:
                outline = next_outline(networks[-1], example.view, nodes[index])
                nodes[index] = ray_nodes(outline)
            drawn = rng.choice(chances.size, NODES_PER_BOX, p=chances / chances.sum())
            rows.append(node_features(example.view, nodes[index]).T[drawn])
            inside.append(sample_at(example.truth, nodes[index].reshape(-1, 2)[drawn])[:, 0] > 0.5)
        networks.append(
            fit_network(np.concatenate(rows), np.concatenate(inside), 0.5, EPOCH_LEARNING_RATES, rng)
        )
    return networks
