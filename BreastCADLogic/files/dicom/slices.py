"""One 2D image of a series: a classic file, a frame of an enhanced file, or a tile of a mosaic."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ...core import limits
from .source import StoredFile

# fmt: off
Keyword = Literal[
    "MediaStorageSOPClassUID", "TransferSyntaxUID", "SOPClassUID", "SOPInstanceUID", "Modality",
    "Manufacturer", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "SeriesInstanceUID",
    "SeriesNumber", "SeriesDescription", "AcquisitionNumber", "InstanceNumber", "ReferencedSegmentNumber",
    "ImageType", "FrameType", "ComplexImageComponent", "LossyImageCompression", "ImageComments",
    "FrameAcquisitionDateTime", "AcquisitionDateTime", "AcquisitionTime", "ContentTime", "SeriesTime",
    "TriggerTime", "TemporalPositionIdentifier", "TemporalPositionIndex", "AcquisitionDuration",
    "FrameAcquisitionDuration", "ContrastBolusStartTime", "ContrastBolusAgent",
    "ScanningSequence", "ScanOptions", "SequenceName", "RepetitionTime", "EchoTime", "EffectiveEchoTime",
    "FlipAngle", "MagneticFieldStrength", "DiffusionBValue", "DiffusionDirectionality",
    "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness",
    "SpacingBetweenSlices", "Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated",
    "BitsStored", "PixelRepresentation", "RescaleSlope", "RescaleIntercept", "PixelPaddingValue",
    "PixelPaddingRangeLimit", "FrameAcquisitionNumber", "NumberOfTemporalPositions",
    # Private attributes, and the fields of Siemens' CSA header: header.py says where they are.
    "GE duration", "GE component", "GE b-value", "Philips b-value", "Philips direction",
    "Philips scale slope", "Siemens mosaic count", "Siemens duration", "Siemens b-value",
    "Siemens directionality", "Siemens image type", "UIH b-value",
    "B_value", "NumberOfImagesInMosaic", "SliceNormalVector",
]
# fmt: on
"""The attributes that are read. All others are dropped."""
Values = dict[str, Any]
"""By keyword: text, or a tuple of numbers. Blank attributes are left out."""


@dataclass(slots=True, eq=False)
class Slice:
    file: StoredFile
    values: Values
    pixels: tuple[int, int] | None = None
    """Offset and stated length of the file's pixels, in bytes; None if it ends before them."""
    frame_index: int = 0
    frame_count: int = 1
    series_number: int = 0
    shape: tuple[int, int] = (0, 0)
    position_lps: tuple[float, ...] = ()
    """Empty if the file does not say where the slice lies."""
    tile: int = 0

    def text(self, keyword: Keyword) -> str:
        return self.values.get(keyword, "")

    def numbers(self, keyword: Keyword) -> tuple[float, ...]:
        return self.values.get(keyword, ())

    def number(self, keyword: Keyword, default: float = math.nan) -> float:
        return self.values[keyword][0] if keyword in self.values else default

    def time_of_day_s(self, keyword: Keyword) -> float:
        """A time, or the time in a date-time; NaN if it is absent or malformed."""
        return _seconds(self.text(keyword)[8 * keyword.endswith("DateTime") :])

    def is_made_by(self, *vendors: str) -> bool:
        return self.text("Manufacturer").upper().startswith(vendors)

    @property
    def image_type(self) -> str:
        """The words that say what kind of image it is, joined by backslashes."""
        standard = self.text("FrameType") or self.text("ImageType")
        component = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}.get(int(self.number("GE component", 0)), "")
        words = (standard, self.text("Siemens image type"), self.text("ComplexImageComponent"), component)
        return "\\".join(words).upper()

    @property
    def echo_time_ms(self) -> float:
        return self.number("EffectiveEchoTime", self.number("EchoTime"))

    @property
    def stored_shape(self) -> tuple[int, int]:
        return int(self.number("Rows", 0)), int(self.number("Columns", 0))

    @property
    def axes_lps(self) -> np.ndarray:
        """Directions across slices, down a column and along a row, one per column of the matrix."""
        along_row, down_column = np.reshape(self.numbers("ImageOrientationPatient"), (2, 3))
        return np.column_stack([np.cross(along_row, down_column), down_column, along_row])

    @property
    def stored_place(self) -> tuple[float, ...]:
        """Sorts slices as the scanner numbered them."""
        return self.series_number, self.number("InstanceNumber", 0), self.frame_index, self.tile


def placed(image: Slice) -> list[Slice]:
    """A frame with its number, shape and position filled in, or its tiles if it is a mosaic."""
    image.series_number, image.shape = int(image.number("SeriesNumber", 0)), image.stored_shape
    position, kind = image.numbers("ImagePositionPatient"), image.text("ImageType")
    if (
        len(image.numbers("ImageOrientationPatient")) != 6
        or len(image.numbers("PixelSpacing")) != 2
        or min(*image.numbers("PixelSpacing"), *image.shape) <= 0
        or image.number("NumberOfFrames", 1) != image.frame_count
    ):
        return [image]
    if "MOSAIC" in kind or "VFRAME" in kind:
        return (_siemens_tiles if "MOSAIC" in kind else _uih_tiles)(image) or [image]
    image.position_lps = position if len(position) == 3 else ()
    return [image]


def _siemens_tiles(mosaic: Slice) -> list[Slice]:
    count = int(mosaic.number("Siemens mosaic count", mosaic.number("NumberOfImagesInMosaic", 0)))
    # Tiles may run against the normal of their plane, and only Siemens' own header says so.
    normal, corner = mosaic.numbers("SliceNormalVector"), mosaic.numbers("ImagePositionPatient")
    step_mm = mosaic.number("SpacingBetweenSlices", mosaic.number("SliceThickness", 0))
    if not (0 < count <= min(mosaic.shape) ** 2 and len(normal) == len(corner) == 3 and step_mm > 0):
        return []
    limits.FILES.check(count, f"The mosaic {mosaic.file}")
    per_side = math.ceil(math.sqrt(count))
    shape = (mosaic.shape[0] // per_side, mosaic.shape[1] // per_side)
    # The recorded position is that of one image as large as the whole mosaic.
    inset_mm = np.subtract(mosaic.shape, shape) / 2 * mosaic.numbers("PixelSpacing")
    positions = corner + mosaic.axes_lps[:, 1:] @ inset_mm + np.outer(step_mm * np.arange(count), normal)
    return [
        replace(mosaic, shape=shape, position_lps=tuple(position), tile=tile)
        for tile, position in enumerate(positions.tolist())
    ]


def _uih_tiles(grid: Slice) -> list[Slice]:
    """United Imaging lists each tile's position and time, and leaves no row of its grid empty."""
    tiles = grid.values.get("UIH tiles", ())
    if not tiles or any(len(own.get("ImagePositionPatient", ())) != 3 for own in tiles):
        return []
    per_row = math.ceil(math.sqrt(len(tiles)))
    shape = (grid.shape[0] // math.ceil(len(tiles) / per_row), grid.shape[1] // per_row)
    return [
        replace(
            grid, values=grid.values | own, shape=shape, position_lps=own["ImagePositionPatient"], tile=tile
        )
        for tile, own in enumerate(tiles if min(shape) else ())
    ]


@lru_cache(maxsize=4096)
def _seconds(text: str) -> float:
    found = re.match(r"([01]\d|2[0-3]):?([0-5]\d)(?::?(\d\d(?:\.\d*)?))?", text)
    return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3] or 0) if found else math.nan
