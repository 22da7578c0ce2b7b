"""A 2D picture in the one form that every file format is brought to."""

from dataclasses import dataclass, field

import numpy as np

from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.image import Image
from ..dicom.source import DicomSource

PixelSize = tuple[float, float]
"""Width and height of a pixel in mm."""

PICTURE_REMEDY = "Give a DICOM image, or a PNG, JPEG, TIFF, BMP, PGM, NRRD or NIfTI file."
DAMAGED_PICTURE = "{} is truncated or damaged. Export it again."
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
USUAL_FULL_SCALES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))


@dataclass(frozen=True)
class Region:
    """A calibrated pane of an ultrasound frame. Corners are in pixels and inclusive."""

    x0: int
    y0: int
    x1: int
    y1: int
    pixel_mm: PixelSize

    def contains(self, x: float, y: float) -> bool:
        return self.x0 - 0.5 <= x <= self.x1 + 0.5 and self.y0 - 0.5 <= y <= self.y1 + 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Picture:
    image: Image
    """One slice of grey values; bright is dense or echogenic. Uncalibrated unless one pixel size holds."""
    full_scale: float
    """The value of white. Black is 0."""
    rgb: np.ndarray | None = None
    """uint8 of shape (row, column, 3), if any pixel is not grey."""
    regions: tuple[Region, ...] = ()
    """The calibrated tissue panes; none where the user stated the pixel size."""
    is_stretched: bool = False
    """The file gives no pixel size, but says that its pixels are not square."""
    frame_count: int = 1
    """How many frames the file holds, of which this is one."""
    modality: str = ""
    """DICOM's code, such as MG or US; empty for other formats."""
    for_processing: bool = False
    """Raw detector values, not the image that is read."""
    image_type: frozenset[str] = frozenset()
    """The words of DICOM's ImageType. This field and the next five are empty for other formats."""
    body_part: str = ""
    has_contrast: bool = False
    laterality: str = ""
    patient: int | None = field(default=None, repr=False)
    """Equal for pictures of one patient within one process; it means nothing outside it."""
    study: int | None = field(default=None, repr=False)
    synthetic: bool = False
    source: DicomSource | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def pixel_mm(self) -> PixelSize | None:
        """The size of the grid's pixels; None if it is unknown or differs between regions."""
        _, height_mm, width_mm = self.image.grid.spacing_mm.tolist()
        return (width_mm, height_mm) if self.image.grid.calibrated else None

    def pixel_mm_at(self, x: float, y: float) -> PixelSize | None:
        """The pixel size at one place; None outside the calibrated regions, or where they disagree."""
        if not self.regions:
            return self.pixel_mm
        return common_pixel_size([region for region in self.regions if region.contains(x, y)])


def common_pixel_size(regions: list[Region]) -> PixelSize | None:
    if regions and np.allclose([region.pixel_mm for region in regions], regions[0].pixel_mm, rtol=1e-3):
        return regions[0].pixel_mm
    return None


def picture_grid(rows: int, columns: int, pixel_mm: PixelSize | None) -> Grid:
    width_mm, height_mm = pixel_mm or (1.0, 1.0)
    return Grid.axial((1, rows, columns), (1.0, height_mm, width_mm), calibrated=pixel_mm is not None)


def split_colour(pixels: np.ndarray, full_scale: float) -> tuple[np.ndarray, np.ndarray | None]:
    """Grey values, and 8-bit RGB if there is any colour, from (row, column) or (row, column, channel)."""
    if pixels.ndim == 2:
        return pixels, None
    red = pixels[..., 0]
    # One or two channels are grey and its opacity.
    if pixels.shape[-1] < 3 or (np.array_equal(red, pixels[..., 1]) and np.array_equal(red, pixels[..., 2])):
        return np.ascontiguousarray(red), None
    rgb = pixels[..., :3]
    grey = rgb @ LUMA_WEIGHTS
    if pixels.dtype.kind != "f":
        grey = np.rint(grey).astype(pixels.dtype)
    if full_scale != 255:
        rgb = np.rint(rgb * np.float32(255 / full_scale))
    return grey, rgb.astype(np.uint8)


def chroma(rgb: np.ndarray) -> np.ndarray:
    """The largest channel less the smallest: 0 for grey. `np.ptp` is slow along so short an axis."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)


def from_black(pixels: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    """Values that start at black = 0, and their full scale, where the file does not state its depth.

    12-bit values are often kept in 16-bit files, so the scale is the smallest usual one that holds them.
    """
    darkest, brightest = float(pixels.min()), float(pixels.max())
    if not np.isfinite([darkest, brightest]).all():
        raise InputError(f"{name} holds NaN or infinite pixels. Export the picture with its stored values.")
    if darkest < 0:
        pixels, brightest = pixels.astype(np.float32) - np.float32(darkest), brightest - darkest
    if pixels.dtype.kind == "f" and brightest <= 1:
        return pixels, 1.0
    return pixels, float(next((scale for scale in USUAL_FULL_SCALES if scale >= brightest), brightest))


def frame_index(frame: int | None, frame_count: int, name: str) -> int:
    """The index of the user's frame, which is counted from 1 and is needed only where there are several."""
    if frame_count == 1:
        return 0
    if frame is None:
        raise InputError(
            f"{name} holds {frame_count} frames or slices, as a cine loop or tomosynthesis does. "
            "Choose the one that shows the lesion with “Frame”, counting from 1."
        )
    if not 1 <= frame <= frame_count:
        raise InputError(f"{name} has frames 1 to {frame_count}, so there is no frame {frame}.")
    return frame - 1
