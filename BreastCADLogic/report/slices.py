"""Key slices for reports: the exam, a map over it and the lesion's outline, in radiological orientation."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
from PIL.ImageColor import getrgb

from ..core.formatting import format_measurement
from ..imaging.grid import Grid, Window, relative_to
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..imaging.parameter_map import PALETTES, ParameterMap
from ..imaging.windows import overlap, size_of, start_of

OVERLAY_OPACITY = 0.75
_LONGEST_SIDE_PIXELS = 900
LESION_GREY = 0.6
"""How bright a bright lesion's median is shown, so that its inner pattern has room on both sides."""
# By the patient axis across the plane: its name, then the patient direction that runs down and to the right.
_PLANES = (
    ("Sagittal", (0, 0, -1), (0, 1, 0), "A", "P"),
    ("Coronal", (0, 0, -1), (1, 0, 0), "R", "L"),
    ("Axial", (0, 1, 0), (1, 0, 0), "R", "L"),
)


@dataclass(frozen=True)
class Plane:
    """How to cut a volume across one array axis and turn the cut for display."""

    across: int
    down: int = 1
    right: int = 2
    flip_down: bool = False
    flip_right: bool = False
    name: str = ""
    side_letters: tuple[str, ...] = ()

    @classmethod
    def anatomical(cls, grid: Grid, across: int) -> "Plane":
        name, down_lps, right_lps, *letters = _PLANES[int(np.abs(grid.axes_lps[:, across]).argmax())]
        downward, rightward = np.array(down_lps) @ grid.axes_lps, np.array(right_lps) @ grid.axes_lps
        down, right = sorted({0, 1, 2} - {across}, key=lambda axis: -abs(downward[axis]))
        return cls(across, down, right, downward[down] < 0, rightward[right] < 0, name, tuple(letters))

    def turn(self, one_slice: np.ndarray) -> np.ndarray:
        turned = one_slice.transpose(self.across, self.down, self.right)[0]
        return turned[:: -1 if self.flip_down else 1, :: -1 if self.flip_right else 1]


@dataclass(frozen=True)
class Caliper:
    ends: np.ndarray
    """(end, xy), as a tile measures them."""
    text: str


@dataclass(frozen=True)
class Tile:
    """One picture, as the template draws it. Places are in mm, or in pixels without calibration."""

    caption: str
    layers: list[str]
    """PNG files in base 64: the grey picture, then any map."""
    pixel: np.ndarray
    """Width and height of one pixel."""
    size: np.ndarray
    outline_path: str
    """In pixels."""
    calipers: list[Caliper]
    labels: dict[str, np.ndarray]
    side_letters: tuple[str, ...]
    scale_bar_mm: float | None
    legend: ParameterMap | None


def widest_cut(mask: Mask, window: Window, across: int) -> Window:
    """`window`, narrowed to the slice in which the lesion is largest."""
    areas = mask.voxels.sum(axis=tuple({0, 1, 2} - {across}))
    index = mask.window[across].start + int(np.median(np.flatnonzero(areas == areas.max())))
    return tuple(slice(index, index + 1) if axis == across else span for axis, span in enumerate(window))


def grey_window(image: Image, window: Window, mask: Mask) -> tuple[float, float]:
    """The signal shown as black and as white about a lesion."""
    low, high = np.percentile(np.nan_to_num(image.voxels[window]), (0.2, 99.9))
    lesion = np.median(np.nan_to_num(image.voxels[mask.window][mask.voxels]))
    return float(low), float(max(high, low + (lesion - low) / LESION_GREY))


def draw_tile(
    caption: str,
    image: Image,
    cut: Window,
    plane: Plane,
    *,
    grey_range: Sequence[float] | None = None,
    outline: Mask | None = None,
    measured: Mask | None = None,
    overlay: ParameterMap | None = None,
    labels_lps: Mapping[str, np.ndarray] | None = None,
) -> Tile:
    """One slice, with `outline` drawn round a lesion, calipers across `measured`, and labelled points."""
    grid = image.grid
    pixel = grid.spacing_mm[[plane.right, plane.down]]
    grey = plane.turn(image.voxels[cut])
    size = pixel * grey.shape[::-1]
    step = -(-max(grey.shape) // _LONGEST_SIDE_PIXELS)
    grey = np.nan_to_num(grey[::step, ::step].astype(np.float32))
    low, high = grey_range or np.percentile(grey, (0.2, 99.9))
    layers = [255 * np.clip((grey - low) / ((high - low) or 1), 0, 1)]
    if overlay:
        values = values_in(overlay.image.voxels, grid.window_of(overlay.image.grid), cut)
        layers.append(_coloured(plane.turn(values)[::step, ::step], overlay))

    def section(mask: Mask) -> np.ndarray:
        return plane.turn(values_in(mask.voxels, mask.window, cut) == 1)

    def place(point_lps: np.ndarray) -> np.ndarray:
        offset = pixel * (grid.to_index(point_lps) - start_of(cut) + 0.5)[[plane.right, plane.down]]
        return np.where([plane.flip_right, plane.flip_down], size - offset, offset)

    bars_mm = [bar for bar in (1, 5, 10, 20, 50) if bar < size[0] / 3 and grid.calibrated]
    return Tile(
        caption=caption,
        layers=[_png(layer) for layer in layers],
        pixel=pixel,
        size=size,
        outline_path=_edges(section(outline)) if outline else "",
        calipers=calipers(section(measured), pixel) if measured and grid.calibrated else [],
        labels={text: place(point) for text, point in (labels_lps or {}).items()},
        side_letters=plane.side_letters,
        scale_bar_mm=max(bars_mm, default=None),
        legend=overlay,
    )


def calipers(inside: np.ndarray, pixel_mm: np.ndarray) -> list[Caliper]:
    """A section's longest diameter, and the longest at right angles to it, between pixel centres."""
    points = (np.argwhere(inside)[:, ::-1] + 0.5) * pixel_mm
    if len(points) < 2:
        return []
    # The longest chord joins the two extremes in some direction; a degree's step finds it to 0.004%.
    angles = np.radians(np.arange(180))
    is_last_in_row = np.diff(points[:, 1], append=np.inf) > 0
    rim = points[is_last_in_row | np.roll(is_last_in_row, 1)]
    shadows = rim @ np.array([np.cos(angles), np.sin(angles)])
    longest = shadows[:, np.ptp(shadows, axis=0).argmax()]
    chords = [rim[[longest.argmin(), longest.argmax()]]]
    along = np.diff(chords[0], axis=0)[0]
    along /= np.linalg.norm(along)
    across = np.array([-along[1], along[0]])
    # Strips a pixel wide, side by side along the longest diameter.
    strips = np.rint(points @ along / pixel_mm.max()).astype(int)
    reach = points @ across
    widest = max(np.unique(strips), key=lambda strip: np.ptp(reach[strips == strip]))
    ends = reach[strips == widest].min(), reach[strips == widest].max()
    chords.append(np.outer(ends, across) + widest * pixel_mm.max() * along)
    lengths_mm = [float(np.linalg.norm(np.diff(chord, axis=0))) for chord in chords]
    return [
        Caliper(chord, format_measurement(mm, "mm"))
        for chord, mm in zip(chords, lengths_mm, strict=True)
        if mm
    ]


def _png(pixels: np.ndarray) -> str:
    png = io.BytesIO()
    PIL.Image.fromarray(pixels.round().astype(np.uint8)).save(png, "PNG", compress_level=3)
    return base64.b64encode(png.getvalue()).decode()


def values_in(block: np.ndarray, block_window: Window, cut: Window) -> np.ndarray:
    """What `block` has of `cut`, with NaN elsewhere."""
    values = np.full(size_of(cut), np.nan, np.float32)
    shared = overlap(block_window, cut)
    if size_of(shared).all():
        values[relative_to(shared, cut)] = block[relative_to(shared, block_window)]
    return values


def _coloured(values: np.ndarray, shown: ParameterMap) -> np.ndarray:
    """RGBA from 0 to 255, clear where the map has no value."""
    colours = np.zeros((*values.shape, 4))
    for kind in shown.classes:
        colours[values == kind.value] = (*getrgb(kind.colour), 255 * OVERLAY_OPACITY)
    if not shown.classes:
        known, stops = ~np.isnan(values), np.array([getrgb(colour) for colour in PALETTES[shown.palette]])
        levels = np.linspace(*shown.display_range, len(stops))
        colours[known, :3] = np.transpose([np.interp(values[known], levels, channel) for channel in stops.T])
        colours[known, 3] = 255 * OVERLAY_OPACITY
    return colours


def _edges(inside: np.ndarray) -> str:
    """An SVG path along the pixel edges between inside and outside."""
    padded = np.pad(inside, 1)
    across = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1]).tolist()
    down = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1]).tolist()
    return "".join([f"M{x} {y}h1" for y, x in across] + [f"M{x} {y}v1" for y, x in down])
