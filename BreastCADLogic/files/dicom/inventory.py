"""Reads the headers of an export and sorts its MR images into series."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.formatting import listed
from .slices import Slice
from .store import FileStore

COSINE_TOLERANCE = 2e-3
SAME_PLANE_MM = 0.15
LEAST_SLAB_GAP_MM = 20
NOT_SIGNAL = frozenset(
    {"LOCALIZER", "P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY", "SCREEN SAVE", "CSA REPORT"}
    | {"MIP", "PROJECTION IMAGE", "MAX_IP", "MAXIMUM", "MIP_SAG", "MIP_COR", "MIP_TRA", "SUB", "SUBTRACTION"}
)
"""Words of ImageType for images that are no measurement of signal."""
_PLAIN_WORDS = {"", "PRIMARY", "SECONDARY", "M", "MAGNITUDE", "OTHER", "NONE", "DYNAMIC", "MOSAIC", "VFRAME"}
_MR_CLASSES = ("1.2.840.10008.5.1.4.1.1.4", "1.2.840.10008.5.1.4.1.1.4.1", "1.2.840.10008.5.1.4.1.1.4.4")
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_IDENTITY = (
    *("SeriesInstanceUID", "SeriesNumber", "InstanceNumber", "AcquisitionNumber", "ImageType", "EchoTime"),
    *("AcquisitionTime", "ContentTime", "TriggerTime", "FrameAcquisitionDateTime"),
    *("TemporalPositionIdentifier", "ImageOrientationPatient"),
)


@dataclass(eq=False)
class Series:
    """The images of a DICOM series that are of one kind: one slab, one echo, water or fat, signal or map."""

    slices: list[Slice]

    @property
    def first(self) -> Slice:
        return self.slices[0]

    @property
    def number(self) -> int:
        return self.first.series_number

    @cached_property
    def words(self) -> frozenset[str]:
        """Those of ImageType that tell kinds apart."""
        return frozenset(map(str.strip, self.first.image_type.split("\\"))) - _PLAIN_WORDS

    @cached_property
    def depths_mm(self) -> np.ndarray:
        return np.array([image.position_lps for image in self.slices]) @ self.first.axes_lps[:, 0]

    @cached_property
    def middle_slices(self) -> list[Slice]:
        """One slice of each volume, all at one position."""
        levels = levels_of(self.depths_mm)
        counts = np.bincount(levels)
        fullest = np.flatnonzero(counts == counts.max())
        return [self.slices[index] for index in np.flatnonzero(levels == fullest[len(fullest) // 2])]

    @property
    def volume_count(self) -> int:
        return len(self.middle_slices)

    @property
    def slice_count(self) -> int:
        return round(len(self.slices) / self.volume_count)

    @cached_property
    def side(self) -> str:
        """For a sagittal slab through one breast, "left" or "right"; else empty."""
        axes = self.first.axes_lps
        to_centre_mm = axes[0, 1:] @ np.multiply(self.first.shape, self.first.numbers("PixelSpacing")) / 2
        lefts_mm = np.array([image.position_lps[0] for image in self.slices]) + to_centre_mm
        if abs(axes[0, 0]) < 0.7 or abs(lefts_mm.mean()) <= np.ptp(lefts_mm) / 4:
            return ""
        return "left" if lefts_mm.mean() > 0 else "right"

    def is_described_as(self, pattern: str) -> bool:
        """Whether the free-text description has such a word. It is only ever matched, never shown."""
        description = self.first.text("SeriesDescription").casefold()
        return re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", description) is not None

    def shares_plane_with(self, other: "Series") -> bool:
        ours, theirs = self.first, other.first
        return ours.shape == theirs.shape and all(
            math.dist(ours.values[keyword], theirs.values[keyword]) < COSINE_TOLERANCE
            for keyword in ("ImageOrientationPatient", "PixelSpacing")
        )

    def repeats(self, other: "Series", echo_share: float = 0.1) -> bool:
        """Whether both have one plane, TR and TE."""
        return (
            self.shares_plane_with(other)
            and is_near(self.first.echo_time_ms, other.first.echo_time_ms, echo_share)
            and is_near(self.first.number("RepetitionTime"), other.first.number("RepetitionTime"))
        )


@dataclass(eq=False)
class Inventory:
    """What an export holds. Taking it once serves every reader of that export."""

    series: list[Series]
    """By series number."""
    cut_short: list[Slice]
    """MR images whose file ends before their pixels."""
    duplicate_count: int

    def only(self, numbers: Sequence[float]) -> list[Series]:
        """The series that the user chose."""
        if missing := sorted(set(numbers) - {series.number for series in self.series}):
            raise InputError(f"There is no MR series {missing[0]:g}. {self.contents()}")
        return [series for series in self.series if series.number in numbers]

    def contents(self) -> str:
        """A sentence that lists the series, for messages."""
        sizes = [
            f"{each.number} ({each.volume_count} x {each.slice_count} slices "
            f"of {each.first.shape[1]} x {each.first.shape[0]})"
            for each in self.series
        ]
        return f"The input has series {listed(sizes, 20)}."


def take_inventory(inputs: Sequence[Path]) -> Inventory:
    """Read every header in these folders, zips and files, which must be of one patient and one MR study."""
    from .header import read_slices  # It imports pydicom, which exams in other formats need not wait for.

    with FileStore() as store:
        files = store.find(inputs)
        objects = [image for file in files for image in read_slices(store, file)]
    images = list(filter(_may_be_mr, objects))
    if (count := len({each.text("PatientID") for each in objects} - {""})) > 1:
        raise InputError(f"The input holds {count} patients. Give the folder or zip of one exam.")
    if (count := len({image.text("StudyInstanceUID") for image in images} - {""})) > 1:
        raise InputError(f"The input holds {count} MR studies. Give the folder or zip of one exam.")
    placed = [image for image in images if image.position_lps and image.pixels]
    if images and not placed:
        raise InputError(why_unplaced(images[0]))
    if not placed:
        found = "DICOM but no MR images" if objects else "no DICOM images"
        raise InputError(
            f"The input, of {len(files)} file{'s' * (len(files) != 1)}, holds {found}. Give the folder or "
            "zip of an MR exam, or NRRD, NIfTI or MetaImage files."
        )
    distinct: dict[tuple[object, ...], Slice] = {}
    for image in placed:
        if distinct.setdefault(identity := _identity(image), image).file.size < image.file.size:
            distinct[identity] = image  # The shorter copy may be cut short.
    whole = {image.text("SOPInstanceUID") for image in placed}
    cut = [image for image in images if not image.pixels and image.text("SOPInstanceUID") not in whole]
    return Inventory(_sort_into_series(list(distinct.values())), cut, len(placed) - len(distinct))


def levels_of(depths_mm: np.ndarray, tolerance_mm: float = SAME_PLANE_MM) -> np.ndarray:
    """For each depth, which of the distinct depths it is, from the lowest."""
    order = np.argsort(depths_mm, kind="stable")
    levels = np.empty(len(order), int)
    levels[order] = np.r_[0, np.cumsum(np.diff(depths_mm[order]) > tolerance_mm)]
    return levels


def volume_count(parts: Iterable[Series]) -> int:
    return sum(series.volume_count for series in parts)


def series_title(numbers: Iterable[int]) -> str:
    return "series " + ", ".join(map(str, sorted(set(numbers))))


def is_near(first: float, second: float, share: float = 0.1) -> bool:
    """Whether two sequence parameters agree as closely as those of one protocol do. Unknown agrees."""
    return not abs(first - second) > share * max(first, second)


def why_unplaced(image: Slice) -> str:
    if not image.pixels:
        return f"{image.file} is cut short or damaged before its pixels. Export it again."
    if re.search("MOSAIC|VFRAME", image.image_type):
        return (
            f"{image.file} is a mosaic without the scanner's private header, which says where its "
            "slices lie. Export it with its private attributes."
        )
    return f"{image.file} lacks its position, orientation or pixel size. Export the original images."


def _may_be_mr(image: Slice) -> bool:
    """True also for a header that ends before it says."""
    sop_class = image.text("SOPClassUID") or image.text("MediaStorageSOPClassUID")
    if image.number("SamplesPerPixel", 1) != 1:
        return False
    if sop_class.startswith(_SECONDARY_CAPTURE):
        return image.text("Modality") == "MR" and "ImagePositionPatient" in image.values
    return sop_class in _MR_CLASSES if sop_class else image.text("Modality") in ("MR", "")


def _identity(image: Slice) -> tuple[object, ...]:
    """Equal for copies of an image, also where an archive gave the copy a new instance UID."""
    values = image.values
    # Directions of one diffusion series, and frames that lost their times, may differ in nothing else.
    is_distinctive = (
        "InstanceNumber" in values
        and (image.time_of_day_s("AcquisitionTime") > 0 or image.time_of_day_s("ContentTime") > 0)
        and image.number("RepetitionTime") < 1000
    )
    uid = None if is_distinctive else values.get("SOPInstanceUID", image.file)
    return uid, image.position_lps, image.frame_index, *map(values.get, _IDENTITY)


def _sort_into_series(images: list[Slice]) -> list[Series]:
    # Some anonymisers give every slice a series UID of its own, and others blank every series number.
    uid_counts = Counter(image.text("SeriesInstanceUID") for image in images)
    uids = [uid for uid, count in uid_counts.items() if count > 1]
    if len(uids) > 1 and len({image.series_number for image in images}) == 1:
        numbers = {uid: number for number, uid in enumerate(uids, 1)}
        for image in images:
            image.series_number = numbers.get(image.text("SeriesInstanceUID"), 0)
    alike: dict[tuple[object, ...], list[Slice]] = defaultdict(list)
    for image in images:
        uid = image.text("SeriesInstanceUID")
        plane = (image.shape, image.numbers("ImageOrientationPatient"), image.numbers("PixelSpacing"))
        kind = (image.image_type, plane, str(image.echo_time_ms))
        alike[image.series_number, uid * (uid_counts[uid] > 1), kind].append(image)
    # Equal values are only a first sort: orientations and echo times differ in their last digits.
    merged: dict[tuple[object, ...], list[Series]] = defaultdict(list)
    for key, slices in alike.items():
        part = Series(slices)
        kin = merged[*key[:2], part.words]
        for other in kin:
            if other.shares_plane_with(part) and is_near(other.first.echo_time_ms, part.first.echo_time_ms):
                other.slices += slices
                break
        else:
            kin.append(part)
    slabs = (slab for kin in merged.values() for series in kin for slab in _slabs(series))
    return sorted(slabs, key=lambda series: series.number)


def _slabs(series: Series) -> list[Series]:
    """The series itself, or its halves if it holds a sagittal slab for each breast, with a gap between."""
    depths_mm, to_left = np.sort(series.depths_mm), series.first.axes_lps[0, 0]
    gaps_mm = np.diff(depths_mm)
    steps_mm = gaps_mm[gaps_mm > SAME_PLANE_MM]
    if abs(to_left) < 0.7 or len(steps_mm) < 3 or steps_mm.max() < 3.5 * np.median(steps_mm):
        return [series]
    is_left = (series.depths_mm > depths_mm[gaps_mm.argmax()]) == (to_left > 0)
    left, right = (Series(list(compress(series.slices, half))) for half in (is_left, ~is_left))
    if 2 * is_left.sum() == len(is_left) and steps_mm.max() >= LEAST_SLAB_GAP_MM:
        left.side, right.side = "left", "right"  # Wherever the scanner's centre was.
    return [left, right] if (left.side, right.side) == ("left", "right") else [series]
