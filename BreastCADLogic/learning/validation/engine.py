"""The validation engine: any estimator, any plan, with all that is learnt kept inside the training fold."""

import copy
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from ...core.progress import Progress, silent
from ...scoring.categories import score_groups
from ...scoring.model import Calibration
from ...scoring.odds import logistic, logit
from ..dataset import Dataset, has_patients
from ..folds import deal_folds, inner_folds
from ..statistics.auc import auc_variance
from ..statistics.calibration import fit_calibration, fit_logistic, platt_targets
from ..statistics.roc import OPERATING_POINTS, empirical_auc, group_limits, operating_thresholds
from .fitting import Fitted, Fitter, fit_one
from .plans import Plan, Split

HALVINGS = 5


@dataclass(frozen=True, eq=False)
class Arm:
    """One classifier on one set of features."""

    name: str
    title: str
    keys: list[str]
    estimator: Any = None
    lesion_type: str = ""
    """It covers lesions of this type alone."""
    baseline: bool = False
    """A yardstick, such as size alone, and not a model to be judged."""

    def matrix(self, data: Dataset) -> np.ndarray:
        return data.features[self.keys].to_numpy()


@dataclass(frozen=True)
class Rules:
    """What turns a score into a probability, a decision or a group. Learnt from out-of-fold scores."""

    calibration: Calibration
    thresholds: dict[str, float]
    group_limits: list[float]
    reader_weights: np.ndarray | None = None
    """Of the score, the rank of the readers' category and 1, for their joint log likelihood ratio."""


class Scored:
    """Scores from fits that never saw these patients. Arrays are (repeats, lesions) or (repeats, rows)."""

    def __init__(self, arm: Arm, data: Dataset, repeats: int = 1, variance_factor: float = 1.0) -> None:
        rows, lesions = (repeats, len(data.rows)), (repeats, len(data.first_rows))
        self.arm, self.data = arm, data
        self.variance_factor = variance_factor
        """The plan's; 1 for scores of patients who trained nothing."""
        self.prevalence = data.prevalence
        """The one at which its probabilities are judged."""
        self.row_scores, self.scores = np.full(rows, np.nan), np.full(lesions, np.nan)
        """On the classifier's own scale, which rules are learnt on."""
        self.row_rankings, self.rankings = np.full(rows, np.nan), np.full(lesions, np.nan)
        """On a scale that all folds share, for ROC analysis."""
        self.calls: np.ndarray | None = None
        """Its own decisions, at a probability of one half. A bare measurement makes none."""
        self.folds = np.zeros(lesions, dtype=int)
        self.fits: list[Fitted] = []
        # The rest are filled where rules are applied.
        self.row_log_ratios, self.log_ratios = np.full(rows, np.nan), np.full(lesions, np.nan)
        self.with_readers = np.full(lesions, np.nan)
        """The log likelihood ratio of the score and the readers' category together."""
        self.groups = np.zeros(lesions, dtype=int)
        self.point_calls = np.zeros((len(OPERATING_POINTS), *lesions), dtype=bool)

    @classmethod
    def of_values(
        cls, arm: Arm, data: Dataset, values: np.ndarray, calls: np.ndarray | None = None
    ) -> "Scored":
        """An arm of given (repeats, lesions) values, such as the readers' categories. NaN is left out."""
        scored = cls(arm, data, len(values))
        scored.rankings, scored.calls = values, calls
        return scored.subset(~np.isnan(values).any(0))

    @property
    def selections(self) -> list[list[str]]:
        """The features that each fit selected."""
        return [
            [self.arm.keys[column] for column in fit.selected]
            for fit in self.fits
            if fit.selected is not None
        ]

    def probabilities(
        self, prevalence: float | None = None, log_ratios: np.ndarray | None = None
    ) -> np.ndarray:
        """The mean over repeats, by default of each lesion's own."""
        log_odds = (self.log_ratios if log_ratios is None else log_ratios) + logit(
            prevalence or self.prevalence
        )
        with np.errstate(invalid="ignore"):
            return logistic(log_odds).mean(0)

    def subset(self, lesions: np.ndarray, repeats: slice = slice(None)) -> "Scored":
        """The lesions where the mask is true."""
        part, rows = copy.copy(self), lesions[self.data.lesions]
        part.data = self.data.subset(rows)
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray):
                setattr(part, name, values[..., repeats, rows if name.startswith("row_") else lesions])
        return part

    def apply(self, rules: Rules, repeat: int | slice, rows: np.ndarray) -> None:
        lesions = np.unique(self.data.lesions[rows])
        scores = self.scores[repeat, lesions]
        self.row_log_ratios[repeat, rows] = rules.calibration.log_ratio(self.row_scores[repeat, rows])
        self.log_ratios[repeat, lesions] = rules.calibration.log_ratio(scores)
        self.groups[repeat, lesions] = score_groups(rules.group_limits, scores)
        if rules.reader_weights is not None:
            of_score, of_rank, offset = rules.reader_weights
            ranks = self.data.birads_ranks[lesions]
            self.with_readers[repeat, lesions] = of_score * scores + of_rank * ranks + offset
        for calls, name in zip(self.point_calls, OPERATING_POINTS, strict=True):
            calls[repeat, lesions] = scores >= rules.thresholds[name]


@dataclass(frozen=True)
class Engine:
    plan: Plan
    seed: int = 0
    average_posteriors: bool = False
    """A lesion's score is the mean of its rows' probabilities, and not the score of their mean features."""
    literal_limits: bool = False
    fitter: Fitter = field(default_factory=Fitter)

    def cross_validate(
        self, arm: Arm, data: Dataset, *, with_rules: bool = False, progress: Progress = silent
    ) -> Scored:
        """Score each patient without her. `with_rules` also gives her probabilities and decisions."""
        splits, step = self.plan.splits(data, self.seed), f"Validating {arm.title}"
        scored = self._fit_and_score(
            arm, data, splits, self.plan.repeats, lambda done, _: progress(done / (1 + with_rules), step)
        )
        scored.variance_factor = self.plan.variance_factor(data)
        if with_rules:
            rules: dict[bytes, Rules] = {}
            for done, (split, fit) in enumerate(zip(splits, scored.fits, strict=True)):
                progress((1 + done / len(splits)) / 2, step)
                block = split.calibration_block.tobytes()
                if block not in rules:
                    rules[block] = self._rules_inside(arm, data, split, fit)
                scored.apply(rules[block], split.repeat, split.scored)
        return scored

    def widen_by_halves(self, scored: Scored) -> None:
        """Under leave-one-out, raise the variance to Nadeau and Bengio's conservative estimate.

        Fits that differ by one patient share their chance selections, which the usual correction misses.
        Two validations on separate halves of the patients share nothing, so their difference shows it all.
        """
        data, rng = scored.data, np.random.default_rng(self.seed)
        if self.plan.folds or scored.arm.baseline:
            return
        aucs = np.zeros((HALVINGS, 2))
        for pair in aucs:
            first = deal_folds(data.patients, data.labels, 2, rng) == 0
            for side, half in enumerate(map(data.subset, (first, ~first))):
                if not has_patients(half):
                    return
                (rankings,) = self.cross_validate(scored.arm, half).rankings
                pair[side] = empirical_auc(rankings, half.lesion_labels)
        if fixed := auc_variance(scored.rankings, data.lesion_labels, data.lesion_patients):
            scored.variance_factor = max(scored.variance_factor, aucs.var(1, ddof=1).mean() / fixed)

    def fit(self, arm: Arm, data: Dataset) -> Fitted:
        return fit_one(arm.estimator, arm.matrix(data), data.labels, data.patients)

    def test(self, arm: Arm, fit: Fitted, data: Dataset, rules: Rules | None = None) -> Scored:
        """Score other patients with a finished fit."""
        rows = np.arange(len(data.rows))
        scored = _score(arm, data, [Split(0, 0, rows, rows, rows)], [fit])
        if rules:
            scored.apply(rules, 0, rows)
        return scored

    def cross_validate_rules(self, tested: Scored) -> Scored:
        """A finished fit's scores under rules learnt from them, each time without the patients concerned."""
        data = tested.data
        scored = Scored(tested.arm, data, self.plan.repeats, self.plan.variance_factor(data))
        scored.scores[:] = tested.scores
        for split in self.plan.splits(data, self.seed):
            others = ~np.isin(np.arange(len(data.first_rows)), data.lesions[split.held_out])
            rules = self.learn_rules(tested.scores[:, others], data.subset(others[data.lesions]))
            scored.apply(rules, split.repeat, split.scored)
        return scored

    def learn_rules(self, scores: np.ndarray, data: Dataset) -> Rules:
        """From held-out scores of the lesions of `data`, of one repeat or as (repeats, lesions)."""
        scores, labels, read = np.atleast_2d(scores), data.lesion_labels, ~np.isnan(data.birads_ranks)
        lines = [astuple(fit_calibration(repeat, labels)) for repeat in scores]
        weights = None
        if len(set(labels[read])) == 2:
            targets = platt_targets(labels[read])
            inputs = (np.column_stack([repeat, data.birads_ranks])[read] for repeat in scores)
            weights = np.mean([fit_logistic(both, targets, logit(labels.mean())) for both in inputs], axis=0)
        scores, labels = scores.ravel(), np.tile(labels, len(scores))
        return Rules(
            Calibration(*np.mean(lines, axis=0).tolist()),
            operating_thresholds(scores, labels),
            group_limits(scores, labels, literal=self.literal_limits),
            weights,
        )

    def _fit_and_score(
        self, arm: Arm, data: Dataset, splits: list[Split], repeats: int = 1, progress: Progress = silent
    ) -> Scored:
        held_out = [split.held_out for split in splits]
        fits = self.fitter.fit_each(
            arm.estimator, arm.matrix(data), data.labels, data.patients, held_out, progress
        )
        return _score(arm, data, splits, fits, repeats, self.average_posteriors)

    def _rules_inside(self, arm: Arm, data: Dataset, split: Split, fit: Fitted) -> Rules:
        """Rules from inner folds of the rows outside the split's calibration block."""
        training = data.subset(~np.isin(np.arange(len(data.rows)), split.calibration_block))
        if fit.held_out_scores is not None and split.calibration_block is split.held_out:
            scores = np.bincount(training.lesions, fit.held_out_scores) / np.bincount(training.lesions)
            return self.learn_rules(scores, training)
        rng = np.random.default_rng(self.seed)
        trained, held_out = inner_folds(training.patients, training.labels, self.plan.inner_folds, rng)
        splits = [
            Split(0, 0, np.flatnonzero(~seen), np.flatnonzero(unseen), np.flatnonzero(unseen))
            for seen, unseen in zip(trained, held_out, strict=True)
        ]
        return self.learn_rules(self._fit_and_score(arm, training, splits).scores, training)


def _score(
    arm: Arm,
    data: Dataset,
    splits: list[Split],
    fits: list[Fitted],
    repeats: int = 1,
    posteriors: bool = False,
) -> Scored:
    """A lesion is scored on its mean features, as the model file does, or by its rows' mean `posteriors`."""
    scored, prior = Scored(arm, data, repeats), logit(data.prevalence)
    scored.fits, scored.calls = fits, np.zeros(scored.scores.shape, dtype=bool)
    x, lesion_x = arm.matrix(data), data.lesion_features[arm.keys].to_numpy()
    for split, fit in zip(splits, fits, strict=True):
        lesions, lesion_of = np.unique(data.lesions[split.scored], return_inverse=True)
        row_scores = fit.scores(x[split.scored])
        if len(lesions) == len(row_scores):
            scores = row_scores[np.argsort(lesion_of)]
        elif posteriors:
            scores = _mean_posterior(row_scores + prior, lesion_of) - prior
        else:
            scores = fit.scores(lesion_x[lesions])
        scored.row_scores[split.repeat, split.scored] = row_scores
        scored.scores[split.repeat, lesions] = scores
        scored.row_rankings[split.repeat, split.scored] = row_scores / fit.spread
        scored.rankings[split.repeat, lesions] = scores / fit.spread
        scored.calls[split.repeat, lesions] = scores + fit.prior > 0
        scored.folds[split.repeat, lesions] = split.fold
    return scored


def _mean_posterior(log_odds: np.ndarray, lesion_of: np.ndarray) -> np.ndarray:
    """The log-odds of each lesion's mean probability, exact even where probabilities round to 0 or 1."""
    malignant, benign = np.full((2, lesion_of.max() + 1), -np.inf)
    np.logaddexp.at(malignant, lesion_of, -np.logaddexp(0, -log_odds))
    np.logaddexp.at(benign, lesion_of, -np.logaddexp(0, log_odds))
    return malignant - benign
