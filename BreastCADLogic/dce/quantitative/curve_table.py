"""The Tofts model's curves at the frame times, tabulated over kep and delay so that no voxel needs its own.

A fit needs only inner products: of each voxel with the curves at the nearest node, and of those curves with
each other, which are known beforehand. Between nodes the curves are taken to be linear.
"""

import numpy as np

from ...fitting.newton import TINY, Bounds
from ...fitting.voxels import best_row, even_slices
from .response import Response

NODE_STEPS = (0.08, 0.5)
"""In ln kep and in seconds. Curves between the nodes are then right to about 0.1%."""
LEAST_START_KEP_PER_MIN = 0.03
START_STEPS = (0.47, 2.0)
"""Of the coarse grid that is searched first."""
BLOCK_VALUES = 100_000
"""So many fit in the processor's cache."""


class CurveTable:
    """Five curves for each node: tissue, plasma, tissue by ln kep, tissue by delay and plasma by delay."""

    def __init__(self, response: Response, times_s: np.ndarray, bounds: Bounds, *, extended: bool) -> None:
        self._response, self._times_s, self._extended = response, times_s[:, np.newaxis], extended
        self._low, high = np.array([bounds.low, bounds.high], np.float32)[..., np.newaxis]
        self._intervals = np.ceil((high - self._low).ravel() / NODE_STEPS).astype(int)
        self._steps = (
            np.maximum(high - self._low, 1e-6) / self._intervals.clip(1).astype(np.float32)[:, np.newaxis]
        )
        # Nodes are filled when first needed. The others take no memory.
        count = int(np.prod(self._intervals + 1))
        self._curves = np.zeros((count, 5 if self._intervals[1] else 3, len(times_s)), np.float32)
        self._grams, self._is_filled = np.zeros((5, 5, count), np.float32), np.zeros(count, bool)

        ends = np.array([[np.log(LEAST_START_KEP_PER_MIN), bounds.low[1]], bounds.high]).T
        self._start_log_kep, self._start_delays_s = (
            np.linspace(first, last, int(np.ceil((last - first) / step)) + 1, dtype=np.float32)
            for (first, last), step in zip(ends, START_STEPS, strict=True)
        )
        log_kep, delays_s = np.meshgrid(self._start_log_kep, self._start_delays_s, indexing="ij")
        tissue, plasma = response.at(self._times_s - delays_s.ravel(), log_kep.ravel())
        lengths = np.linalg.norm(tissue, axis=0) + TINY
        tissue /= lengths
        overlaps = np.sum(tissue * plasma, axis=0)
        plasma -= overlaps * tissue
        rests = np.linalg.norm(plasma, axis=0) + TINY
        # What plasma adds to tissue is orthogonal to it, so the sums of squares that they explain add up.
        self._atoms = np.hstack([tissue, plasma / rests][: 1 + extended]).T.astype(np.float32, order="C")
        # Any more of it for each unit of tissue would take a negative ve.
        self._most_plasma = (rests / (overlaps.clip(0) + 1e-9)).astype(np.float32)[:, np.newaxis]
        self._ktrans_per_tissue = (np.exp(log_kep) / lengths.reshape(log_kep.shape)).astype(np.float32)

    def search(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Try a coarse grid on float32 curves of shape (voxel, frame).

        Returns each voxel's best (ln kep, delay), and for each kep of the grid and each voxel the most sum of
        squares that it explains, and about which Ktrans that takes.
        """
        parts = even_slices(len(curves), max(BLOCK_VALUES // len(self._atoms), 256))
        position, delay_nodes, gains, tissue = (
            np.concatenate(each, axis=-1)
            for each in zip(*(self._search(curves[part]) for part in parts), strict=True)
        )
        ktrans = np.sqrt(tissue) * self._ktrans_per_tissue.take(delay_nodes, axis=1)
        log_kep = np.interp(position, np.arange(len(gains)), self._start_log_kep)
        # ve is at most 1, so kep is at least Ktrans.
        log_kep = np.fmax(log_kep, np.log(ktrans[position.astype(np.intp), np.arange(len(curves))]))
        return np.array([log_kep, self._start_delays_s[delay_nodes]], np.float32), gains, ktrans

    def _search(self, curves: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best place among the keps and the delays; and by kep, what all and what tissue explain."""
        keps, delays = self._ktrans_per_tissue.shape
        explained, voxels = self._atoms @ curves.T, np.arange(len(curves))
        explained.clip(0, np.inf, out=explained)
        if self._extended:
            along, across = np.split(explained, 2)
            np.minimum(across, along * self._most_plasma, out=across)
        np.square(explained, out=explained)
        parts = explained.reshape(1 + self._extended, keps, delays, len(voxels))
        tissue, both = parts[0], parts[-1]
        if self._extended:
            both += tissue
        gains = both.max(axis=1)
        # Delays are compared at the best kep, as two can fit alike, on either side of the bolus.
        middle = best_row(gains).clip(1, keps - 2)
        places = ((middle - 1) * delays + np.arange(delays)[:, np.newaxis]) * len(voxels) + voxels
        before, peak, after = (both[side:].take(places) for side in range(3))
        slope, bend = (after - before) / 2, np.maximum(2 * peak - before - after, TINY)
        summit = (slope / bend).clip(-1, 1)
        delay = best_row(peak + summit * (slope - summit * bend / 2))
        at_delay = delay * len(voxels) + voxels
        return middle + summit.take(at_delay), delay, gains, tissue.reshape(keps, -1).take(at_delay, axis=1)

    def products(self, parameters: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inner products of the five curves at `parameters`, of shape (2, voxel).

        Returns those with the voxels' own `curves`, as (5, voxel), and with each other, as (5, 5, voxel).
        """
        places = np.rint((parameters - self._low) / self._steps)
        by_kep, by_delay = parameters - self._low - places * self._steps
        nodes = (places[0] * (self._intervals[1] + 1) + places[1]).astype(np.intp)
        if (new := np.unique(nodes[~self._is_filled.take(nodes)])).size:
            self._fill(new)
        with_voxel = np.zeros((5, len(nodes)), np.float32)
        for part in even_slices(len(nodes), BLOCK_VALUES // self._curves[0].size + 1):
            table = self._curves.take(nodes[part], axis=0)
            with_voxel[: table.shape[1], part] = np.einsum("vkf,vf->vk", table, curves[part]).T
        grams = self._grams.take(nodes, axis=2)
        for rows in (with_voxel, grams, grams[:2].swapaxes(0, 1)):
            rows[0] += by_kep * rows[2] + by_delay * rows[3]
            rows[1] += by_delay * rows[4]
        return with_voxel, grams

    def _fill(self, nodes: np.ndarray) -> None:
        log_kep, delays_s = self._low + self._steps * np.divmod(nodes, self._intervals[1] + 1)
        times_s, (by_kep, by_delay) = self._times_s - delays_s, np.divide(NODE_STEPS, 2)
        own, faster, slower, later, earlier = (
            np.array(self._response.at(times_s - delay_s, log_kep + more))
            for more, delay_s in ((0, 0), (by_kep, 0), (-by_kep, 0), (0, by_delay), (0, -by_delay))
        )
        slopes = (faster - slower)[:1] / NODE_STEPS[0], (later - earlier) / NODE_STEPS[1]
        curves = np.concatenate([own, *slopes]).transpose(2, 0, 1)
        self._curves[nodes] = curves[:, : self._curves.shape[1]]
        self._grams[..., nodes] = (curves @ curves.swapaxes(1, 2)).T
        self._is_filled[nodes] = True
