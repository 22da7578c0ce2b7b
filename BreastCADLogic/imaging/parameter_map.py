"""An image of one measured quantity, with how to show it."""

from dataclasses import dataclass
from typing import Literal

from .image import Image

Palette = Literal["grey", "inferno", "viridis", "classes"]
INFERNO = ["#000004", "#210c4a", "#57106e", "#8a226a", "#bc3754", "#e45a31", "#f98e09", "#f9cb35", "#fcffa4"]
VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"]
PALETTES: dict[Palette, list[str]] = {"grey": ["#000000", "#ffffff"], "inferno": INFERNO, "viridis": VIRIDIS}
"""Evenly spaced colours, from the low end of a map's range to the high."""


@dataclass(frozen=True)
class MapClass:
    """One value of a map whose voxels are classes. 0 is always "nothing here"."""

    value: int
    title: str
    colour: str
    """As #rrggbb."""


@dataclass(frozen=True, eq=False)
class ParameterMap:
    name: str
    """The file's stem, such as `ktrans`."""
    title: str
    unit: str
    image: Image
    """float32 with NaN where undefined, or integers. A lesion's map lies on a crop of the exam's grid."""
    display_range: tuple[float, float] = (0.0, 1.0)
    palette: Palette = "inferno"
    classes: tuple[MapClass, ...] = ()
    headline: bool = False
    """Drawn over the key slices in reports; the first such map is the scene's first overlay."""
    projection: bool = False
    """One slice that sums up the volume, as a MIP does, and so is shown alone."""
    boundary: bool = False
    """Its voxels are the lesion as it was found within a mask that merely encloses it."""
    bin_width: float | None = None
    """A grey-level step that suits its values, for a pyradiomics parameter file that sets none."""
    view: int = 0
