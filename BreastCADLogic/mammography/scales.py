"""Edges and lines of a patch at one Gaussian scale."""

from functools import cache, cached_property

import numpy as np
from scipy import ndimage

TRUNCATE_SIGMAS = 4


class Scale:
    """Derivatives at one σ. A direction is a complex number x + iy, and a line's is that squared."""

    def __init__(self, grey: np.ndarray, step_mm: float, sigma_mm: float) -> None:
        self.sigma_mm = sigma_mm
        self._kernels = kernels = _derivative_kernels(sigma_mm, step_mm)
        self._down_columns = cache(lambda order: ndimage.correlate1d(grey, kernels[order], 0))

    def _derivative(self, order_y: int, order_x: int) -> np.ndarray:
        return ndimage.correlate1d(self._down_columns(order_y), self._kernels[order_x], 1)

    @cached_property
    def smooth(self) -> np.ndarray:
        return self._derivative(0, 0)

    @cached_property
    def gradient(self) -> np.ndarray:
        """Per mm, pointing to brighter."""
        return self._derivative(0, 1) + 1j * self._derivative(1, 0)

    @cached_property
    def _hessian(self) -> tuple[np.ndarray, np.ndarray]:
        """The Hessian times σ², as its trace and the part that has a direction."""
        xx, xy, yy = (self._derivative(*orders) for orders in ((0, 2), (1, 1), (2, 0)))
        return (xx + yy) * self.sigma_mm**2, (xx - yy + 2j * xy) * self.sigma_mm**2

    @property
    def laplacian(self) -> np.ndarray:
        """σ²(λ₁ + λ₂): negative on bright detail."""
        return self._hessian[0]

    @cached_property
    def anisotropy(self) -> np.ndarray:
        """σ²(λ₂ − λ₁)."""
        return np.abs(self._hessian[1])

    @cached_property
    def ridge(self) -> np.ndarray:
        """σ²·max(0, −λ₁ − |λ₂|), which is high on a bright line and 0 on a blob."""
        return np.maximum(np.minimum(-self.laplacian, self.anisotropy), 0)

    @cached_property
    def line_direction(self) -> np.ndarray:
        """exp(2iθ) of λ₂'s eigenvector, which runs along a bright line."""
        return self._hessian[1] / np.maximum(self.anisotropy, np.finfo(np.float32).tiny)


def _derivative_kernels(sigma_mm: float, step_mm: float) -> list[np.ndarray]:
    """Orders 0 to 2, exact on parabolas. SciPy's are not once truncated, and would see lines in flat grey."""
    reach = round(TRUNCATE_SIGMAS * sigma_mm / step_mm)
    offsets_mm = np.arange(-reach, reach + 1) * step_mm
    gaussian = np.exp(-0.5 * (offsets_mm / sigma_mm) ** 2)
    gaussian /= gaussian.sum()
    first = offsets_mm * gaussian
    second = (offsets_mm**2 - gaussian @ offsets_mm**2) * gaussian
    return [gaussian, first / (first @ offsets_mm), 2 * second / (second @ offsets_mm**2)]
