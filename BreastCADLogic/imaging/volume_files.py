"""Volumes and series of volumes in NRRD, NIfTI and MetaImage files."""

import gzip
import locale
import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import limits
from ..errors import InputError
from .alignment import fill_same_space
from .image import Image
from .nrrd_writing import SYNTHETIC_KEY, UNCALIBRATED_KEY, write_nrrd

_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


@dataclass(frozen=True)
class VolumeFile:
    path: Path
    frame_count: int
    metadata: dict[str, str]


@dataclass(frozen=True, eq=False)
class Volumes:
    frames: list[Image]
    """All on one grid, in the order of the files and of the frames within each."""
    metadata: dict[str, str]
    """The header keys of the first file."""
    synthetic: bool
    files: list[VolumeFile]


def volume_suffix(path: Path) -> str:
    """The ending that makes `path` a volume file, in lower case, or "" if it has none."""
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), "")


def read_volumes(paths: Sequence[Path]) -> Volumes:
    """Read 2D, 3D or 4D files in the order given. Files whose axes are stored otherwise are aligned."""
    limits.FILES.check(len(paths), "The input")
    frames: list[Image] = []
    files: list[VolumeFile] = []
    for path in map(Path, paths):
        images, metadata = _read_file(path, voxels_so_far=sum(frame.voxels.size for frame in frames))
        frames += [
            _on_grid_of(frames[0], image, files[0].path, path) if frames else image for image in images
        ]
        files.append(VolumeFile(path, len(images), metadata))
    if not files:
        raise InputError("No image was given. Name at least one file.")
    synthetic = any(file.metadata.get(SYNTHETIC_KEY) == "true" for file in files)
    return Volumes(frames, files[0].metadata, synthetic, files)


def write_image(
    image: Image, path: Path, *, synthetic: bool = False, metadata: Mapping[str, str] | None = None
) -> None:
    """Write a 3D NRRD file."""
    write_nrrd(path, [image.voxels], image.grid, _header_keys(synthetic, metadata))


def write_frames(
    frames: Sequence[Image], path: Path, *, synthetic: bool = False, metadata: Mapping[str, str] | None = None
) -> None:
    """Write frames of one grid as a 4D NRRD file, which Slicer opens as a sequence."""
    voxels = [frame.voxels for frame in frames]
    write_nrrd(path, voxels, frames[0].grid, _header_keys(synthetic, metadata), as_list=True)


def _header_keys(synthetic: bool, metadata: Mapping[str, str] | None) -> dict[str, str]:
    return dict(metadata or {}) | ({SYNTHETIC_KEY: "true"} if synthetic else {})


def _read_file(path: Path, voxels_so_far: int) -> tuple[list[Image], dict[str, str]]:
    import SimpleITK as sitk

    from .sitk import grid_of

    if not path.is_file():
        raise InputError(f"There is no file {path.name}. Check its path.")
    if not volume_suffix(path):
        raise InputError(f"{path.name} is not a volume file. Give one that ends in {', '.join(_READERS)}.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(os.fspath(path))
    reader.SetImageIO(_READERS[volume_suffix(path)])
    try:
        with utf8_file_names():
            reader.ReadImageInformation()
            voxel_count = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
            limits.EXAM_VOXELS.check(voxels_so_far + voxel_count, path.name)
            metadata = {
                key: reader.GetMetaData(key).encode(errors="replace").decode()
                for key in reader.GetMetaDataKeys()
            }
            if "vox_offset" in metadata:
                _check_nifti_length(path, metadata)
            stored = reader.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path.name} cannot be read: it is cut short, damaged or not what its name says. "
            "Export or copy it again."
        ) from error

    grid = grid_of(stored, calibrated=UNCALIBRATED_KEY not in metadata)
    view = sitk.GetArrayViewFromImage(stored)
    components = stored.GetNumberOfComponentsPerPixel()
    extra_axes = [size for size in (*stored.GetSize()[3:], components) if size > 1]
    if view.dtype.kind == "c" or len(extra_axes) > 1:
        raise InputError(
            f"{path.name} holds complex values or more than four axes. Save one series of magnitude images."
        )
    if not np.isfinite(grid.index_to_lps).all() or grid.voxel_volume_mm3 == 0:
        raise InputError(f"{path.name} has a voxel size of zero or none. Save it with its geometry.")
    # The view dies with `stored`, so each frame is copied; that also makes it contiguous.
    by_frame = (np.moveaxis(view, -1, 0) if components > 1 else view).reshape(-1, *grid.shape)
    return [Image(voxels.copy(), grid) for voxels in by_frame], metadata


def _check_nifti_length(path: Path, header: Mapping[str, str]) -> None:
    """ITK fills the missing end of a NIfTI file with zeros, without an error."""
    voxel_count = math.prod(int(header[f"dim[{axis + 1}]"]) for axis in range(int(header["dim[0]"])))
    needed_bytes = int(float(header["vox_offset"])) + voxel_count * int(header["bitpix"]) // 8
    with gzip.open(path) if volume_suffix(path) == ".nii.gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < needed_bytes:
            raise EOFError


def _on_grid_of(first: Image, image: Image, first_path: Path, path: Path) -> Image:
    """`image` with its axes flipped and reordered like those of `first`."""
    cosines = first.grid.axes_lps.T @ image.grid.axes_lps
    order = np.abs(cosines).argmax(axis=1)
    if sorted(order) == [0, 1, 2]:
        flipped = tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)
        voxels = np.flip(image.voxels.transpose(order), flipped)
        if voxels.shape == first.grid.shape and fill_same_space(first.grid, image.grid):
            return Image(np.ascontiguousarray(voxels), first.grid)
    raise InputError(
        f"{path.name} ({image.grid.describe_extent()}) is not on the grid of {first_path.name} "
        f"({first.grid.describe_extent()}). Give the frames of one series, or resample them to one grid."
    )


@contextmanager
def utf8_file_names() -> Iterator[None]:
    """ITK hands UTF-8 names to `fopen`, which on Windows reads them in the locale's code page."""
    previous = locale.setlocale(locale.LC_CTYPE)
    if os.name == "nt":
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, previous)
