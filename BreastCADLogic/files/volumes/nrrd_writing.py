"""Writes NRRD straight from arrays. SimpleITK would copy each one, and is slow to load for a small case."""

import gzip
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...imaging.grid import Grid

UNCALIBRATED_KEY = "BreastCAD_uncalibrated"
ALWAYS_COMPRESSED_BYTES = 500_000
WORTHWHILE_COMPRESSION = 20
"""Deflate takes a second on a noisy breast map, and is quick only where it saves this much."""
SAMPLED_ROWS = 97
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": " "})


def write_nrrd(
    path: Path,
    frames: Sequence[np.ndarray],
    grid: Grid,
    keys: Mapping[str, str],
    list_axis: int | None = None,
) -> None:
    """Write one volume, or several: voxel by voxel if `list_axis` is 0, one after another if it is 3."""
    dtype = np.result_type(*{frame.dtype for frame in frames})
    dtype = np.dtype({"?": "B", "e": "f"}.get(dtype.char, dtype.char)).newbyteorder("<")
    *steps, origin = (f"({','.join(map(repr, column))})" for column in grid.index_to_lps[:3].T.tolist())
    axes = [(str(grid.shape[axis]), steps[axis], "domain") for axis in (2, 1, 0)]
    if list_axis is not None:
        axes.insert(list_axis, (str(len(frames)), "none", "list"))
    sizes, directions, kinds = (" ".join(column) for column in zip(*axes, strict=True))
    compressed = _is_worth_compressing(frames)
    keys = {**keys} if grid.calibrated else {**keys, UNCALIBRATED_KEY: "true"}
    lines = [
        "NRRD0004",
        f"type: { {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) }",
        f"dimension: {len(axes)}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"kinds: {kinds}",
        "endian: little",
        f"encoding: {'gzip' if compressed else 'raw'}",
        f"space origin: {origin}",
        *(f"{key}:={value.translate(_ESCAPES)}" for key, value in keys.items()),
    ]
    planes = (plane for frame in frames for plane in frame)
    if list_axis == 0:
        planes = (np.stack(layers, axis=-1) for layers in zip(*frames, strict=True))
    with Path(path).open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        # No name or date in the gzip header, so equal images give equal files.
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if compressed else file as stream:
            stream.writelines(np.ascontiguousarray(plane, dtype).data for plane in planes)


def _is_worth_compressing(frames: Sequence[np.ndarray]) -> bool:
    if sum(frame.nbytes for frame in frames) <= ALWAYS_COMPRESSED_BYTES:
        return True
    volume = frames[-1]
    rows = np.random.default_rng(0).integers(volume.shape[0] * volume.shape[1], size=SAMPLED_ROWS)
    sample = volume[np.divmod(rows, volume.shape[1])].tobytes()
    return len(zlib.compress(sample, 1)) * WORTHWHILE_COMPRESSION < len(sample)
