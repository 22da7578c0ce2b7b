"""How a region enhances, and whether that is the breast's own background enhancement."""

from functools import cached_property

import numpy as np

from ...imaging.coarse import binned
from ...imaging.grid import Grid
from ...imaging.mask import Mask
from ..anatomy import exam_anatomy
from ..exam import DceExam
from ..motion import exam_dynamics
from ..settings import DceSettings
from .regions import solidity

EARLY_S, LATE_S = 90, 450
COARSE_MM = 1.8
PERSISTENT, CLEARLY_PERSISTENT, CREEPING = 1.1, 1.3, 2.0
"""The late rise over the early one, from which a curve is still rising."""
SLOW_SHARE = 0.5
"""Of the signal before contrast. A smaller early rise is slow, as in BI-RADS."""
FAR_MM = 70.0
"""Tissue this far from a region's centre is in the other breast, or at least no part of the same lesion."""
FOCUS_ML, LARGE_ML = 0.065, 10
"""Balls of 5 mm and 27 mm."""
LARGEST_SLOW_ML, LARGEST_PERSISTENT_ML = 60, 250
"""Balls of 5 cm and 8 cm."""


class SearchedExam:
    """An exam in which lesions are sought, with its motion corrected."""

    def __init__(self, exam: DceExam, settings: DceSettings) -> None:
        self.anatomy, self.dynamics = exam_anatomy(exam, settings), exam_dynamics(exam, settings)
        timeline = self.dynamics.timeline
        timeline.require_pre()
        self.frames = (timeline.first_post - 1, timeline.nearest(EARLY_S), timeline.nearest(LATE_S))
        """Before contrast, early and late."""
        self.edge_share = 1 / (1 + np.sqrt(1 / settings.membership_threshold - 1))
        """Where, from the rim's rise to the lesion's, a voxel's fuzzy membership reaches the threshold."""

    @cached_property
    def coarse(self) -> tuple[Grid, np.ndarray, np.ndarray, np.ndarray]:
        """Block means of the baseline and of the early and late rise, all 0 outside the breasts."""
        frames = self.dynamics.crop(self.anatomy.window).frames
        before, early, late = (binned(frames[at], COARSE_MM) for at in self.frames)
        baseline = before.voxels * self.anatomy.breast_mask(before.grid)
        early_rise, late_rise = ((each.voxels - baseline) * (baseline > 0) for each in (early, late))
        return before.grid, baseline, early_rise, late_rise


class EnhancingRegion:
    """A region, with the measures that tell a lesion from normal tissue.

    Its signal is the mean over `viable`, which fills the mask's window. `surroundings_share` is how much
    the tissue about it rises, as a share of its own rise.
    """

    def __init__(self, exam: SearchedExam, mask: Mask, viable: np.ndarray, surroundings_share: float) -> None:
        self.exam, self.mask, self.surroundings_share = exam, mask, surroundings_share
        self.volume_ml = mask.count * mask.grid.voxel_volume_mm3 / 1000
        block = exam.dynamics.crop(mask.window)
        signals = np.array([block.signal(frame)[viable] for frame in exam.frames])
        self.baseline, early, late = np.nan_to_num(signals * np.isfinite(signals).all(0)).mean(1).tolist()
        self.early_rise, self.late_rise = early - self.baseline, late - self.baseline
        self.late_over_early = max(self.late_rise / self.early_rise, 0.1) if self.early_rise > 0 else np.inf

    @cached_property
    def like_tissue_ml(self) -> float:
        """The volume of distant breast tissue that enhances about as much or more, and still rises."""
        (grid, *parts), least = self.exam.coarse, 0.8 * self.early_rise
        bright = np.flatnonzero(parts[1] > max(least, 0))
        baseline, early, late = (part.take(bright) for part in parts)
        like = (late > np.maximum(early, 0.8 * self.late_rise)) & (early * self.baseline > least * baseline)
        points_lps = grid.to_lps(np.column_stack(np.unravel_index(bright[like], grid.shape)))
        far = np.linalg.norm(points_lps - self.mask.centre_lps, axis=1) > FAR_MM
        return int(far.sum()) * grid.voxel_volume_mm3 / 1000

    @cached_property
    def share_in_breast(self) -> float:
        grid = self.mask.grid.crop(self.mask.window)
        return float(self.exam.anatomy.breast_mask(grid)[self.mask.voxels].mean())

    @property
    def is_slow(self) -> bool:
        return bool(self.early_rise < SLOW_SHARE * self.baseline)

    @property
    def is_in_chest(self) -> bool:
        """A small region outside the breast may be a lymph node."""
        return self.volume_ml > LARGE_ML and self.share_in_breast < 0.2

    @cached_property
    def is_gland(self) -> bool:
        """Gland keeps rising and is no distinct mass, and it is slow or has its like in the other breast."""
        if self.late_over_early < PERSISTENT:
            return False
        # The more ragged a region, the more it must outshine its surroundings to count as distinct.
        merges = solidity(self.mask) < self.surroundings_share
        creeps = self.is_slow or self.late_over_early > CREEPING
        largest_ml = LARGEST_SLOW_ML if creeps else LARGEST_PERSISTENT_ML
        if (merges and self.is_slow) or self.volume_ml > largest_ml:
            return True
        if self.volume_ml > LARGE_ML and self.late_over_early > CLEARLY_PERSISTENT:
            return self.like_tissue_ml > self.volume_ml / 2
        is_faint_focus = self.volume_ml < FOCUS_ML and self.surroundings_share > 1 / 3
        return (merges or is_faint_focus) and self.like_tissue_ml > max(2 * self.volume_ml, 0.5)
