"""Voxels that travel with their geometry."""

from dataclasses import dataclass

import numpy as np

from .grid import Grid, Window


@dataclass(frozen=True, eq=False)
class Image:
    """A scalar volume, or a picture as a volume of one slice."""

    voxels: np.ndarray
    """Shape (slice, row, column), of any real type. Often a view: never write to it."""
    grid: Grid

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"Voxels of shape {self.voxels.shape} do not fill a grid of {self.grid.shape}.")

    def crop(self, window: Window) -> "Image":
        return Image(self.voxels[window], self.grid.crop(window))
