"""NRRD files, and MetaImage, whose header is text too. ITK reads them, once what it trusts is checked.

NRRD is written straight from arrays: SimpleITK would copy each one, and is slow to load for a small case.
"""

import bz2
import gzip
import math
import os
import re
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid

IMAGE_IOS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
DEFLATE_RATIO = 1032
"""The most that gzip and zlib can shrink anything."""
UNCALIBRATED_KEY = "BreastCAD_uncalibrated"
ALWAYS_COMPRESSED_BYTES = 500_000
WORTHWHILE_COMPRESSION = 20
"""Deflate takes a second on a noisy breast map, and is quick only where it saves this much."""
SAMPLED_ROWS = 97
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": " "})
_SPACING_FIELDS = {"spacedirections", "spacings", "axismaxs", "elementspacing", "elementsize"}


def read_with_itk(path: Path, voxels_so_far: int) -> tuple[np.ndarray, Grid, dict[str, str]]:
    """Values of shape (..., slice, row, column), their grid, and the header's keys."""
    import SimpleITK as sitk

    from ...imaging.sitk import grid_of, header_reader

    lines, fields, data_file = read_text_header(path)
    if unit := re.search(r'"([cuµ]?m|microns?)"', fields.get("spaceunits", "") + fields.get("units", "")):
        raise InputError(f"{path.name} gives lengths in {unit[1]}. Save it in mm.")
    try:
        reader = header_reader(path, IMAGE_IOS[path.suffix.lower()])
    except RuntimeError as error:
        if "number of domain axes" in str(error):
            raise InputError(
                f"{path.name} does not say which axis counts its frames. Give that axis the kind `list`."
            ) from error
        raise
    components = reader.GetNumberOfComponents()
    voxel_count = math.prod(reader.GetSize()) * components
    limits.EXAM_VOXELS.check(voxels_so_far + voxel_count, path.name)
    is_compressed = fields.get("compresseddata", "F")[:1] in "Tt1"
    encoding = fields.get("encoding", "zlib" if is_compressed else "raw").lower()
    if encoding in ("bz2", "bzip2"):  # ITK is built without it, and gets a plain copy.
        kept = [line for line in lines if not re.match(rb"(?i)encoding:|data ?file:|\s*$", line)]
        with tempfile.TemporaryDirectory() as folder, data_file.open("rb") as packed:
            packed.seek(sum(map(len, lines)) if data_file == path else 0)
            with Path(folder, "volume.nrrd").open("wb") as plain, bz2.open(packed) as voxels:
                plain.writelines([*kept, b"encoding: raw\n\n"])
                while plain.tell() < 8 * voxel_count + limits.HEADER_BYTES.maximum and voxels.peek(1):
                    plain.write(voxels.read(2**22))
            stored = sitk.ReadImage(plain.name)
    elif voxel_count > data_file.stat().st_size * (1 if encoding == "raw" else DEFLATE_RATIO):
        raise EOFError  # Nothing is allocated for a header that claims more than its file can hold.
    else:
        stored = reader.Execute()
    keys = filter(str.isascii, reader.GetMetaDataKeys())
    metadata = {key: reader.GetMetaData(key).encode(errors="replace").decode() for key in keys}
    has_spacing = not _SPACING_FIELDS.isdisjoint(fields)
    grid = grid_of(stored, calibrated=has_spacing and UNCALIBRATED_KEY not in metadata)
    view = sitk.GetArrayViewFromImage(stored).reshape(*stored.GetSize()[:2:-1], *grid.shape, components)
    # The view dies with `stored`.
    return np.moveaxis(view, -1, 0).copy(), grid, metadata


def read_text_header(path: Path) -> tuple[list[bytes], dict[str, str], Path]:
    """Its lines, its fields by their names in lower case without spaces, and the file of its voxels."""
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    lines, fields = [], {}
    with path.open("rb") as file:
        while line := file.readline(limits.HEADER_BYTES.maximum + 1):
            limits.HEADER_BYTES.check(file.tell(), path.name)
            lines.append(line)
            text = line.decode(errors="surrogateescape")
            name, *value = re.split(": " if is_nrrd else "[=:]", text, maxsplit=1)
            fields[name.replace(" ", "").strip().lower()] = "".join(value).strip()
            if not line.strip() if is_nrrd else "elementdatafile" in fields:
                break
    named = fields.get("datafile" if is_nrrd else "elementdatafile", "LOCAL")
    if named.upper() == "LOCAL":
        return lines, fields, path
    folder = Path(os.path.normpath(path.absolute().parent))
    data_file = Path(os.path.normpath(folder / named))
    # Lists and patterns of files could name any others.
    is_one_name = not re.search(r"^LIST|%|^-$", named) and ".." not in Path(named).parts
    if not (is_one_name and data_file.is_relative_to(folder) and data_file.is_file()):
        raise InputError(
            f"{path.name} is only a header, and its voxels are not in one file within its folder. "
            "Put their file beside it, or save the image as one .nrrd or .mha file."
        )
    return lines, fields, data_file


def write_nrrd(
    path: Path,
    frames: Sequence[np.ndarray],
    grid: Grid,
    keys: Mapping[str, str],
    list_axis: int | None = None,
) -> None:
    """Write one volume, or several: voxel by voxel if `list_axis` is 0, one after another if it is 3."""
    dtype = np.result_type(*{frame.dtype for frame in frames})
    dtype = np.dtype({"?": "B", "e": "f"}.get(dtype.char, dtype.char)).newbyteorder("<")
    *steps, origin = (f"({','.join(map(repr, column))})" for column in grid.index_to_lps[:3].T.tolist())
    axes = [(str(grid.shape[axis]), steps[axis], "domain") for axis in (2, 1, 0)]
    if list_axis is not None:
        axes.insert(list_axis, (str(len(frames)), "none", "list"))
    sizes, directions, kinds = (" ".join(column) for column in zip(*axes, strict=True))
    compressed = _is_worth_compressing(frames)
    keys = {**keys} if grid.calibrated else {**keys, UNCALIBRATED_KEY: "true"}
    lines = [
        "NRRD0004",
        f"type: { {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) }",
        f"dimension: {len(axes)}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"kinds: {kinds}",
        "endian: little",
        f"encoding: {'gzip' if compressed else 'raw'}",
        f"space origin: {origin}",
        *(f"{key}:={value.translate(_ESCAPES)}" for key, value in keys.items()),
    ]
    planes = (plane for frame in frames for plane in frame)
    if list_axis == 0:
        planes = (np.stack(layers, axis=-1) for layers in zip(*frames, strict=True))
    with Path(path).open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        # No name or date in the gzip header, so equal images give equal files.
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if compressed else file as stream:
            stream.writelines(np.ascontiguousarray(plane, dtype).data for plane in planes)


def _is_worth_compressing(frames: Sequence[np.ndarray]) -> bool:
    if sum(frame.nbytes for frame in frames) <= ALWAYS_COMPRESSED_BYTES:
        return True
    volume = frames[-1]
    rows = np.random.default_rng(0).integers(volume.shape[0] * volume.shape[1], size=SAMPLED_ROWS)
    sample = volume[np.divmod(rows, volume.shape[1])].tobytes()
    return len(zlib.compress(sample, 1)) * WORTHWHILE_COMPRESSION < len(sample)
