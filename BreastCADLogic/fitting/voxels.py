"""What every model shares: checks of its input, the status of a fit, and running a solver over any voxels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError, NotMeasurableError

Columns = Mapping[str, np.ndarray]
"""One value per voxel under each name."""


class ProtocolError(InputError, NotMeasurableError):
    """An acquisition that cannot support a model: bad input to the model, an omission to an analysis."""


class Status(IntEnum):
    """How far a voxel's fit can be trusted. It starts at 1, because 0 in a map means "nothing here"."""

    FITTED = 1
    AT_BOUND = 2
    UNDETERMINED = 3
    NO_SIGNAL = 4
    TOO_FEW_POINTS = 5
    NOT_CONVERGED = 6
    NOT_FINITE = 7


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """Arrays have the shape of the input without its last axis; one curve gives scalars."""

    r_squared: np.ndarray
    """1 − SSres/SStot over the points fitted; NaN for a constant curve."""
    status: np.ndarray
    """`Status` values, as uint8."""


def real_array(values: ArrayLike, title: str) -> np.ndarray:
    """`values` as an array of any real type, without a copy where it is one already."""
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "fiub" else np.array(array.tolist(), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{title} must be real numbers in rows of equal length ({error}).") from None


def frame_axis(values: ArrayLike, title: str) -> np.ndarray:
    """What tells the frames apart, such as their times, as a checked copy."""
    axis = real_array(values, title).astype(float)
    if axis.ndim != 1 or axis.size == 0:
        raise InputError(f"{title} have shape {axis.shape}. Give a list with one number per frame.")
    if not np.isfinite(axis).all():
        raise InputError(f"{title} include {axis[~np.isfinite(axis)][0]}. Give a finite number per frame.")
    return axis


def fit_voxels(
    solve: Callable[..., Columns],
    curves: ArrayLike,
    n_frames: int,
    chunk_voxels: int = 65_536,
    **per_voxel: ArrayLike,
) -> dict[str, Any]:
    """Join what `solve(chunk, **per_voxel)` gives for chunks of shape (voxels, frames)."""
    array = real_array(curves, "The curves")
    if array.shape[-1:] != (n_frames,):
        raise InputError(
            f"The curves have shape {array.shape}, but the model has {n_frames} frames. "
            "Put voxels on the first axes and frames on the last."
        )
    shape = array.shape[:-1]
    rows = array.reshape(-1, n_frames)
    extras = {name: _per_voxel(values, name, shape) for name, values in per_voxel.items()}
    results: dict[str, np.ndarray] = {}
    # Empty and non-finite voxels run through the same arithmetic; their status tells them apart.
    with np.errstate(all="ignore"):
        for chunk in even_slices(len(rows), chunk_voxels):
            solved = solve(rows[chunk], **{name: values[chunk] for name, values in extras.items()})
            for name, values in solved.items():
                if name not in results:
                    results[name] = np.empty(len(rows), np.uint8 if name == "status" else float)
                results[name][chunk] = values
    return {name: values.reshape(shape)[()] for name, values in results.items()}


def even_slices(count: int, most: int) -> list[slice]:
    """At least one slice; together they cover `count` items, and none is much shorter than the rest."""
    parts = max(-(-count // most), 1)
    return [slice(part * count // parts, (part + 1) * count // parts) for part in range(parts)]


def r_squared(residual: np.ndarray, total: np.ndarray) -> np.ndarray:
    """From the sums of squares about the fit and about the mean."""
    explained = 1 - residual / total
    explained[~(total > 0)] = np.nan
    return explained


def along_frames(parameter: ArrayLike) -> np.ndarray:
    """A parameter with a last axis added, to broadcast against the frames."""
    return np.asarray(parameter, float)[..., np.newaxis]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per voxel, of curves of shape (frames, voxels)."""
    return np.einsum("fv,fv->v", first, second)


def best_row(scores: np.ndarray) -> np.ndarray:
    """`argmax(axis=0)` without its mispredicted branches, at twice the speed. NaN gives row 0."""
    rows = np.arange(len(scores), dtype=np.min_scalar_type(len(scores)))
    is_best = (scores == scores.max(axis=0)).view(np.uint8)
    return (is_best * rows[:, np.newaxis]).max(axis=0).astype(np.intp)


def _per_voxel(values: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = real_array(values, name)
    if array.shape not in ((), shape):
        raise InputError(f"{name} has shape {array.shape}. Give one number, or one per curve: {shape}.")
    return np.broadcast_to(array, shape).reshape(-1)
