"""The lesion at a point: what enhances at least halfway from its surroundings' level to its own."""

import numpy as np
from scipy import ndimage

from ...imaging.coarse import dilated
from ...imaging.grid import Window
from ...imaging.mask import Mask, indices_of
from ...imaging.windows import start_of
from ..dynamics import Dynamics, noise_sd
from .regions import filled, nearest_component, parted_at_neck, sprawls, without_vessels

FRAME_TIMES_S = (60, 120, 180)
"""Later, normal gland catches up with a lesion."""
SMOOTHING_MM = (0.4, 0.8, 1.2)
"""The least is taken that lifts the lesion clear of the noise, since smoothing costs detail."""
CLEAR_CONTRAST_TO_NOISE = 9.0
CLICK_MM = 2.0
"""How far a click may miss."""
LEAST_CONTRAST_TO_NOISE = 4.0
LEAST_RISE_SHARE = 0.15
"""Of the signal before contrast."""
RIM_MM = 3.0
RIM_PERCENTILE = 70
"""Where the rim is part fat and part gland, the gland is what the lesion must be told from."""
BRIGHTEST_RIM_SHARE = 0.6
"""Of a region's rise. A brighter rim is more of the lesion, about a hot spot."""
CORE_SHARE = 0.7
"""Of the rise at the click. The lesion grows from this core, so that it does not start by flooding gland."""
WALL_SHARE = 0.3
"""Of a necrotic lesion's rise. Its wall may be thinner than a voxel, and then is this faint in places."""
MOST_ROUNDS = 6


class SearchBox:
    """A block of the exam about a click. Its masks and indices are on its own grid."""

    def __init__(self, dynamics: Dynamics, window: Window, click: np.ndarray) -> None:
        block = dynamics.crop(window)
        self.grid, self.click, self.baseline = block.grid, click - start_of(window), block.baseline
        frames = sorted({dynamics.timeline.nearest(time_s) for time_s in FRAME_TIMES_S})
        rise = np.mean([block.signal(frame) for frame in frames], axis=0) - block.baseline
        rise[~np.isfinite(rise)] = 0
        near = self.grid.about(self.click, 12)
        noise = noise_sd(rise[near], block.baseline[near] > 0, dynamics.grid.slice_axis)
        # The click is on the lesion, however small, or else inside its wall.
        brightest = max(np.percentile(rise[self.grid.about(self.click, mm)], 95) for mm in (CLICK_MM, 6))
        for width_mm in SMOOTHING_MM:
            sigmas = width_mm / self.grid.spacing_mm * np.greater(self.grid.shape, 1)
            gain = np.sqrt(np.maximum(2 * np.sqrt(np.pi) * sigmas, 1).prod())
            if (brightest - 1.65 * noise) * gain > CLEAR_CONTRAST_TO_NOISE * noise:
                break
        self.rise = ndimage.gaussian_filter(rise, sigmas, truncate=2.5)
        """The smoothed mean of the early subtractions. Unlike S/S₀ it is quiet in dark fat."""
        self.noise = noise / gain

    def lesion(self, edge_share: float, *, mass: bool) -> Mask | None:
        """The lesion that holds the click, if there is one.

        Its edge lies `edge_share` of the way from the rise of the rim about it to its own. Both levels are
        measured again until the edge settles, so it hardly matters where the click fell.
        """
        if not (found := self._start()):
            return None
        start, level = found
        threshold = CORE_SHARE * level
        for _ in range(MOST_ROUNDS):
            piece = self._piece(threshold, start, mass=mass)
            window = self.grid.grow(piece.window, RIM_MM)
            inside, rise = piece.within(window), self.rise[window]
            own, rim = rise[inside & (rise > threshold)], rise[dilated(inside, self.grid, RIM_MM) & ~inside]
            if not (own.size and rim.size):
                break
            level = float(np.median(own))
            around = min(float(np.percentile(rim, RIM_PERCENTILE)), BRIGHTEST_RIM_SHARE * level)
            previous, threshold = threshold, around + edge_share * (level - around)
            if abs(threshold - previous) < 0.02 * level:
                break
        if mass and not self._holds_click(piece):
            piece = self._piece(WALL_SHARE * level, start, mass=True)
        if mass and sprawls(piece):
            piece = parted_at_neck(piece, self.click)
        return piece if self._holds_click(piece) else None

    def _holds_click(self, piece: Mask) -> bool:
        return bool(piece.within(self.grid.whole)[self._about_click(CLICK_MM)].any())

    def _start(self) -> tuple[np.ndarray, float] | None:
        """A typical enhancing voxel by the click, or else of the nearest wall about it, and its rise.

        The brightest one might belong to a vessel.
        """
        reach_mm = CLICK_MM
        while True:
            window = self._about_click(reach_mm)
            rise, baseline = self.rise[window], self.baseline[window]
            least = np.maximum(LEAST_RISE_SHARE * baseline, LEAST_CONTRAST_TO_NOISE * self.noise)
            enhancing = (rise > least) & (baseline > 0)
            if enhancing.mean() > (0.2 if reach_mm == CLICK_MM else 0.03):
                voxels, rises = indices_of(enhancing) + start_of(window), rise[enhancing]
                level = float(np.percentile(rises, 70))
                away_mm = np.linalg.norm((voxels - self.click) * self.grid.spacing_mm, axis=1)
                return voxels[np.where(rises >= 0.9 * level, away_mm, np.inf).argmin()], level
            if window == self.grid.whole:
                return None
            reach_mm *= 1.5

    def _about_click(self, reach_mm: float) -> Window:
        reach = np.floor(reach_mm / self.grid.spacing_mm + 1e-6) * self.grid.spacing_mm
        return self.grid.about(self.click, reach)

    def _piece(self, threshold: float, start: np.ndarray, *, mass: bool) -> Mask:
        above = Mask.from_voxels(nearest_component(self.rise >= threshold, start, self.grid), self.grid)
        window = self.grid.grow(above.window, self.grid.spacing_mm)
        # Filled first, the thin wall of a necrotic centre is not mistaken for a vessel.
        solid = filled(above.within(window), mass=mass)
        body = without_vessels(solid, start - start_of(window), self.grid, mass=mass)
        return Mask.from_voxels(body, self.grid, window)

    def viable(self, piece: Mask) -> np.ndarray:
        """The voxels of `piece`, filling its window, that are no necrotic centre or gap."""
        rise = self.rise[piece.window]
        bright = np.percentile(rise[piece.voxels], 85)
        return piece.voxels & (rise >= bright - abs(bright) / 2)

    def surroundings_share(self, piece: Mask) -> float:
        """The rise of the brightest tenth of the tissue 2 to 6 mm from `piece`, as a share of its own."""
        window = self.grid.grow(piece.window, 6)
        inside, own = piece.within(window), np.percentile(self.rise[piece.window][self.viable(piece)], 60)
        around = self.rise[window][dilated(inside, self.grid, 6) & ~dilated(inside, self.grid, 1.5)]
        return float(np.percentile(around, 90) / own) if around.size else 0.0
