"""Newell's classifier: a small network, with forward selection by category and a search of hidden sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...scoring.odds import logistic
from ...scoring.steps import Select, Standardise, Step
from ..folds import inner_folds
from ..statistics.comparison import welch_p_values
from .base import StepClassifier
from .networks import batch_count, random_networks, train_networks

MORPHOLOGY = ("shape", "texture")
MOST_CANDIDATES = 12
"""A larger category is first cut to this many features by Welch's test."""
MOST_UNITS = 12
SELECTION_UPDATES = 200
"""Candidates are ranked after this much training; the network that is kept gets all its epochs."""


@dataclass(eq=False, repr=False)
class SmallNetwork(StepClassifier):
    """One hidden layer, whose size from 2 to the input count, at most 12, is chosen in inner folds.

    Parameters
    ----------
    select
        Whether each category's features are chosen by forward selection.
    categories
        Those of the first columns; the rest share one.
    most_features
        The most that are chosen of each category, and of "shape" and "texture" together.
    """

    select: bool = True
    categories: Sequence[str] | None = None
    most_features: int = 4
    epochs: int = 500
    folds: int = 4
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        rng = np.random.default_rng(self.random_state)
        search = _Search(Standardise.of(x)(x), labels, *inner_folds(patients, labels, self.folds, rng), rng)
        updates = self.epochs * batch_count(len(x))
        every = list(range(x.shape[1]))
        columns = sorted(self._selected(search, min(updates, SELECTION_UPDATES))) if self.select else every
        best = search.best([columns], updates, refit=True)
        self.hidden_size_, self.held_out_scores_ = best.units, best.held_out_scores
        return [Select(np.array(columns)), Standardise.of(x[:, columns]), *best.steps]

    def _selected(self, search: "_Search", updates: int) -> list[int]:
        named = [] if self.categories is None else list(self.categories)
        categories = np.array(named + [""] * (search.z.shape[1] - len(named)))
        ranked = np.argsort(welch_p_values(search.z, search.labels), kind="stable")
        morphology: list[int] = []
        others: list[int] = []
        for category in np.unique(categories):
            candidates = ranked[categories[ranked] == category][:MOST_CANDIDATES].tolist()
            chosen = search.forward(candidates, self.most_features, updates)
            (morphology if category in MORPHOLOGY else others).extend(chosen)
        if len(morphology) > self.most_features:
            morphology = search.forward(morphology, self.most_features, updates)
        return morphology + others


class _Trial(NamedTuple):
    columns: list[int]
    units: int
    errors: tuple[int, float]
    """Misclassified held-out rows, then squared error to break ties."""
    held_out_scores: np.ndarray
    steps: list[Step]
    """Of the network that was trained last."""


@dataclass(frozen=True, eq=False)
class _Search:
    z: np.ndarray
    labels: np.ndarray
    training: np.ndarray
    held_out: np.ndarray
    rng: np.random.Generator

    def forward(self, candidates: list[int], most: int, updates: int) -> list[int]:
        """Add the best candidate until none lowers the error."""
        chosen: list[int] = []
        errors = (len(self.z) + 1, 0.0)
        while len(chosen) < min(most, len(candidates)):
            trial = self.best([[*chosen, column] for column in candidates if column not in chosen], updates)
            if trial.errors >= errors:
                break
            chosen, errors = trial.columns, trial.errors
        return chosen

    def best(self, input_sets: list[list[int]], updates: int, *, refit: bool = False) -> _Trial:
        """Try every hidden size on every set in every fold, and with `refit` also on all rows."""
        designs = [
            (columns, units)
            for columns in input_sets
            for units in range(2, min(max(len(columns), 2), MOST_UNITS) + 1)
        ]
        rows = np.vstack([self.training, np.ones(len(self.z), dtype=bool)]) if refit else self.training
        used = np.unique(np.concatenate(input_sets))
        inputs = np.repeat([np.isin(used, columns) for columns, _ in designs], len(rows), axis=0)
        networks = random_networks(inputs, np.repeat([units for _, units in designs], len(rows)), self.rng)
        z, seed = self.z[:, used], int(self.rng.integers(2**31))
        train_networks(networks, z, self.labels, np.tile(rows, (len(designs), 1)), updates, seed)

        by_fold = networks.log_odds(z).reshape(len(designs), len(rows), -1)[:, : len(self.held_out)]
        scores = (by_fold * self.held_out).sum(1)
        mistakes = ((scores > 0) != self.labels).sum(1)
        squared = ((logistic(scores) - self.labels) ** 2).mean(1)
        best = int(np.lexsort((squared, mistakes))[0])
        errors = (int(mistakes[best]), float(squared[best]))
        steps = networks.steps((best + 1) * len(rows) - 1, designs[best][1])
        return _Trial(*designs[best], errors, scores[best], steps)
