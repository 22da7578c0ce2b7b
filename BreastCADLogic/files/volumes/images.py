"""Volumes and series of volumes in NRRD, NIfTI and MetaImage files."""

import locale
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...core.numbers import parse_numbers
from ...imaging.alignment import fill_same_space, has_default_place
from ...imaging.grid import Grid
from ...imaging.image import Image
from ..damage import refusing_damage
from .nifti import paired_files, read_nifti
from .nrrd import IMAGE_IOS, read_text_header, read_with_itk, write_nrrd

SYNTHETIC_KEY = "BreastCAD_synthetic"
_SUFFIXES = (*IMAGE_IOS, ".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz")
_DAMAGED = "{} cannot be read: it is cut short, damaged or not what its name says. Export or copy it again."


@dataclass(frozen=True, eq=False)
class VolumeFile:
    path: Path
    frames: list[Image]
    metadata: dict[str, str]
    """The keys of its header."""

    @property
    def synthetic(self) -> bool:
        return self.metadata.get(SYNTHETIC_KEY) == "true"

    def numbers(self, key: str) -> np.ndarray:
        """Those that a program wrote under `key`, between commas or spaces; none if any is malformed."""
        try:
            return np.array(parse_numbers(self.metadata.get(key, "").replace(",", " ").split(), ""))
        except InputError:
            return np.empty(0)

    def frame_labels(self) -> tuple[np.ndarray, str, str]:
        """The values with which Slicer labels frames, their name, such as `GE.B-value`, and their unit."""
        tag = "MultiVolume.FrameIdentifyingDICOMTag"
        name, unit = self.metadata.get(f"{tag}Name", ""), self.metadata.get(f"{tag}Units", "")
        return self.numbers("MultiVolume.FrameLabels"), name, unit


def read_volume(path: Path, voxels_so_far: int = 0) -> VolumeFile:
    """Read a 2D, 3D or 4D file. `voxels_so_far`, of its exam's other files, count towards the limit."""
    if not (path := Path(path)).is_file():
        raise InputError(f"There is no file {path.name}. Check its path.")
    if not volume_suffix(path):
        raise InputError(f"{path.name} is not a volume file. Give one that ends in {', '.join(_SUFFIXES)}.")
    read = read_with_itk if volume_suffix(path) in IMAGE_IOS else read_nifti
    with refusing_damage(path.name, _DAMAGED), calling_itk():
        values, grid, metadata = read(path, voxels_so_far)
    if values.dtype.kind == "c" or sum(size > 1 for size in values.shape[:-3]) > 1:
        raise InputError(
            f"{path.name} holds complex values or more than four axes. Save one series of magnitude images."
        )
    if not np.isfinite(grid.index_to_lps).all() or grid.voxel_volume_mm3 == 0:
        raise InputError(f"{path.name} has a voxel size of zero or none. Save it with its geometry.")
    if not np.allclose(grid.axes_lps.T @ grid.axes_lps, np.eye(3), atol=0.02):
        raise InputError(
            f"{path.name} has axes that are not perpendicular, which would distort shapes. "
            "Resample it to an upright grid."
        )
    frames = [Image(np.ascontiguousarray(voxels), grid) for voxels in values.reshape(-1, *grid.shape)]
    return VolumeFile(path, frames, metadata)


def read_volumes(paths: Sequence[Path]) -> list[VolumeFile]:
    """Read files of one grid, in the order given. Those whose axes are stored otherwise are aligned."""
    limits.FILES.check(len(paths), "The input")
    files, voxel_count = list[VolumeFile](), 0
    for path in paths:
        files.append(file := read_volume(path, voxel_count))
        voxel_count += len(file.frames) * file.frames[0].voxels.size
        grid, own = files[0].frames[0].grid, file.frames[0].grid
        aligned = [_turned_like(grid, frame) for frame in file.frames]
        if aligned[0].shape != grid.shape or not fill_same_space(grid, own):
            raise InputError(
                f"{path.name} ({own.describe_extent()}) is not on the grid of {paths[0].name} "
                f"({grid.describe_extent()}). Give the frames of one series, or resample them to one grid."
            )
        file.frames[:] = (Image(np.ascontiguousarray(voxels), grid) for voxels in aligned)
    return files


def _turned_like(grid: Grid, image: Image) -> np.ndarray:
    """The voxels, with their axes flipped and reordered like those of `grid` if any order does that."""
    cosines = grid.axes_lps.T @ image.grid.axes_lps
    order = np.abs(cosines).argmax(axis=1)
    flipped = tuple(np.flatnonzero(cosines[range(3), order] < 0).tolist())
    return np.flip(image.voxels.transpose(order), flipped) if len(set(order)) == 3 else image.voxels


def write_image(image: Image, path: Path, *, synthetic: bool = False) -> None:
    """Write a 3D NRRD file."""
    write_nrrd(path, [image.voxels], image.grid, {SYNTHETIC_KEY: "true"} if synthetic else {})


def write_frames(
    frames: Sequence[Image], path: Path, *, synthetic: bool = False, metadata: Mapping[str, str] | None = None
) -> None:
    """Write frames of one grid as a 4D NRRD file, which Slicer opens as a sequence."""
    keys = dict(metadata or {}) | ({SYNTHETIC_KEY: "true"} if synthetic else {})
    write_nrrd(path, [frame.voxels for frame in frames], frames[0].grid, keys, list_axis=3)


def may_lack_geometry(grid: Grid) -> bool:
    """Whether it looks like an array saved without its geometry. Resampled data can look the same."""
    return has_default_place(grid) and np.allclose(grid.spacing_mm, 1)


def volume_suffix(path: Path) -> str:
    """The ending that makes `path` a volume file, in lower case, or "" if it has none."""
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")
    # Some archives give DICOM files this ending.
    headers = (path.with_suffix(end) for end in (".hdr", ".HDR", ".hdr.gz"))
    return "" if suffix == ".img" and not any(map(Path.exists, headers)) else suffix


def companions(path: Path) -> list[Path]:
    """The other files that hold a volume's header or voxels."""
    if not (suffix := volume_suffix(path)):
        return []
    return [read_text_header(path)[2]] if suffix in IMAGE_IOS else paired_files(path)


@contextmanager
def calling_itk() -> Iterator[None]:
    """Windows reads ITK's UTF-8 file names by the locale. ITK has one kind of error for all causes."""
    previous = locale.setlocale(locale.LC_CTYPE)
    if os.name == "nt":
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    try:
        yield
    except RuntimeError as error:
        if re.search("(to|n't) allocate|bad_alloc", str(error)):
            raise MemoryError from error
        raise
    finally:
        locale.setlocale(locale.LC_CTYPE, previous)
