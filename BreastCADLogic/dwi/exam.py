"""A diffusion-weighted exam."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..case.exam import Exam
from .scanner import BiasField, SignalLevels, bias_field, signal_levels

DRAWING_B = 1000


@dataclass(kw_only=True, eq=False)
class DwiExam(Exam):
    """A diffusion series, as `read_dwi` returns it: one `Image` in `frames` for each of `b_values`."""

    b_values: np.ndarray
    """One per frame in s/mm², distinct and rising: repeats and directions are already combined."""

    @property
    def backdrop(self) -> int:
        """The frame that lesions are shown and outlined on: the weighted one nearest b = 1000."""
        return 1 + int(np.abs(self.b_values[1:] - DRAWING_B).argmin())

    @cached_property
    def levels(self) -> SignalLevels:
        """The signal of air and of bright tissue."""
        return signal_levels(self.frames)

    @cached_property
    def bias_field(self) -> BiasField:
        """One for all frames, as separate fields would bend the decay."""
        return bias_field(self.frames[0], self.b_values[0], self.levels.least_tissue)
