"""The Tofts model of percent enhancement, as used by Newell et al., Eur Radiol 20:771 (2010).

Its Ktrans is the initial slope of enhancement in %/min. It is not the transfer constant in 1/min, which needs
concentrations: see `quantitative`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from ..core.errors import InputError
from ..fitting.profile import Profile
from ..fitting.voxels import Columns, Fit, ProtocolError, Status, along_frames, fit_voxels, frame_axis

PLASMA_CURVES = {
    "slow": ((3.99, 0.144), (4.78, 0.011)),
    "medium": ((24.0, 3.0), (6.2, 0.016)),
    "fast": ((92.0, 5.3), (6.4, 0.016)),
}
"""The amplitude (kg/L) and rate (1/min) of each of two exponentials."""
KEP_MAX_PER_MIN = 10.0
MIN_POST_CONTRAST_FRAMES = 3
DRIFT_PERCENT = 10.0
"""A step in signal smaller than this is more likely gain drift or motion than very fast uptake."""
CHI_SQUARED = 3.841
"""At 95% confidence, for one parameter."""
LEAST_NOISE = 0.01
"""As a share of the curve's RMS. A few points can fit closely by chance, which is no certainty."""
MOST_NOISE = 0.1
"""Likewise, unless the residual shows more. With one spare point, an F test alone would rule nothing out."""
UNEXPLAINED_SHARE = 0.5
"""A fit that leaves so much of the sum of squares is of noise, which must not pass for very fast uptake."""


def plasma_terms(plasma_curve: str) -> tuple[tuple[float, float], ...]:
    if plasma_curve not in PLASMA_CURVES:
        raise InputError(f"There is no plasma curve {plasma_curve!r}. Use {', '.join(PLASMA_CURVES)}.")
    return PLASMA_CURVES[plasma_curve]


def mean_decay(x: np.ndarray) -> np.ndarray:
    """(1 − exp(−x))/x for x ≥ 0. It stays exact at 0, where kep meets a plasma rate."""
    exponent = -1e-300 - x
    return np.expm1(exponent) / exponent


def residual_limit(
    times_s: np.ndarray, n_parameters: int, least: np.ndarray, energy: np.ndarray
) -> np.ndarray:
    """The largest residual within a 95% profile interval, from the `least` and the curve's sum of squares."""
    # Subtracting the pre-contrast mean costs one degree of freedom.
    freedom = len(times_s) - n_parameters - int(times_s.min() <= 0)
    per_frame = CHI_SQUARED / int(np.count_nonzero(times_s > 0))
    f_test = np.maximum(float(fdtri(1, freedom, 0.95)) / freedom * least, per_frame * LEAST_NOISE**2 * energy)
    most = np.maximum(per_frame * MOST_NOISE**2 * energy, CHI_SQUARED / freedom * least)
    return least + np.minimum(f_test, most)


def tofts_enhancement(
    times_s: ArrayLike, ktrans: ArrayLike, kep: ArrayLike, plasma_curve: str = "slow"
) -> np.ndarray:
    """The curves that `ToftsModel` fits.

    Parameters
    ----------
    times_s : (frames,) array
        Since injection.
    ktrans, kep : (...) arrays
        In %/min and 1/min.
    plasma_curve : {"slow", "medium", "fast"}

    Returns
    -------
    (..., frames) array
        Percent enhancement.

    Examples
    --------
    >>> tofts_enhancement([0, 60, 120], ktrans=100, kep=0.5).round(1).tolist()
    [0.0, 75.8, 116.8]
    """
    minutes = np.maximum(np.asarray(times_s, float), 0) / 60
    terms, kep = plasma_terms(plasma_curve), along_frames(kep)
    uptake = sum(
        amplitude * np.exp(-np.minimum(kep, rate) * minutes) * mean_decay(np.abs(kep - rate) * minutes)
        for amplitude, rate in terms
    )
    return along_frames(ktrans) * minutes * uptake / sum(amplitude for amplitude, _ in terms)


@dataclass(frozen=True, kw_only=True, eq=False)
class ToftsFit(Fit):
    """The bounded least-squares values. Where `status` is UNDETERMINED, any larger kep fits as well."""

    model: "ToftsModel"
    ktrans: np.ndarray
    """%/min."""
    kep: np.ndarray
    """1/min."""

    def predict(self, times_s: ArrayLike | None = None) -> np.ndarray:
        """Percent enhancement at `times_s`, by default the model's."""
        times_s = self.model.times_s if times_s is None else times_s
        return tofts_enhancement(times_s, self.ktrans, self.kep, self.model.plasma_curve)


class ToftsModel:
    """Least squares of Ktrans ≥ 0, in %/min, and kep from 0 to `kep_max` per minute.

    Parameters
    ----------
    times_s : (frames,) array
        From injection to the middle of each frame; at most 0 before contrast.
    plasma_curve : {"slow", "medium", "fast"}
    """

    def __init__(
        self, times_s: ArrayLike, plasma_curve: str = "slow", *, kep_max: float = KEP_MAX_PER_MIN
    ) -> None:
        self.times_s = frame_axis(times_s, "The frame times")
        self.plasma_curve = plasma_curve
        self.kep_max = kep_max
        n_post = len(set(self.times_s[self.times_s > 0]))
        if n_post < MIN_POST_CONTRAST_FRAMES:
            raise ProtocolError(
                f"The Tofts fit needs at least {MIN_POST_CONTRAST_FRAMES} post-contrast frames; "
                f"the exam has {n_post}."
            )
        if not 0 < kep_max <= 1000:
            raise InputError(f"kep_max must be above 0 and at most 1000 per minute, not {kep_max}.")
        self._drift_energy = n_post * DRIFT_PERCENT**2
        # Curves change in proportion to kep below this rate, and to its logarithm above.
        self._kep_scale = min(60 / float(self.times_s.max()), 1.0)
        self._profile = Profile(
            lambda x: tofts_enhancement(self.times_s, 1, self._kep(x), plasma_curve),
            0,
            np.log1p(kep_max / self._kep_scale),
        )

    def fit(self, percent_enhancement: ArrayLike) -> ToftsFit:
        """Fit curves of shape (..., frames).

        Returns
        -------
        ToftsFit
            `ktrans` in %/min, `kep` in 1/min, `r_squared` and `status`, each of shape (...).
        """
        return ToftsFit(model=self, **fit_voxels(self._solve, percent_enhancement, len(self.times_s)))

    def kep_lower_limit(self, percent_enhancement: ArrayLike) -> np.ndarray:
        """The lower end of each curve's 95% interval for kep (1/min), from the profile of its residual."""

        def solve(curves: np.ndarray) -> Columns:
            optimum = self._profile.best(curves)
            limit = residual_limit(self.times_s, 2, optimum.residual, optimum.energy)
            lowest = self._profile.lowest_within(curves, optimum, limit)
            return {"kep": np.where(np.isfinite(optimum.energy), self._kep(lowest), np.nan)}

        return fit_voxels(solve, percent_enhancement, len(self.times_s))["kep"]

    def _solve(self, curves: np.ndarray) -> Columns:
        optimum = self._profile.best(curves)
        ktrans, kep = optimum.amplitude, self._kep(optimum.x)
        residual, energy = optimum.residual, optimum.energy
        kep[optimum.at_high] = self.kep_max
        kep[ktrans == 0] = 0
        is_open = optimum.residual_at_high <= residual_limit(self.times_s, 2, residual, energy)
        flat = (is_open & (energy < self._drift_energy)) | (residual >= UNEXPLAINED_SHARE * energy)
        missing = ~np.isfinite(energy)
        status = np.full(len(curves), Status.FITTED, np.uint8)
        status[optimum.at_low] = Status.AT_BOUND
        status[is_open] = Status.UNDETERMINED
        status[flat] = Status.NO_SIGNAL
        status[missing], ktrans[missing], kep[missing] = Status.NOT_FINITE, np.nan, np.nan
        return {"ktrans": ktrans, "kep": kep, "r_squared": optimum.r_squared, "status": status}

    def _kep(self, x: np.ndarray) -> np.ndarray:
        return self._kep_scale * np.expm1(x)
