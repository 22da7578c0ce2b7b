"""Stepwise linear discriminant analysis by Wilks' lambda, for many training sets at once.

With two classes, lambda is 1 − R² of the regression of the label on the features, and the discriminant is
proportional to that regression's coefficients. So one sweep of the scatter matrix adds or removes a feature.
Each training set's scatter is the whole table's minus that of its held-out rows, and only the rows of
selected features are ever formed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...scoring.odds import logit
from ...scoring.steps import Select, Standardise, Step, linear

_NUMBERS_AT_ONCE = 4_000_000
_NEGLIGIBLE = 1e-10


@dataclass(eq=False, repr=False)
class StepwiseLearner:
    """Adds the best feature while its F reaches `f_enter`, and removes any whose F falls below `f_remove`.

    If nothing enters, the best feature is kept. With both at 0 this is plain LDA on independent columns.
    """

    f_enter: float = 3.84
    f_remove: float = 2.71
    tolerance: float = 0.001
    most_features: int = 50

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        sweeps = self._select(x, labels, [np.empty(0, dtype=int)])
        self.wilks_lambda_ = float(sweeps.wilks_lambda()[0])
        self.nothing_entered_ = bool(sweeps.forced[0])
        return next(sweeps.discriminants())

    def fit_without(
        self, x: np.ndarray, labels: np.ndarray, held_out: Sequence[np.ndarray]
    ) -> Iterator[list[Step]]:
        """For each array of row numbers, the steps that `fit` gives on all other rows. Labels are 0 or 1."""
        at_once = max(1, _NUMBERS_AT_ONCE // (x.shape[1] * min(x.shape[1], self.most_features)))
        for start in range(0, len(held_out), at_once):
            yield from self._select(x, labels, held_out[start : start + at_once]).discriminants()

    def _select(self, x: np.ndarray, labels: np.ndarray, held_out: Sequence[np.ndarray]) -> "_Sweeps":
        if self.f_remove > self.f_enter:
            raise ValueError("f_remove above f_enter would add and remove one feature for ever.")
        sweeps = _Sweeps(x, labels, held_out, min(self.most_features, x.shape[1]))
        sets = np.arange(len(held_out))
        while len(sets):
            sets, features = self._next_moves(sweeps, sets)
            if len(sets):
                sweeps.sweep(sets, features)
        return sweeps

    def _next_moves(self, sweeps: "_Sweeps", sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sets that are not finished, and the feature that each adds or removes."""
        inside, diagonal, residual = sweeps.inside[sets], sweeps.diagonal[sets], sweeps.residual[sets]
        count, freedom = inside.sum(1), sweeps.rows[sets] - 2
        free = ~inside & (diagonal > np.maximum(self.tolerance * sweeps.total[sets], sweeps.least_scatter))
        change = sweeps.with_label[sets] ** 2 / np.abs(np.where(free | inside, diagonal, 1.0))
        least_residual = _NEGLIGIBLE * sweeps.label_scatter[sets]

        losses = np.where(inside, change, np.inf)
        f_remove = (freedom - count + 1) * losses.min(1) / np.maximum(residual, least_residual)
        removes = (count > 1) & (f_remove < self.f_remove)

        gains = np.where(free, change, -1.0)
        gain = gains.max(1)
        # Of features that differ by rounding alone, such as copies, the first wins.
        best = (gains >= gain[:, None] * (1 - 1e-9)).argmax(1)
        f_enter = (freedom - count) * gain / np.maximum(residual - gain, least_residual)
        has_room = (count < np.minimum(sweeps.slots.shape[1], freedom - 1)) & (residual > least_residual)
        adds = (gain >= 0) & ((count == 0) | (has_room & (f_enter >= self.f_enter)))
        sweeps.forced[sets] |= (count == 0) & (f_enter < self.f_enter)

        moves = removes | adds
        return sets[moves], np.where(removes, losses.argmin(1), best)[moves]


class _Sweeps:
    """The swept scatter matrices of several training sets.

    For a selected feature, `diagonal` is minus the inverse's diagonal and `with_label` is its coefficient.
    For the others, they are the scatter and the product with the label that the selected leave unexplained.
    """

    def __init__(self, x: np.ndarray, labels: np.ndarray, held_out: Sequence[np.ndarray], slots: int) -> None:
        self.standardise = Standardise.of(x)
        self.z = z = self.standardise(x)
        sizes = np.array([len(rows) for rows in held_out])
        self.held_out = held = sparse.csr_array(
            (np.ones(sizes.sum()), np.concatenate(held_out), np.append(0, sizes.cumsum())),
            shape=(len(sizes), len(x)),
        )
        self.rows = len(x) - sizes
        self.prevalence = (labels.sum() - held @ labels) / self.rows
        self.means = (z.sum(0) - held @ z) / self.rows[:, None]
        self.total = (z**2).sum(0) - held @ z**2 - self.rows[:, None] * self.means**2
        self.least_scatter = _NEGLIGIBLE * len(x)
        self.label_scatter = self.rows * self.prevalence * (1 - self.prevalence)
        cancer_sums = labels @ z - held @ (z * labels[:, None])
        self.with_label = cancer_sums - (self.rows * self.prevalence)[:, None] * self.means
        difference = self.with_label / self.label_scatter[:, None]
        self.midpoints = self.means + (0.5 - self.prevalence)[:, None] * difference

        self.diagonal = self.total.copy()
        self.residual = self.label_scatter.copy()
        self.inside = np.zeros(self.total.shape, dtype=bool)
        self.forced = np.zeros(len(sizes), dtype=bool)
        self.slots = np.full((len(sizes), slots), -1)
        """The selected features, with −1 for a free slot."""
        self.swept = np.zeros((slots, *self.total.shape))
        """(slot, set, feature): the matrix row of each slot's feature."""
        self.slots_used = 0

    def sweep(self, sets: np.ndarray, features: np.ndarray) -> None:
        """Add each feature to its set, or remove it if it is in."""
        each = np.arange(len(sets))
        leaving = self.inside[sets, features]
        slot = (self.slots[sets] == np.where(leaving, features, -1)[:, None]).argmax(1)
        self.slots_used = used = max(self.slots_used, slot.max() + 1)
        slots, swept = self.slots[sets, :used], self.swept[:used, sets]
        column = swept[:, each, features]

        scatter = self._scatter_rows(sets, features)
        row = scatter - np.einsum("bs,sbf->bf", np.take_along_axis(scatter, slots, 1), swept)
        owners, filled = np.nonzero(slots >= 0)
        row[owners, slots[owners, filled]] = column[filled, owners]
        row[leaving] = swept[slot[leaving], each[leaving]]

        pivot, with_label = self.diagonal[sets, features], self.with_label[sets, features]
        sign = np.where(leaving, -1.0, 1.0)
        scaled = row / pivot[:, None]
        swept -= column[:, :, None] * scaled
        swept[:, each, features] = sign * column / pivot
        self.diagonal[sets] -= row * scaled
        self.diagonal[sets, features] = scaled[each, features] = -1 / pivot
        self.with_label[sets] -= with_label[:, None] * scaled
        self.with_label[sets, features] = sign * with_label / pivot
        self.residual[sets] -= with_label**2 / pivot
        swept[slot, each] = scaled * ~leaving[:, None]

        self.swept[:used, sets] = swept
        self.slots[sets, slot] = np.where(leaving, -1, features)
        self.inside[sets, features] = ~leaving

    def _scatter_rows(self, sets: np.ndarray, features: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(features, return_inverse=True)
        held = self.held_out[sets]
        held.data = self.z[held.indices, np.repeat(features, np.diff(held.indptr))]
        products = (self.z[:, distinct].T @ self.z)[which] - held @ self.z
        return products - (self.rows[sets] * self.means[sets, features])[:, None] * self.means[sets]

    def wilks_lambda(self) -> np.ndarray:
        return np.maximum(self.residual / self.label_scatter, _NEGLIGIBLE)

    def discriminants(self) -> Iterator[list[Step]]:
        scale = np.maximum(self.rows - 2, 1) / (self.label_scatter * self.wilks_lambda())
        weights = self.inside * self.with_label * scale[:, None] / self.standardise.scale
        midpoints = self.midpoints * self.standardise.scale + self.standardise.centre
        offsets = logit(self.prevalence) - (weights * midpoints).sum(1)
        for inside, set_weights, offset in zip(self.inside, weights, offsets, strict=True):
            # Where every column is constant, the first stands in with a weight of zero.
            columns = np.flatnonzero(inside) if inside.any() else np.zeros(1, dtype=np.intp)
            yield [Select(columns), linear(set_weights[columns], offset)]
