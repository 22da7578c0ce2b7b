"""Turns a colour elastogram back into strain through its colour bar."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from .overlays import COLOUR_THRESHOLD
from .tissue import WHITE

BAR_STEPS = 256
MIN_BAR_PIXELS = 16
OPACITIES = np.linspace(1, 0.2, 41)
COLOUR_TOLERANCE = 45
"""The distance in RGB, at full opacity, past which a pixel's colour is not on the bar."""
_CHUNK_COLOURS = 2048


def read_colour_bar(rgb: np.ndarray | None, ends: Sequence[float]) -> np.ndarray:
    """The colours from the stiff end (X0, Y0) to the soft end (X1, Y1), of shape (step, 3)."""
    if rgb is None:
        raise InputError("A colour bar was given, but the elastogram is grey. Use “Stiff tissue is” instead.")
    stated = ",".join(f"{value:g}" for value in ends)
    if len(ends) != 4:
        raise InputError(f"The colour bar needs four numbers, X0,Y0,X1,Y1, not {stated}.")
    stiff, soft = np.reshape(ends, (2, 2))[:, ::-1]
    rows, columns, _ = rgb.shape
    length = int(np.abs(soft - stiff).max()) + 1
    if min(ends) < 0 or (np.maximum(stiff, soft) > (rows - 1, columns - 1)).any() or length < MIN_BAR_PIXELS:
        raise InputError(
            f"The colour bar {stated} must lie in the elastogram's {columns} x {rows} pixels and be at "
            f"least {MIN_BAR_PIXELS} long. Give the middle of its stiff end, then of its soft end."
        )
    colours = rgb[tuple(np.rint(np.linspace(stiff, soft, length)).astype(int).T)].astype(float)
    jumps = np.linalg.norm(np.diff(colours, axis=0), axis=1)
    spread = np.linalg.norm(np.ptp(colours, axis=0))
    is_grey = np.ptp(colours, axis=1).max() < COLOUR_THRESHOLD
    if is_grey or spread < 2 * COLOUR_TOLERANCE or jumps.max() > 100 or jumps.sum() > 8 * spread:
        raise InputError(
            f"The colours along {stated} are not those of a colour bar: they are grey, even or broken. "
            "Give two points inside the bar, at its stiff and its soft end."
        )
    steps = np.linspace(0, length - 1, BAR_STEPS)
    return np.stack([np.interp(steps, np.arange(length), channel) for channel in colours.T], axis=1)


def strain_from_colours(rgb: np.ndarray, bar: np.ndarray) -> np.ndarray:
    """Each pixel's place on the bar, from 0 (stiff) to 255, or NaN where its colour is not on it.

    Scanners blend the colours over the B-mode picture. That adds grey, which changes a pixel's brightness but
    not the differences between its channels, so once the opacity is known the colour can be recovered.
    """
    codes, which = np.unique(rgb @ np.array([1 << 16, 1 << 8, 1], np.int32), return_inverse=True)
    colours = (codes[:, None] >> np.array([16, 8, 0]) & 255).astype(np.float32)
    opacity = _opacity(colours[:: len(colours) // 200 + 1], bar)
    _check_unambiguous(bar, opacity)
    steps = []
    for some in np.array_split(colours, len(colours) // _CHUNK_COLOURS + 1):
        misfits = _squared_misfits(some, bar, opacity)
        on_bar = misfits.min(axis=1) <= (opacity * COLOUR_TOLERANCE) ** 2
        steps.append(np.where(on_bar, misfits.argmin(axis=1), np.nan))
    return (np.concatenate(steps) * WHITE / (BAR_STEPS - 1)).astype(np.float32)[which].reshape(rgb.shape[:2])


def _squared_misfits(colours: np.ndarray, bar: np.ndarray, opacity: float) -> np.ndarray:
    """From each colour to each step of the bar, blended over the grey that suits it best."""
    blended = (opacity * bar).astype(np.float32)
    squared = (colours**2).sum(axis=1)[:, None] - 2 * colours @ blended.T + (blended**2).sum(axis=1)
    excess = colours.mean(axis=1)[:, None] - blended.mean(axis=1)
    grey = np.clip(excess, 0, np.float32((1 - opacity) * WHITE))
    return np.maximum(squared - 3 * grey * (2 * excess - grey), 0)


def _opacity(colours: np.ndarray, bar: np.ndarray) -> float:
    """The highest opacity that explains the colours about as well as any."""
    colours = colours[np.ptp(colours, axis=1) > COLOUR_THRESHOLD / 2]
    if not len(colours):
        return 1.0
    nearest = np.sqrt([_squared_misfits(colours, bar, opacity).min(axis=1) for opacity in OPACITIES])
    misfits = np.minimum(nearest, COLOUR_TOLERANCE).mean(axis=1)
    return float(OPACITIES[np.argmax(misfits <= misfits.min() + 0.3)])


def _check_unambiguous(bar: np.ndarray, opacity: float) -> None:
    over_mid_grey = (opacity * bar + (1 - opacity) * WHITE / 2).astype(np.float32)
    steps, alike = np.nonzero(_squared_misfits(over_mid_grey, bar, opacity) < 1)
    if np.abs(steps - alike).max() > BAR_STEPS / 8:
        raise NotMeasurableError(
            f"At the elastogram's opacity of {opacity:.0%}, distant parts of its colour bar look alike. "
            "Export it opaque, or in grey."
        )
