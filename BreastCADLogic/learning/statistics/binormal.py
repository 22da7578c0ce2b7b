"""The binormal ROC curve, TPF = Φ(a + b·Φ⁻¹(FPF)), by maximum likelihood on ranks (Metz 1998)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from .roc import class_counts, empirical_auc

MOST_CATEGORIES = 20
_LOG_SLOPE_LIMIT = 3.0


@dataclass(frozen=True)
class Binormal:
    a: float
    b: float

    @property
    def az(self) -> float:
        return float(ndtr(self.a / np.hypot(1, self.b)))

    def sensitivity(self, false_positive_rates: np.ndarray) -> np.ndarray:
        return ndtr(self.a + self.b * ndtri(false_positive_rates))


def fit_binormal(scores: np.ndarray, labels: np.ndarray) -> Binormal | None:
    """None where the data do not determine the curve, as with perfect separation."""
    counts = _categories(np.array(class_counts(scores, labels))[:, ::-1])
    below = counts.cumsum(1)[:, :-1] / counts.sum(1, keepdims=True)
    if counts.shape[1] < 3 or not ((below > 0) & (below < 1)).all(0).any():
        return None
    a = np.sqrt(2) * ndtri(np.clip(empirical_auc(scores, labels), 0.01, 0.99))
    pooled_cuts = ndtri(counts.sum(0).cumsum()[:-1] / counts.sum())
    cuts = pooled_cuts * np.hypot(1, a / 2) + a * labels.mean()
    start = np.concatenate([[a, 0, cuts[0]], np.log(np.diff(cuts))])
    bounds = [(-50, 50), (-_LOG_SLOPE_LIMIT, _LOG_SLOPE_LIMIT), (-50, 50)] + [(-15, 5)] * (len(cuts) - 1)
    fit = minimize(_deviance, start, (counts,), jac=True, bounds=bounds, options={"ftol": 1e-12})
    if abs(fit.x[1]) >= _LOG_SLOPE_LIMIT:
        return None
    return Binormal(float(fit.x[0]), float(np.exp(fit.x[1])))


def _categories(counts: np.ndarray) -> np.ndarray:
    """Merge (2, rising scores) counts into runs of one class, then the smallest neighbours, to 20 at most."""
    only = np.where(counts.all(0), -1, counts.argmax(0))
    starts = np.flatnonzero(np.append(True, (only[1:] != only[:-1]) | (only[1:] < 0)))
    sizes = np.add.reduceat(counts.sum(0), starts)
    while len(starts) > MOST_CATEGORIES:
        first = (sizes[:-1] + sizes[1:]).argmin()
        sizes[first] += sizes[first + 1]
        starts, sizes = np.delete(starts, first + 1), np.delete(sizes, first + 1)
    return np.add.reduceat(counts, starts, axis=1)


def _deviance(parameters: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the log likelihood and its gradient. The parameters are a, log b, the first cut and log gaps."""
    a, b, gaps = parameters[0], np.exp(parameters[1]), np.exp(parameters[3:])
    cuts = parameters[2] + np.append(0, gaps.cumsum())
    deviates = np.array([cuts, b * cuts - a])
    shares = np.maximum(np.diff(ndtr(deviates), prepend=0, append=1), 1e-100)
    benign, cancers = np.diff(counts / shares) * np.exp(-(deviates**2) / 2) / np.sqrt(2 * np.pi)
    from_each_cut_up = (benign + b * cancers)[::-1].cumsum()[::-1]
    slopes = [-cancers.sum(), b * cancers @ cuts, from_each_cut_up[0], *(gaps * from_each_cut_up[1:])]
    return -float((counts * np.log(shares)).sum()), np.array(slopes)
