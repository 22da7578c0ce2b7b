"""A strain image, and where the B-mode picture's pixels lie in it."""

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


class Elastogram:
    """The one that the settings name, by its file, its pane or its offset."""

    def __init__(self, b_mode: Picture, settings: UltrasoundSettings) -> None:
        picture = read_picture(settings.strain, frame=settings.frame) if settings.strain else b_mode
        self.picture, self.stiff_is_bright = picture, settings.stiff_is == "bright"
        self.scale, self.offset = np.ones(2), np.zeros(2)
        """Its pixels per B-mode pixel, and where the B-mode frame's corner lies in it, as (row, column)."""
        self.panes: tuple[Window, Window] | None = None
        """The B-mode pane and its own, in a side-by-side frame."""
        same_frame = np.array_equal(picture.image.voxels, b_mode.image.voxels)
        if stated := settings.strain_offset:
            if len(stated) != 2:
                raise InputError(f"The strain offset needs two numbers, DX,DY, not {len(stated)}.")
            self.offset = np.array(stated[::-1])
            if same_frame:
                self.panes = _shifted_frame(picture, -self.offset), _shifted_frame(picture, self.offset)
        elif settings.strain_pane:
            if not same_frame:
                raise InputError(
                    "“Strain pane” is for one frame that holds both pictures. Give that frame as the "
                    "picture, without “Strain image”."
                )
            left, right = _side_by_side_panes(picture)
            self.panes = (left, right) if settings.strain_pane == "right" else (right, left)
            self.offset = start_of(self.panes[1]) - start_of(self.panes[0])
        else:
            self.scale = _scale_between(b_mode, picture, size_stated=bool(settings.pixel_mm))
        if same_frame and not self.offset.any():
            raise InputError(
                "The strain image is the B-mode picture itself. For a side-by-side frame, give “Strain pane”."
            )
        self.bar = read_colour_bar(picture.rgb, settings.colour_bar) if settings.colour_bar else None
        self.notes = [f"The elastogram was read with {settings.stiff_is} as stiff."] * (self.bar is None)
        if self.offset.any():
            down, across = self.offset
            self.notes.append(f"The outline was moved by {across:g},{down:g} pixels onto the elastogram.")
        if (self.scale != 1).any():
            self.notes.append("The elastogram has another size and was stretched over the B-mode picture.")

    def strain_over(self, window: Window) -> np.ndarray:
        """Strain from 0 (stiff) to 255 at each pixel of a window on the B-mode picture; NaN where unknown."""
        centre = (centre_of(window) + 0.5) * self.scale - 0.5 + self.offset
        pane = self.panes[1] if self.panes else pane_at(self.picture, centre)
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


def _shifted_frame(picture: Picture, offset: np.ndarray) -> Window:
    """The part of the frame onto which the offset maps another."""
    frame, shift = whole_frame(picture), np.rint(offset).astype(int).tolist()
    return overlap(frame, tuple(slice(by, span.stop + by) for span, by in zip(frame, shift, strict=True)))
