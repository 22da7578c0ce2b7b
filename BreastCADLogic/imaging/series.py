"""What the readers of DCE and diffusion exams share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from .alignment import has_default_place
from .grid import Grid
from .volume_files import Volumes, read_volumes


def read_series(paths: Sequence[Path]) -> Volumes:
    """`read_volumes`, for an exam whose lengths will be reported in mm."""
    volumes = read_volumes(paths)
    grid = volumes.frames[0].grid
    if has_default_place(grid) and np.allclose(grid.spacing_mm, 1) and not volumes.synthetic:
        raise InputError(
            f"{paths[0].name} has voxels of 1 mm at the origin, as when an array is saved without its "
            "geometry, so every size would be wrong. Save it with its voxel size and its position."
        )
    return volumes


def sampling_of(grid: Grid) -> dict[str, float | str]:
    """The voxel size, as models compare it with their training data."""
    return {"slice_thickness_mm": round(float(grid.spacing_mm[grid.slice_axis]), 3)}
