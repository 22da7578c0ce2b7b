"""Simulated fitting problems and SciPy's answers to them. The formulas here share no code with the models."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from BreastCADLogic.dce.quantitative import parker_blood
from BreastCADLogic.dce.tofts import ToftsModel
from BreastCADLogic.dwi.models import IvimModel, KurtosisModel, StretchedModel

TIMES_S = (np.arange(16) - 3.5) * 42
B_VALUES = np.array([0, 10, 25, 50, 75, 100, 150, 200, 400, 800, 1000, 1500, 2500.0])


def tofts(times_s, ktrans, kep):
    minutes = np.maximum(times_s, 0) / 60
    washout = np.exp(-kep * minutes)
    fast = 3.99 / 8.77 * (np.exp(-0.144 * minutes) - washout) / (kep - 0.144)
    return ktrans * (fast + 4.78 / 8.77 * (np.exp(-0.011 * minutes) - washout) / (kep - 0.011))


FINE_S = np.arange(0, 420, 0.5)
PLASMA_MM = parker_blood(FINE_S) / 0.58


def quantitative(times_s, kep, ve, vp=0, delay_s=0):
    """By the trapezoid rule."""
    decay = np.exp(-kep * FINE_S / 60)
    uptake = np.convolve(PLASMA_MM, decay)[: len(FINE_S)] - (PLASMA_MM + PLASMA_MM[0] * decay) / 2
    return np.interp(times_s - delay_s, FINE_S, ve * kep * uptake / 120 + vp * PLASMA_MM, left=0)


def ivim(b, s0, d, d_star, f):
    return s0 * ((1 - f) * np.exp(-b * d) + f * np.exp(-b * d_star))


def kurtosis(b, s0, d, k):
    return s0 * np.exp(-b * d + (b * d) ** 2 * k / 6)


def stretched(b, s0, ddc, alpha):
    return s0 * np.exp(-((b * ddc) ** alpha))


@dataclass(frozen=True)
class Problem:
    model: Callable
    formula: Callable
    axis: np.ndarray
    ranges: dict
    """Of the simulated parameters, in the formula's order."""
    bounds: tuple
    start: tuple
    snr: float
    highest_fitted: float = np.inf

    def changed(self, axis=None, snr=None, **ranges):
        axis = self.axis if axis is None else np.array(axis, float)
        return replace(self, axis=axis, snr=snr or self.snr, ranges=self.ranges | ranges)

    def simulate(self, count, seed=0):
        """True parameters and noisy curves: Gaussian noise on enhancement, Rician noise on signal."""
        random = np.random.default_rng(seed)
        truth = np.column_stack([random.uniform(*span, 3 * count) for span in self.ranges.values()])
        if "k" in self.ranges:
            # The kurtosis formula can climb back above S₀, which no diffusion signal does.
            truth = truth[truth[:, 1] * truth[:, 2] * self.axis.max() <= 6]
        truth = truth[:count]
        curves = self.curves(truth)
        if "s0" not in self.ranges:
            return truth, curves + random.normal(0, 100 / self.snr, curves.shape)
        noise = random.normal(0, 1 / self.snr, (2, *curves.shape)) * truth[:, :1]
        return truth, np.hypot(curves + noise[0], noise[1])

    def curves(self, parameters):
        return self.formula(self.axis, *parameters.T[..., np.newaxis])

    def parameters(self, fit):
        return np.column_stack([getattr(fit, name.replace("d_star", "raw_d_star")) for name in self.ranges])

    def used(self, fit):
        """The points that the fit kept, per curve."""
        highest = getattr(fit, "b_limit", np.full(len(fit.status), self.highest_fitted))
        return self.axis <= highest[:, np.newaxis]

    def residuals(self, parameters, curves, used):
        return np.square(np.where(used, self.curves(parameters) - curves, 0)).sum(axis=1)

    def scipy_fit(self, curves, used, starts=None):
        """Bounded least squares, one curve at a time, from the usual start or from `starts`."""
        fitted = []
        for index, (curve, kept) in enumerate(zip(curves, used, strict=True)):
            scale = np.array(self.start, float)
            if "s0" in self.ranges:
                scale[0] = curve.max()

            def misfit(scaled, axis=self.axis[kept], values=curve[kept], scale=scale):
                return self.formula(axis, *(scaled * scale)) - values

            start = np.ones(len(scale)) if starts is None else starts[index] / scale
            fitted.append(least_squares(misfit, start, bounds=np.array(self.bounds) / scale).x * scale)
        return np.array(fitted)

    def residual_ratios(self, curves, fit, starts=None):
        """The fit's sum of squares over SciPy's on the same points, and SciPy's parameters."""
        used = self.used(fit)
        reference = self.scipy_fit(curves, used, starts)
        ours = self.residuals(self.parameters(fit), curves, used)
        return ours / self.residuals(reference, curves, used), reference


S0 = {"s0": (200, 2000)}
TOFTS = Problem(
    ToftsModel,
    tofts,
    TIMES_S,
    {"ktrans": (30, 300), "kep": (0.05, 1.5)},
    ((0, 0), (np.inf, 10)),
    (100, 0.5),
    20,
)
IVIM = Problem(
    IvimModel,
    ivim,
    B_VALUES,
    S0 | {"d": (0.5e-3, 2.2e-3), "d_star": (0.008, 0.06), "f": (0.03, 0.3)},
    ((0, 1e-5, 5e-3, 0), (np.inf, 4e-3, 0.2, 1)),
    (1, 1e-3, 0.02, 0.1),
    50,
    highest_fitted=1000,
)
KURTOSIS = Problem(
    KurtosisModel,
    kurtosis,
    B_VALUES,
    S0 | {"d": (0.6e-3, 1.8e-3), "k": (0.4, 1.2)},
    ((0, 1e-5, 0), (np.inf, 4e-3, 3)),
    (1, 1e-3, 0.8),
    50,
)
STRETCHED = Problem(
    StretchedModel,
    stretched,
    B_VALUES,
    S0 | {"ddc": (0.5e-3, 2.2e-3), "alpha": (0.5, 1)},
    ((0, 1e-5, 0.1), (np.inf, 4e-3, 1)),
    (1, 1e-3, 0.8),
    50,
)
PROBLEMS = {"Tofts": TOFTS, "IVIM": IVIM, "Kurtosis": KURTOSIS, "Stretched": STRETCHED}
