"""Fitting a calibration, and measuring how well probabilities match outcomes and serve decisions."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from ...scoring.model import Calibration
from ...scoring.odds import logistic, logit
from ...scoring.proportions import proportion_interval
from .roc import empirical_auc

_LEAST_SLOPE = 1e-3
"""Per standard deviation of the scores. Calibration may flatten a useless score, but never reverses it."""


def log_losses(log_odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.logaddexp(0.0, log_odds) - labels * log_odds


def fit_logistic(x: np.ndarray, targets: np.ndarray, offsets: np.ndarray | float = 0.0) -> np.ndarray:
    """The weights of (rows, columns) `x` of greatest likelihood, then the intercept, by Newton's method."""
    design = np.column_stack([x, np.ones(len(x))])
    weights = np.zeros(design.shape[1])
    loss = log_losses(design @ weights + offsets, targets).sum()
    for _ in range(50):
        fitted = logistic(design @ weights + offsets)
        step = np.linalg.lstsq(_information(design, fitted), (targets - fitted) @ design, rcond=1e-12)[0]
        while (new_loss := log_losses(design @ (weights + step) + offsets, targets).sum()) > loss + 1e-9:
            step /= 2
        weights, gain, loss = weights + step, loss - new_loss, new_loss
        if gain < 1e-9:
            break
    return weights


def _information(design: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    return design.T * (fitted * (1 - fitted)) @ design


def platt_targets(labels: np.ndarray) -> np.ndarray:
    """Platt's (1999) softened labels, which keep separable classes from giving certainty."""
    cancers, benign = labels.sum(), (1 - labels).sum()
    return np.where(labels == 1, (cancers + 1) / (cancers + 2), 1 / (benign + 2))


def fit_calibration(scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """Platt's logistic line, less the log-odds of the prevalence."""
    targets, centre = platt_targets(labels), scores.mean()
    scale = scores.std() if np.ptp(scores) > 1e-9 else 1.0
    z = (scores - centre) / scale
    slope, intercept = fit_logistic(z[:, None], targets)
    if slope < _LEAST_SLOPE:
        slope, intercept = _LEAST_SLOPE, logit(targets.mean())
    intercept = intercept - slope * centre / scale - logit(targets.mean())
    return Calibration(float(slope / scale), float(intercept))


def calibration_metrics(
    probabilities: np.ndarray, labels: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """The Brier score, the calibration intercept and slope, and outcomes in bins of equal size.

    The intercept is fitted with the slope held at 1 (Van Calster 2019). The intervals of both come from the
    sandwich variance, by patient. All arrays are (lesions,).
    """
    log_odds = logit(probabilities.clip(1e-12, 1 - 1e-12))
    intercept, intercept_ci = _first_weight(np.empty((len(labels), 0)), labels, patients, log_odds)
    slope, slope_ci = None, None
    if np.ptp(log_odds) > 1e-9 and 0 < empirical_auc(log_odds, labels) < 1:
        slope, slope_ci = _first_weight(log_odds[:, None], labels, patients, 0.0)
    edges = np.quantile(probabilities, np.linspace(0, 1, np.clip(len(labels) // 20, 2, 10) + 1)[1:-1])
    bin_of = np.searchsorted(edges, probabilities)
    return {
        "intercept": intercept,
        "intercept_ci": intercept_ci,
        "slope": slope,
        "slope_ci": slope_ci,
        "brier": ((probabilities - labels) ** 2).mean(),
        "brier_without_model": labels.var(),
        "mean_predicted": probabilities.mean(),
        "observed": labels.mean(),
        "bins": [
            {
                "lesions": inside.sum(),
                "cancers": labels[inside].sum(),
                "predicted": probabilities[inside].mean(),
                "observed": labels[inside].mean(),
                "observed_ci": proportion_interval(labels[inside], patients[inside]),
            }
            for inside in (bin_of == number for number in np.unique(bin_of))
        ],
    }


def _first_weight(
    x: np.ndarray, labels: np.ndarray, patients: np.ndarray, offsets: np.ndarray | float
) -> tuple[float, list[float]]:
    design, weights = np.column_stack([x, np.ones(len(x))]), fit_logistic(x, labels, offsets)
    fitted = logistic(design @ weights + offsets)
    influences = (labels - fitted) * (design @ np.linalg.pinv(_information(design, fitted))[0])
    return float(weights[0]), _interval(weights[0], influences, patients)


def mean_interval(values: np.ndarray, patients: np.ndarray) -> list[float]:
    """The 95% interval of the mean over lesions, by patient."""
    return _interval(values.mean(), (values - values.mean()) / len(values), patients)


def _interval(estimate: float, influences: np.ndarray, patients: np.ndarray) -> list[float]:
    count = len(np.unique(patients))
    error = np.sqrt((np.bincount(patients, influences) ** 2).sum() * count / (count - 1))
    margin = stdtrit(count - 1, 0.975) * error
    return [float(estimate - margin), float(estimate + margin)]


def net_benefit(biopsied: np.ndarray, labels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Vickers and Elkin's (2006) cancers found per lesion, less benign biopsies at each threshold's odds.

    `biopsied` is (thresholds, lesions), or (lesions,) for a choice that ignores the threshold.
    """
    found, needless = ((biopsied & (labels == label)).mean(-1) for label in (1, 0))
    return found - needless * thresholds / (1 - thresholds)
