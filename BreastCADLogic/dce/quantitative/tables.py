"""The Tofts model's curves, tabulated over kep and delay so that no voxel needs its own."""

import numpy as np

from ...fitting.newton import TINY, Bounds
from ...fitting.voxels import best_row, even_slices
from ..tofts import mean_decay
from .input_function import InputFunction

KEP_BOUNDS_PER_MIN = (0.001, 20.0)
RESPONSE_LOG_KEP = np.log(np.geomspace(*KEP_BOUNDS_PER_MIN, 256))
TIME_STEP_S = 0.25
MOST_TIME_STEPS = 8000
NODE_STEPS = (0.08, 0.5)
"""In ln kep and in seconds. Curves between the nodes are then right to about 0.1%."""
LEAST_START_KEP_PER_MIN = 0.03
START_STEPS = (0.47, 2.0)
"""Of the coarse grid that is searched first."""
BLOCK_VALUES = 100_000
"""So many fit in the processor's cache."""


class Response:
    """The concentrations in plasma and in the extravascular space, kep·(plasma ∗ exp(−kep·t))."""

    def __init__(self, input_function: InputFunction, first_s: float, last_s: float) -> None:
        """Tabulate from `first_s`, before which there is no contrast, to `last_s`."""
        step_s = max(TIME_STEP_S, (last_s - first_s) / MOST_TIME_STEPS)
        # Injection lies on a node, and the table starts with zeros, which serve for every earlier time.
        self._times_s = step_s * np.arange(np.floor(first_s / step_s) - 2, np.ceil(last_s / step_s) + 2)
        self.plasma = np.array(input_function(self._times_s), float)
        self.plasma[:2] = 0

        # Exact where the plasma curve is straight between nodes.
        decay = np.exp(RESPONSE_LOG_KEP) * step_s / 60
        remaining, mean_remaining = np.exp(-decay), mean_decay(decay)
        self._tissue = np.outer(self.plasma, 1 - mean_remaining)
        self._tissue[1:] += np.outer(self.plasma[:-1], mean_remaining - remaining)
        for earlier, later in zip(self._tissue, self._tissue[1:], strict=False):
            later += remaining * earlier

    def at(self, times_s: np.ndarray, log_kep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Tissue and plasma, at times and keps that broadcast against each other."""
        (row, later), (column, faster) = _cell(times_s, self._times_s), _cell(log_kep, RESPONSE_LOG_KEP)
        corner, tissue = row * len(RESPONSE_LOG_KEP) + column, self._tissue
        before, after = _between(tissue, corner, faster), _between(tissue[1:], corner, faster)
        return before + later * (after - before), _between(self.plasma, row, later)


class StartGrid:
    """A coarse grid of kep and delay, on all of which every voxel is tried."""

    def __init__(self, response: Response, times_s: np.ndarray, box: Bounds, *, extended: bool) -> None:
        lows = np.log(LEAST_START_KEP_PER_MIN), box.low[1]
        self._log_kep, self._delays_s = (
            np.linspace(low, high, int(np.ceil((high - low) / step)) + 1, dtype=np.float32)
            for low, high, step in zip(lows, box.high, START_STEPS, strict=True)
        )
        shifted_s = times_s - self._delays_s[:, np.newaxis]
        tissue, plasma = response.at(shifted_s, self._log_kep[:, np.newaxis, np.newaxis])
        lengths = np.linalg.norm(tissue, axis=2, keepdims=True) + TINY
        tissue /= lengths
        # What plasma adds to tissue is orthogonal to it, so the sums of squares that they explain add up.
        overlaps = np.sum(tissue * plasma, axis=2, keepdims=True)
        rests = np.linalg.norm(plasma - overlaps * tissue, axis=2, keepdims=True) + TINY
        self._tissue, self._plasma = tissue.astype(np.float32), plasma.astype(np.float32)
        self._overlaps, self._per_rest = overlaps.astype(np.float32), (1 / rests).astype(np.float32)
        # Any more of it for each unit of tissue would take a negative ve.
        self._most_plasma = (rests / (overlaps.clip(0) + 1e-9)).astype(np.float32)
        self._ktrans_per_tissue = (np.exp(self._log_kep)[:, np.newaxis] / lengths[..., 0]).astype(np.float32)
        self._extended = extended

    def search(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Try float32 curves of shape (voxel, frame).

        Returns each voxel's best (ln kep, delay), and for each kep of the grid and each voxel the most sum of
        squares that it explains, and about which Ktrans that takes.
        """
        parts = even_slices(len(curves), BLOCK_VALUES // max(2 * len(self._delays_s), len(self._log_kep)))
        found = zip(*(self._search(curves[part]) for part in parts), strict=True)
        position, delay, gains, tissue = (np.concatenate(each, axis=-1) for each in found)
        ktrans = tissue * self._ktrans_per_tissue.take(delay, axis=1)
        log_kep = np.interp(position, np.arange(len(gains)), self._log_kep)
        # ve is at most 1, so kep is at least Ktrans.
        log_kep = np.fmax(log_kep, np.log(ktrans[position.astype(np.intp), np.arange(len(curves))]))
        return np.array([log_kep, self._delays_s[delay]], np.float32), gains, ktrans

    def _search(self, curves: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best place among the keps and the delays; and by kep, the gain and the amount of tissue."""
        (keps, delays), voxels = self._ktrans_per_tissue.shape, np.arange(len(curves))
        tissue = (self._tissue.reshape(keps * delays, -1) @ curves.T).reshape(keps, delays, len(voxels))
        explained, with_plasma = np.empty_like(tissue), self._plasma @ curves.T
        # One kep at a time stays in the cache. `across` is the part of the plasma curve that tissue lacks.
        for kep, along in enumerate(tissue):
            np.square(along.clip(0, np.inf, out=along), out=explained[kep])
            if self._extended:
                across = with_plasma - self._overlaps[kep] * along
                across *= self._per_rest[kep]
                np.minimum(across.clip(0, np.inf, out=across), along * self._most_plasma[kep], out=across)
                explained[kep] += np.square(across, out=across)
        gains = explained.max(axis=1)
        # Delays are compared at the best kep, as two can fit alike, on either side of the bolus.
        middle = best_row(gains).clip(1, keps - 2)
        places = np.add.outer(np.arange(delays) * len(voxels), (middle - 1) * delays * len(voxels) + voxels)
        before, peak, after = (explained[side:].take(places, mode="clip") for side in range(3))
        slope, bend = (after - before) / 2, (2 * peak - before - after).clip(TINY, np.inf)
        summit = (slope / bend).clip(-1, 1)
        delay = best_row(peak + summit * (slope - summit * bend / 2))
        at_delay = delay * len(voxels) + voxels
        return middle + summit.take(at_delay), delay, gains, tissue.reshape(keps, -1).take(at_delay, axis=1)


class CurveTable:
    """Five curves for each node: tissue, plasma, tissue by ln kep, tissue by delay and plasma by delay.

    A fit needs only inner products: of each voxel with the curves at the nearest node, and of those curves
    with each other, which are known beforehand. Between nodes the curves are taken to be linear.
    """

    def __init__(self, response: Response, times_s: np.ndarray, box: Bounds) -> None:
        self._response, self._times_s = response, times_s
        self._low, high = np.array([box.low, box.high], np.float32)[..., np.newaxis]
        self._intervals = np.ceil((high - self._low).ravel() / NODE_STEPS).astype(int)
        self._steps = np.maximum(high - self._low, 1e-6) / np.float32(self._intervals.clip(1)[:, np.newaxis])
        # Nodes are filled when first needed. The others take no memory.
        count = int(np.prod(self._intervals + 1))
        self._curves = np.zeros((count, 5 if self._intervals[1] else 3, len(times_s)), np.float32)
        self._grams, self._is_filled = np.zeros((5, 5, count), np.float32), np.zeros(count, bool)

    def products(self, parameters: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inner products of the five curves at `parameters`, of shape (2, voxel).

        Returns those with the voxels' own `curves`, as (5, voxel), and with each other, as (5, 5, voxel).
        """
        places = np.rint((parameters - self._low) / self._steps)
        by_kep, by_delay = parameters - self._low - places * self._steps
        nodes = (places[0] * (self._intervals[1] + 1) + places[1]).astype(np.intp)
        new, step = np.unique(nodes[~self._is_filled.take(nodes)]), BLOCK_VALUES // self._curves[0].size + 1
        for first in range(0, len(new), step):
            self._fill(new[first : first + step])
        with_voxel = np.zeros((5, len(nodes)), np.float32)
        for part in even_slices(len(nodes), step):
            table = self._curves.take(nodes[part], axis=0)
            with_voxel[: table.shape[1], part] = np.einsum("vkf,vf->vk", table, curves[part]).T
        grams = self._grams.take(nodes, axis=2, mode="clip")
        for rows in (with_voxel, grams, grams[:2].swapaxes(0, 1)):
            rows[0] += by_kep * rows[2] + by_delay * rows[3]
            rows[1] += by_delay * rows[4]
        return with_voxel, grams

    def _fill(self, nodes: np.ndarray) -> None:
        log_kep, delays_s = self._low + self._steps * np.divmod(nodes, self._intervals[1] + 1)
        at, times_s = self._response.at, self._times_s[:, np.newaxis] - delays_s
        (kep_step, delay_step), halves = NODE_STEPS, np.reshape([-0.5, 0.5], (2, 1, 1))
        # Central differences, from half a step on either side.
        by_kep = np.diff(at(times_s, log_kep + halves * kep_step)[0], axis=0) / kep_step
        by_delay = np.diff(at(times_s - halves * delay_step, log_kep), axis=1)[:, 0] / delay_step
        curves = np.concatenate([at(times_s, log_kep), by_kep, by_delay]).transpose(2, 0, 1)
        self._curves[nodes] = curves[:, : self._curves.shape[1]]
        self._grams[..., nodes] = (curves @ curves.swapaxes(1, 2)).T
        self._is_filled[nodes] = True


def _cell(values: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The one of evenly spaced `nodes` below each value, and the share of the way to the next."""
    position = np.maximum((values - nodes[0]) / (nodes[1] - nodes[0]), 0)
    below = np.minimum(position.astype(np.intp), len(nodes) - 2)
    return below, position - below


def _between(table: np.ndarray, first: np.ndarray, share: np.ndarray) -> np.ndarray:
    below = table.take(first, mode="clip")
    return below + share * (table.ravel()[1:].take(first, mode="clip") - below)
