"""NIfTI and Analyze voxels, read here because ITK turns NaN into 0 and pads a short file, both in silence."""

import gzip
import io
import math
import re
import struct
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid
from .nrrd import DEFLATE_RATIO

HEADER_BYTES = 348
_NIFTI_2_STARTS = (struct.pack("<i", 540), struct.pack(">i", 540))
_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_MM_PER_UNIT = {1: 1e3, 3: 1e-3}


def paired_files(path: Path) -> list[Path]:
    """The header and the voxels of a `.hdr` and `.img` pair, given either; none for any other file."""
    if not (found := re.fullmatch(r"(.*)\.(hdr|img)(\.gz)?", path.name, re.IGNORECASE)):
        return []
    pair = []
    for suffix in (".hdr", ".img"):
        candidates = [path.with_name(found[1] + end) for end in (suffix, suffix.upper(), f"{suffix}.gz")]
        pair += [candidate for candidate in candidates if candidate.is_file()][:1]
    if len(pair) < 2:
        raise InputError(f"{path.name} is half of a pair. Put its .hdr and .img files side by side.")
    return pair


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_nifti(path: Path, voxels_so_far: int) -> tuple[np.ndarray, Grid, dict[str, str]]:
    """Values of shape (..., slice, row, column), their grid, and no keys. EOFError if the file is not whole.

    It is placed as Slicer places it, but a file with only an sform takes its voxel size from that matrix.
    """
    header_path, data_path = paired_files(path) or (path, path)
    with _open(header_path) as file:
        header = file.read(HEADER_BYTES)
    if header.startswith(_NIFTI_2_STARTS):
        raise InputError(f"{path.name} is NIfTI-2. Save it as NIfTI-1 or NRRD.")
    if len(header) < HEADER_BYTES or (header_path == data_path and header[344:] != b"n+1\0"):
        raise EOFError
    order = "<" if header.startswith(struct.pack("<i", HEADER_BYTES)) else ">"
    axis_count, *sizes = struct.unpack_from(f"{order}8h", header, 40)
    (type_code,) = struct.unpack_from(f"{order}h", header, 70)
    offset, slope, intercept = struct.unpack_from(f"{order}3f", header, 108)
    if type_code not in _TYPES | _COLOUR_CHANNELS:
        raise InputError(f"{path.name} holds complex or unusual values. Save the magnitude images.")
    shape = (*[*sizes[:axis_count], 1, 1][: max(axis_count, 3)][::-1], _COLOUR_CHANNELS.get(type_code, 1))
    dtype = np.dtype(order + _TYPES.get(type_code, "u1"))
    limits.EXAM_VOXELS.check(voxels_so_far + math.prod(shape), path.name)
    limits.HEADER_BYTES.check(offset, path.name)
    most_bytes = data_path.stat().st_size * (DEFLATE_RATIO if data_path.suffix.lower() == ".gz" else 1)
    if min(axis_count, *shape) < 1 or not 0 <= offset <= most_bytes - math.prod(shape) * dtype.itemsize:
        raise EOFError
    values = np.empty(shape, dtype)
    with _open(data_path) as file:
        file.seek(max(int(offset), (HEADER_BYTES + 4) * (header_path == data_path)))
        # In parts, since gzip would hold a copy of the whole.
        for part in np.array_split(values.reshape(-1).view(np.uint8), 1 + values.nbytes // 2**22):
            if file.readinto(part.data) < part.nbytes:
                raise EOFError
        file.read(2**22)  # gzip tests its checksum at the end.

    values = np.moveaxis(values, -1, 0).astype(dtype.newbyteorder("="), copy=False)
    if slope and math.isfinite(slope + intercept) and (slope, intercept) != (1, 0):
        stored, values = values, np.empty(values.shape, np.float32)
        # In double precision, since a large intercept cancels most digits; by plane, to spare memory.
        for plane in np.ndindex(values.shape[:-2]):
            values[plane] = stored[plane] * np.float64(slope) + intercept
    qform_code, sform_code = struct.unpack_from(f"{order}2h", header, 252)
    if qform_code > 0 or sform_code <= 0 or header[344:345] != b"n":
        from ...imaging.sitk import grid_of, header_reader

        return values, grid_of(header_reader(header_path, "NiftiImageIO")), {}
    # ITK would refuse a matrix with rounded directions, and take the voxel size from another field.
    to_ras = np.reshape(struct.unpack_from(f"{order}12f", header, 280), (3, 4))
    index_to_lps = np.eye(4)
    index_to_lps[:3] = to_ras[:, [2, 1, 0, 3]] * [[-1], [-1], [1]] * _MM_PER_UNIT.get(header[123] & 7, 1)
    return values, Grid(values.shape[-3:], index_to_lps), {}
