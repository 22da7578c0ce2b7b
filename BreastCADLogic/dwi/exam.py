"""A diffusion-weighted exam."""

from dataclasses import dataclass

import numpy as np

from ..case.exam import Exam


@dataclass(kw_only=True, eq=False)
class DwiExam(Exam):
    b_values: np.ndarray
    """One per frame in s/mm², distinct and rising: repeats and directions are already combined."""
