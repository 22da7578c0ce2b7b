"""A strain image, and where the B-mode picture's pixels lie in it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..files.pictures.reading import Picture, read_picture
from ..imaging.grid import Window
from ..imaging.windows import centre_of, overlap, size_of, start_of
from .colour_scale import read_colour_bar, strain_from_colours
from .overlays import burnt_in_pixels, coloured_pixels, with_fringe
from .settings import UltrasoundSettings
from .tissue import WHITE, background_of, grey_levels, has_echo, pane_at, region_window, whole_frame

MAX_MARKED_SHARE = 0.1
"""More colour than this around the lesion is a colour elastogram, not marks on a grey one."""
PANE_TOLERANCE_PIXELS = 2


@dataclass(frozen=True, eq=False)
class Elastogram:
    picture: Picture
    scale: np.ndarray
    """Its pixels per B-mode pixel, as (row, column)."""
    offset: np.ndarray
    """Where the B-mode frame's top left corner lies in it."""
    panes: tuple[Window, Window] | None
    """The B-mode pane and its own, in a side-by-side frame."""
    bar: np.ndarray | None
    """Its colours from stiff to soft, unless it is grey."""
    stiff_is_bright: bool
    notes: list[str]

    def strain_over(self, window: Window) -> np.ndarray:
        """Strain from 0 (stiff) to 255 at each pixel of a window on the B-mode picture; NaN where unknown."""
        centre = centre_of(window)
        pane = self.panes[1] if self.panes else pane_at(self.picture, self._place(centre))
        rows, columns = (
            np.rint((np.arange(span.start, span.stop) + 0.5) * scale - 0.5 + offset).astype(int)
            for span, scale, offset in zip(window, self.scale, self.offset, strict=True)
        )
        shown = overlap((slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)), pane)
        if not size_of(shown).all():
            return np.full(size_of(window), np.nan, np.float32)
        # The border of NaN serves every pixel that falls outside the pane.
        strain = np.pad(self._decode(shown), 1, constant_values=np.nan)
        top, left = start_of(shown) - 1
        return strain.take(rows - top, axis=0, mode="clip").take(columns - left, axis=1, mode="clip")

    def _place(self, point: np.ndarray) -> np.ndarray:
        return (point + 0.5) * self.scale - 0.5 + self.offset

    def _decode(self, window: Window) -> np.ndarray:
        rgb = self.picture.rgb
        if rgb is not None and self.bar is not None:
            return strain_from_colours(rgb[window], self.bar)
        grey = grey_levels(self.picture, window)
        marked = burnt_in_pixels(grey)
        if rgb is not None:
            # A tint is not excused here: an elastogram of one hue may run either way.
            coloured = coloured_pixels(rgb[window])
            if coloured.mean() > MAX_MARKED_SHARE:
                raise InputError(
                    "The elastogram is in colour, and brightness is not stiffness. Give the ends of its "
                    "“Colour bar” as X0,Y0,X1,Y1, the stiff end first."
                )
            marked |= coloured
        return np.where(with_fringe(marked), np.nan, WHITE - grey if self.stiff_is_bright else grey)


def read_elastogram(b_mode: Picture, settings: UltrasoundSettings) -> Elastogram | None:
    """None if the settings name no elastogram."""
    if not (settings.strain or settings.strain_pane or settings.strain_offset):
        if settings.colour_bar:
            raise InputError(
                "A colour bar was given without an elastogram. Add “Strain image” or “Strain pane”."
            )
        return None
    picture = read_picture(settings.strain, frame=settings.frame) if settings.strain else b_mode
    same_frame = np.array_equal(picture.image.voxels, b_mode.image.voxels)
    scale, offset, panes = np.ones(2), np.zeros(2), None
    if settings.strain_offset:
        if len(settings.strain_offset) != 2:
            raise InputError(
                f"The strain offset needs two numbers, DX,DY, not {len(settings.strain_offset)}."
            )
        offset = np.array(settings.strain_offset[::-1])
        panes = _panes_of_offset(picture, offset) if same_frame else None
    elif settings.strain_pane:
        if not same_frame:
            raise InputError(
                "“Strain pane” is for one frame that holds both pictures. Give that frame as the picture, "
                "without “Strain image”."
            )
        left, right = _side_by_side_panes(picture)
        panes = (left, right) if settings.strain_pane == "right" else (right, left)
        offset = (start_of(panes[1]) - start_of(panes[0])).astype(float)
    else:
        scale = _scale_between(b_mode, picture, size_stated=bool(settings.pixel_mm))
    if same_frame and not offset.any():
        raise InputError(
            "The strain image is the B-mode picture itself. For a side-by-side frame, give “Strain pane”."
        )

    bar = None
    if settings.colour_bar:
        if picture.rgb is None:
            raise InputError(
                "A colour bar was given, but the elastogram is grey. Use “Stiff tissue is” instead."
            )
        bar = read_colour_bar(picture.rgb, settings.colour_bar)
    notes = [f"The elastogram was read with {settings.stiff_is} as stiff."] if bar is None else []
    if offset.any():
        notes.append(f"The outline was moved by {offset[1]:g},{offset[0]:g} pixels onto the elastogram.")
    if (scale != 1).any():
        notes.append("The elastogram has another size and was stretched over the B-mode picture.")
    return Elastogram(picture, scale, offset, panes, bar, settings.stiff_is == "bright", notes)


def _scale_between(b_mode: Picture, strain: Picture, *, size_stated: bool) -> np.ndarray:
    """Two pictures are taken to show one field of view if their proportions and calibration allow it."""
    scale = size_of(whole_frame(strain)) / size_of(whole_frame(b_mode))
    if b_mode.pixel_mm and strain.pixel_mm and not size_stated:
        same_view = np.allclose(scale[::-1] * strain.pixel_mm, b_mode.pixel_mm, rtol=0.02)
    else:
        # A few rows and columns fewer is a crop, not another resolution.
        same_view = abs(scale[0] / scale[1] - 1) < 0.01 and ((scale == 1).all() or abs(scale[0] - 1) > 0.1)
    if not same_view:
        raise InputError(
            f"The elastogram ({strain.image.grid.describe_extent()}) does not cover the same view as the "
            f"B-mode picture ({b_mode.image.grid.describe_extent()}). If their pixels are of one size, "
            "give the shift between them with “Strain offset”, across and down."
        )
    return scale


def _side_by_side_panes(picture: Picture) -> tuple[Window, Window]:
    """The left and the right pane, from the DICOM regions or else from the blank columns around them."""
    rows, columns = whole_frame(picture)
    panes = [overlap(region_window(region), (rows, columns)) for region in picture.regions]
    if len(panes) < 2:
        filled = has_echo(grey_levels(picture, (rows, columns)), background_of(picture, (rows, columns)))
        # A dark border above the elastogram would be read as stiff tissue.
        shown = max(_runs(filled.mean(axis=1) > 0.1), key=lambda span: span.stop - span.start, default=rows)
        spans = _runs(filled[shown].mean(axis=0) > 0.25)
        if spans == [columns] and columns.stop % 2 == 0:
            spans = [slice(0, columns.stop // 2), slice(columns.stop // 2, columns.stop)]
        panes = [(shown, span) for span in spans]
    largest = sorted(panes, key=lambda pane: size_of(pane).prod())[-2:]
    if len(largest) == 2:
        left, right = sorted(largest, key=lambda pane: pane[1].start)
        alike = np.abs(size_of(left) - size_of(right)).max() <= PANE_TOLERANCE_PIXELS
        if alike and left[1].stop <= right[1].start + PANE_TOLERANCE_PIXELS:
            return left, right
    raise InputError(
        "The frame does not show two panes of one size side by side. Give the shift from the B-mode pane "
        "to the elastogram with “Strain offset”, across and down."
    )


def _runs(flags: np.ndarray) -> list[slice]:
    return [span for (span,) in ndimage.find_objects(ndimage.label(flags)[0])]


def _panes_of_offset(picture: Picture, offset: np.ndarray) -> tuple[Window, Window]:
    """The parts of the frame that the offset maps onto one another."""
    frame = whole_frame(picture)
    shift = np.rint(offset).astype(int).tolist()
    b_mode, strain = (
        overlap(
            frame,
            tuple(slice(sign * by, span.stop + sign * by) for span, by in zip(frame, shift, strict=True)),
        )
        for sign in (-1, 1)
    )
    return b_mode, strain
