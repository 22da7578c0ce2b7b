"""Fitting one estimator to many training sets, each with its own imputation."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..progress import Progress, silent
from .classifiers.freezing import freeze
from .odds import logit
from .steps import Select, Step, chain_scores

_SERIAL_SECONDS = 4.0
"""Starting other processes takes about half this long, so shorter studies do without them."""


@dataclass(frozen=True, eq=False)
class Fitted:
    steps: list[Step]
    medians: np.ndarray
    prior: float
    """The log-odds of the training rows' prevalence."""
    held_out_scores: np.ndarray | None = None
    """Scores of the training rows from the estimator's own inner folds, if it ran any."""
    importances: np.ndarray | None = None
    nothing_entered: bool = False

    def scores(self, x: np.ndarray) -> np.ndarray:
        """The decision function without the prior.

        Leaving out a cancer lowers the training prevalence, and so that cancer's own score. With the prior
        left in, pooled leave-one-out scores of pure noise would rank every cancer last.
        """
        return chain_scores(self.steps, np.where(np.isnan(x), self.medians, x)) - self.prior

    @property
    def selected(self) -> np.ndarray | None:
        return self.steps[0].columns if isinstance(self.steps[0], Select) else None


def fit_one(estimator: BaseEstimator, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> Fitted:
    missing = np.isnan(x)
    # A column that is empty in these rows becomes constant, which every estimator ignores.
    filled = np.where(missing.all(0), 0.0, x)
    medians = np.median(filled, axis=0)
    for column in np.flatnonzero(np.isnan(medians)):
        medians[column] = np.median(filled[~missing[:, column], column])
    estimator = clone(estimator)
    stages = estimator.steps if isinstance(estimator, Pipeline) else [("", estimator)]
    name, classifier = stages[-1]
    groups = {f"{name}__groups" if name else "groups": patients}
    estimator.fit(
        np.where(missing, medians, x), labels, **groups if has_fit_parameter(classifier, "groups") else {}
    )
    prior = float(logit(labels.mean()))
    held_out = getattr(classifier, "held_out_scores_", None)
    return Fitted(
        steps=freeze(estimator),
        medians=medians,
        prior=prior,
        held_out_scores=None if held_out is None else held_out - prior,
        importances=getattr(estimator, "feature_importances_", None),
        nothing_entered=getattr(stages[0][1], "nothing_entered_", False),
    )


def _fit_without(
    estimator: BaseEstimator, x: np.ndarray, labels: np.ndarray, patients: np.ndarray, held_out: np.ndarray
) -> Fitted:
    return fit_one(estimator, *(np.delete(values, held_out, axis=0) for values in (x, labels, patients)))


class Fitter:
    """Runs a study's fits, in several processes once the study has proved long. Results are the same."""

    def __init__(self, workers: int | None = 1) -> None:
        self.workers = workers or cpu_count()
        self._seconds = 0.0

    def fit_each(
        self,
        estimator: BaseEstimator,
        x: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
        held_out: Sequence[np.ndarray],
        progress: Progress = silent,
    ) -> list[Fitted]:
        """One fit for each array of row numbers, on all other rows."""
        if hasattr(estimator, "fit_without") and not np.isnan(x).any():
            # Nothing was missing, so these medians are never used and need not be each set's own.
            medians, cancers = np.zeros(x.shape[1]), labels.sum()
            priors = logit([(cancers - labels[rows].sum()) / (len(x) - len(rows)) for rows in held_out])
            chains = estimator.fit_without(x, labels, held_out)
            return [Fitted(steps, medians, prior) for steps, prior in zip(chains, priors, strict=True)]
        fits: list[Fitted] = []
        while len(fits) < len(held_out) and (self.workers == 1 or self._seconds < _SERIAL_SECONDS):
            progress(len(fits) / len(held_out), "")
            start_s = time.perf_counter()
            fits.append(_fit_without(estimator, x, labels, patients, held_out[len(fits)]))
            self._seconds += time.perf_counter() - start_s
        if rest := held_out[len(fits) :]:
            with parallel_config("loky", inner_max_num_threads=1):
                jobs = (delayed(_fit_without)(estimator, x, labels, patients, rows) for rows in rest)
                for fit in Parallel(self.workers, return_as="generator", max_nbytes=None)(jobs):
                    fits.append(fit)
                    progress(len(fits) / len(held_out), "")
        return fits
