"""The attributes of a DICOM file that the readers use, as plain values. pydicom parses them.

An export has thousands of files, so their datasets are not kept, and what repeats is converted once.
"""

import math
import struct
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_args

import numpy as np
import pydicom
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.values import convert_SQ, convert_value

from ...core import limits
from ...core.errors import InputError
from .pixels import read_dataset
from .slices import Keyword, Slice, Values, placed
from .source import StoredFile
from .store import PREAMBLE_BYTES, FileStore, looks_like_dicom

_PRIVATE = {
    "GE duration": ("GE", b"GEMS_ACQU_01", 0x0019105A, "FL"),
    "GE component": ("GE", b"GEMS_PARM_01", 0x0043102F, "SS"),
    "GE b-value": ("GE", b"GEMS_PARM_01", 0x00431039, "IS"),
    "Siemens mosaic count": ("SIEMENS", b"SIEMENS MR HEADER", 0x0019100A, "US"),
    "Siemens duration": ("SIEMENS", b"SIEMENS MR HEADER", 0x0019100B, "DS"),
    "Siemens b-value": ("SIEMENS", b"SIEMENS MR HEADER", 0x0019100C, "IS"),
    "Siemens directionality": ("SIEMENS", b"SIEMENS MR HEADER", 0x0019100D, "CS"),
    "Siemens image type": ("SIEMENS", b"SIEMENS MR SDI 02", 0x00211175, "CS"),
    "Siemens frame": ("SIEMENS", b"SIEMENS MR SDI 02", 0x002111FE, "SQ"),
    "Siemens CSA": ("SIEMENS", b"SIEMENS CSA HEADER", 0x00291010, "OB"),
    "Philips b-value": ("PHILIPS", b"PHILIPS IMAGING DD 001", 0x20011003, "FL"),
    "Philips direction": ("PHILIPS", b"PHILIPS IMAGING DD 001", 0x20011004, "CS"),
    "Philips scale slope": ("PHILIPS", b"PHILIPS MR IMAGING DD 001", 0x2005100E, "FL"),
    "Philips frame": ("PHILIPS", b"PHILIPS MR IMAGING DD 005", 0x2005140F, "SQ"),
    "UIH b-value": ("UIH", b"IMAGE PRIVATE HEADER", 0x00651009, "FD"),
    "UIH tiles": ("UIH", b"IMAGE PRIVATE HEADER", 0x00651051, "SQ"),
}
"""Vendor, creator, usual tag and VR. Archives may move a block, so it is found through its creator."""
_GROUPS = (
    *("SharedFunctionalGroupsSequence", "MRTimingAndRelatedParametersSequence", "MREchoSequence"),
    *("MRDiffusionSequence", "MRImageFrameTypeSequence", "FrameContentSequence", "PlanePositionSequence"),
    *("PlaneOrientationSequence", "PixelMeasuresSequence", "PixelValueTransformationSequence"),
    *("ContrastBolusAgentSequence", "ContrastAdministrationProfileSequence", "SegmentIdentificationSequence"),
    *("UnassignedSharedConvertedAttributesSequence", "UnassignedPerFrameConvertedAttributesSequence"),
)
"""Sequences whose attributes are read as if they stood beside the others."""
_GROUP_TAGS = {tag_for_keyword(keyword) for keyword in _GROUPS}
_STANDARD = {
    tag: (word, dictionary_VR(tag)[:2]) for word in get_args(Keyword) if (tag := tag_for_keyword(word))
}
_CSA_FIELDS = ("B_value", "NumberOfImagesInMosaic", "SliceNormalVector")
_NUMBER_VRS = {"DS", "IS", "FD", "FL", "SL", "SS", "UL", "US"}


def read_slices(store: FileStore, file: StoredFile) -> list[Slice]:
    """Empty only if the file is not DICOM. A damaged file gives a slice without pixels."""
    slices, pixels = [Slice(file, {})], []
    if file.size < PREAMBLE_BYTES and file.ends_in(".dcm", ".ima"):
        return slices
    # Only the start is read: an archive would otherwise unpack all pixels twice.
    for length in (2**14 + file.size // 32, 2**18 + file.size // 8, file.size):
        if not looks_like_dicom(start := store.read(file, min(length, limits.HEADER_BYTES.maximum))):
            return []
        try:
            with warnings.catch_warnings(action="ignore"):
                dataset = read_dataset(
                    start, stop_before_pixels=True, on_pixels=lambda *at: pixels.append(at)
                )
                slices = slices_of(file, dataset, pixels[-1] if pixels else None)
        except (InputError, MemoryError):
            raise
        except Exception:  # Damage is named later, and only in files that are needed.
            pixels.clear()
        if slices[0].pixels or length >= file.size:
            break
    # Without the magic word, only sensible content shows that it is DICOM.
    return slices if start[128:PREAMBLE_BYTES] == b"DICM" or slices[0].text("SOPClassUID") else []


def slices_of(
    file: StoredFile, dataset: pydicom.Dataset, pixels: tuple[int, int] | None = None
) -> list[Slice]:
    """One for each frame, or for each tile of a mosaic."""
    shared = _values(dataset.file_meta) | _values(dataset)
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or ()
    limits.FILES.check(len(frames), "A multi-frame image, counting each frame as a file,")
    by_frame = [shared | _values(frame, shared.get("Manufacturer", "")) for frame in frames] or [shared]
    images = (Slice(file, values, pixels, index, len(by_frame)) for index, values in enumerate(by_frame))
    return [tile for image in images for tile in placed(image)]


def _values(dataset: pydicom.Dataset, manufacturer: str = "") -> Values:
    elements = {int(tag): element for tag, element in dataset.items()}
    found = ((_STANDARD[tag], elements[tag]) for tag in elements.keys() & _STANDARD.keys())
    values = {keyword: value for (keyword, vr), element in found if (value := _value(element, vr))}
    manufacturer = values.get("Manufacturer", manufacturer)
    if any(tag & 0x10000 for tag in elements):
        values |= _private_values(elements, manufacturer)
    for tag in sorted(elements.keys() & _GROUP_TAGS):
        for item in _value(elements[tag], "SQ")[:1]:
            values |= _values(item, manufacturer)
    return values


def _private_values(elements: dict[int, Any], manufacturer: str) -> Values:
    creators = {tag: element.value for tag, element in elements.items() if tag & 0x1FF00 == 0x10000}
    blocks = {(tag >> 16, (name or b"").strip(b"\0 ").upper()): tag & 0xFF for tag, name in creators.items()}
    values: Values = {}
    for name, (vendor, creator, tag, vr) in _PRIVATE.items():
        group, usual_block, offset = tag >> 16, tag >> 8 & 0xFF, tag & 0xFF
        # Some anonymisers keep the values and drop their creator.
        is_orphaned = manufacturer.upper().startswith(vendor) and (group << 16 | usual_block) not in creators
        block = blocks.get((group, creator), usual_block if is_orphaned else None)
        tag = group << 16 | block << 8 | offset if block else -1
        if tag not in elements or not (value := _value(elements[tag], vr)):
            continue
        if name == "Siemens CSA":
            values |= {field: found for field in _CSA_FIELDS if (found := _csa_field(value, field))}
        elif name == "UIH tiles":
            values[name] = [_values(tile) for tile in value]
        elif vr == "SQ":  # It repeats standard attributes too, some with other values.
            values |= _private_values({int(tag): element for tag, element in value[0].items()}, manufacturer)
        else:
            values[name] = value
    return values


def _value(element: Any, vr: str) -> Any:
    """Text, a tuple of numbers, bytes or a sequence's items; empty if it is blank, malformed or cut short."""
    if not isinstance(element, RawDataElement):
        return element.value if vr == element.VR else ()
    if not element.value or len(element.value) < element.length:
        return ()
    if vr == "OB":
        return element.value
    stated_vr = element.VR if vr in _NUMBER_VRS and element.VR in _NUMBER_VRS else vr
    return _converted(element.value, stated_vr, element.is_implicit_VR, element.is_little_endian)


@lru_cache(maxsize=4096)
def _converted(raw: bytes, vr: str, is_implicit: bool = False, is_little_endian: bool = True) -> Any:
    if vr == "SQ":
        return list(convert_SQ(raw, is_implicit, is_little_endian))
    text = raw.decode("latin-1").strip("\0 ")
    if vr not in _NUMBER_VRS:
        return text
    with suppress(ValueError, pydicom.errors.BytesLengthException):
        if vr in ("DS", "IS"):  # pydicom's own are slow, and refuse decimal commas.
            numbers = tuple(map(float, text.replace(",", ".").split("\\")))
        else:
            value = convert_value(vr, RawDataElement(Tag(0), vr, len(raw), raw, 0, False, is_little_endian))
            numbers = tuple(map(float, np.ravel(value)))
        return numbers if all(map(math.isfinite, numbers)) else ()
    return ()


def _csa_field(packed: bytes, name: str) -> tuple[float, ...]:
    """Numbers from the header that Siemens' older software packs into one attribute, unknown to pydicom."""
    position, found = packed.find(name.encode() + b"\0") + 84, ()
    with suppress(struct.error):
        for _ in range(struct.unpack_from("<L", packed, position - 8)[0] if position >= 84 else 0):
            (length,) = struct.unpack_from("<L", packed, position + 4)
            found += _converted(packed[position + 16 : position + 16 + length], "DS")
            position += 16 + (length + 3) // 4 * 4
    return found
