"""Reads an ultrasound picture or a mammogram, whatever its file format."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

from ...core.errors import InputError
from ...core.limits import PICTURE_PIXELS
from ...imaging.grid import Grid
from ...imaging.image import Image
from ..damage import refusing_damage
from ..dicom.store import PREAMBLE_BYTES, looks_like_dicom
from ..volumes.images import calling_itk, read_volume, volume_suffix
from .picture import (
    DAMAGED_PICTURE,
    PICTURE_REMEDY,
    Picture,
    Region,
    frame_index,
    from_black,
    picture_grid,
    split_colour,
)

__all__ = ["Picture", "Region", "opened_raster", "read_picture"]

RASTER_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "GIF", "WEBP")
PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
TIFF_WHITE_IS_ZERO = 0


def read_picture(
    path: Path, *, pixel_mm: float | Sequence[float] | None = None, frame: int | None = None
) -> Picture:
    """Read PNG, JPEG, TIFF, BMP, PGM, GIF, WebP, DICOM, or one slice as NRRD, NIfTI or MetaImage.

    Parameters
    ----------
    pixel_mm
        One size, or width and height. It overrides what the file says.
    frame
        From 1; needed for a file of several frames.
    """
    path = Path(path)
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the file of one picture.")
    with refusing_damage(path), path.open("rb") as file:
        # DICOM's preamble may also be a TIFF header, so its own signature decides first.
        is_dicom = looks_like_dicom(file.read(PREAMBLE_BYTES))
    if volume_suffix(path):
        picture = _read_volume_slice(path, frame)
    elif is_dicom:
        from .dicom import read_dicom_picture

        picture = read_dicom_picture(path, frame)
    else:
        picture = _read_raster(path, frame)
    if picture.is_stretched and np.size(pixel_mm or 0) != 2:
        raise InputError(
            f"The pixels of {path.name} are not square, which would distort shapes. "
            "Give the “Pixel size” across and down."
        )
    if picture.frame_count > 1:
        picture.notes.append(f"Frame {frame} of {picture.frame_count} was read.")
    return picture if pixel_mm is None else _with_pixel_size(picture, pixel_mm)


@contextmanager
def opened_raster(file: Path | IO[bytes], name: str) -> Iterator[PIL.Image.Image]:
    """Pillow's errors become messages. It warns of large and of damaged files, which are judged here."""
    with refusing_damage(name, DAMAGED_PICTURE):
        try:
            with PIL.Image.open(file, formats=RASTER_FORMATS) as raster:
                PICTURE_PIXELS.check(raster.width * raster.height, name)
                yield raster
        except PIL.Image.DecompressionBombError as error:
            raise InputError(
                f"{name} is past the limit of {PICTURE_PIXELS.maximum:,} pixels. Crop it."
            ) from error
        except PIL.UnidentifiedImageError as error:
            raise InputError(f"{name} holds no picture that can be read. {PICTURE_REMEDY}") from error


def _with_pixel_size(picture: Picture, pixel_mm: float | Sequence[float]) -> Picture:
    sizes_mm = np.atleast_1d(np.asarray(pixel_mm, float))
    if sizes_mm.size not in (1, 2) or not (np.isfinite(sizes_mm) & (sizes_mm > 0)).all():
        raise InputError(f"The pixel size must be one or two positive numbers in mm, not {pixel_mm}.")
    width_mm, height_mm = sizes_mm[[0, -1]]
    if picture.pixel_mm and not np.allclose(picture.pixel_mm, (width_mm, height_mm), rtol=0.01):
        picture.warnings.append(
            f"The stated pixel size, {width_mm:.4g} x {height_mm:.4g} mm, replaces the file's "
            f"{picture.pixel_mm[0]:.4g} x {picture.pixel_mm[1]:.4g} mm."
        )
        source = picture.source and dataclasses.replace(picture.source, has_two_pixel_sizes=True)
        picture = dataclasses.replace(picture, source=source)
    grid = picture.image.grid
    index_to_lps = grid.index_to_lps.copy()
    index_to_lps[:3, 1:3] = grid.axes_lps[:, 1:] * (height_mm, width_mm)
    image = Image(picture.image.voxels, Grid(grid.shape, index_to_lps))
    return dataclasses.replace(picture, image=image, regions=())


def _read_raster(path: Path, frame: int | None) -> Picture:
    """Dots per inch describe a printout and never the patient, so the pixel size stays unknown."""
    with opened_raster(path, path.name) as raster:
        # The further pictures in a JPEG are previews.
        frame_count = 1 if raster.format == "MPO" else getattr(raster, "n_frames", 1)
        raster.seek(frame_index(frame, frame_count, path.name))
        PICTURE_PIXELS.check(raster.width * raster.height, path.name)
        pixels, full_scale = from_black(_raster_pixels(raster, path), path.name)
    grey, rgb = split_colour(pixels, full_scale)
    image = Image(grey[np.newaxis], picture_grid(grey.shape[0], grey.shape[1], None))
    return Picture(image=image, full_scale=full_scale, rgb=rgb, frame_count=frame_count)


def _raster_pixels(raster: PIL.Image.Image, path: Path) -> np.ndarray:
    """The pixels as a viewer shows them: upright, and with 0 as black."""
    codec, _, offset, layout = next(iter(getattr(raster, "tile", ())), ("", 0, 0, [0]))
    if codec == "ppm" and raster.mode in "LI":
        # Pillow would stretch a PGM of 10 or 12 bits to 16, one pixel at a time.
        stored = np.dtype(">u2" if layout[-1] > 255 else "u1")
        values = np.fromfile(path, stored, raster.width * raster.height, offset=offset)
        return values.reshape(raster.height, raster.width).astype(stored.newbyteorder("="))
    if raster.mode.startswith("RGB") and any(";16" in str(tile[3]) for tile in getattr(raster, "tile", ())):
        # Pillow would keep only the high byte, which leaves a 12-bit picture 16 grey levels.
        import SimpleITK as sitk

        with calling_itk():
            channels = sitk.GetArrayFromImage(sitk.ReadImage(str(path)))
        return channels[raster.tell()] if channels.ndim == 4 else channels
    white_is_zero = raster.getexif().get(ExifTags.Base.PhotometricInterpretation) == TIFF_WHITE_IS_ZERO
    inverted = raster.format == "TIFF" and white_is_zero and raster.mode.startswith("I;16")
    ImageOps.exif_transpose(raster, in_place=True)
    pixels = np.asarray(raster if raster.mode in PLAIN_MODES else raster.convert("RGBA"))
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[-1] > 2 else pixels[..., 0]
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    # Pillow inverts 8-bit files itself.
    return int(from_black(pixels, path.name)[1]) - pixels if inverted else pixels


def _read_volume_slice(path: Path, frame: int | None) -> Picture:
    volumes = read_volume(path)
    grid = volumes.frames[0].grid
    order = [grid.shape.index(1) if 1 in grid.shape else 0]
    order += [axis for axis in range(3) if axis not in order]
    stacks = [volume.voxels.transpose(order) for volume in volumes.frames]
    # A colour volume arrives as one frame per channel.
    is_colour = len(stacks) in (3, 4)
    slice_count, rows, columns = stacks[0].shape
    PICTURE_PIXELS.check(rows * columns, path.name)
    frame_count = slice_count * (1 if is_colour else len(stacks))
    stack_index, slice_index = divmod(frame_index(frame, frame_count, path.name), slice_count)
    if is_colour:
        pixels = np.stack([stack[slice_index] for stack in stacks[:3]], axis=-1)
    else:
        pixels = stacks[stack_index][slice_index]
    pixels, full_scale = from_black(pixels, path.name)
    grey, rgb = split_colour(pixels, full_scale)
    # These formats cannot leave the spacing out, so tools write 1 where they do not know it.
    calibrated = grid.calibrated and not np.allclose(grid.spacing_mm[order[1:]], 1.0)
    stack_grid = Grid(stacks[0].shape, grid.index_to_lps[:, [*order, 3]], calibrated)
    slice_grid = stack_grid.crop((slice(slice_index, slice_index + 1), *stack_grid.whole[1:]))
    return Picture(
        image=Image(grey[np.newaxis], slice_grid),
        full_scale=full_scale,
        rgb=rgb,
        frame_count=frame_count,
        synthetic=volumes.synthetic,
        notes=[] if rgb is None else ["The volume's components were read as red, green and blue."],
    )
