"""What the readers of DCE and diffusion exams share."""

from .grid import Grid


def sampling_of(grid: Grid) -> dict[str, float | str]:
    """The voxel size, as models compare it with their training data."""
    return {"slice_thickness_mm": round(float(grid.spacing_mm[grid.slice_axis]), 3)}
