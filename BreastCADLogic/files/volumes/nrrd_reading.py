"""NRRD and MetaImage files, which have a header of text. ITK reads them, once what it trusts is checked."""

import bz2
import math
import os
import re
import tempfile
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid
from .nrrd_writing import UNCALIBRATED_KEY

IMAGE_IOS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
DEFLATE_RATIO = 1032
"""The most that gzip and zlib can shrink anything."""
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
    is_raw = (
        fields.get("encoding", "raw").lower() == "raw" and fields.get("compresseddata", "F")[:1] not in "Tt1"
    )
    if fields.get("encoding", "").lower() in ("bz2", "bzip2"):  # ITK is built without it.
        with tempfile.TemporaryDirectory() as folder, data_file.open("rb") as packed:
            packed.seek(sum(map(len, lines)) if data_file == path else 0)
            with Path(folder, "volume.nrrd").open("wb") as plain, bz2.open(packed) as voxels:
                plain.writelines(
                    line for line in lines if not re.match(rb"(?i)encoding:|data ?file:|\s*$", line)
                )
                plain.write(b"encoding: raw\n\n")
                while plain.tell() < 8 * voxel_count + limits.HEADER_BYTES.maximum and voxels.peek(1):
                    plain.write(voxels.read(2**22))
            stored = sitk.ReadImage(plain.name)
    elif voxel_count > data_file.stat().st_size * (1 if is_raw else DEFLATE_RATIO):
        raise EOFError  # Nothing is allocated for a header that claims more than its file can hold.
    else:
        stored = reader.Execute()
    keys = filter(str.isascii, reader.GetMetaDataKeys())
    metadata = {key: reader.GetMetaData(key).encode(errors="replace").decode() for key in keys}
    grid = grid_of(
        stored, calibrated=UNCALIBRATED_KEY not in metadata and bool(_SPACING_FIELDS & set(fields))
    )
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
            name, *value = re.split(
                ": " if is_nrrd else "[=:]", line.decode(errors="surrogateescape"), maxsplit=1
            )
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
