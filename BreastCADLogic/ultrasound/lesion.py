"""One lesion in its picture: which piece of the mask is measured, in which pane, at which scale."""

import numpy as np
from scipy import ndimage

from ..core.errors import InputError, NotMeasurableError
from ..features.contour import Contour, in_one_piece
from ..files.pictures.reading import Picture
from ..imaging.grid import Window, relative_to
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..imaging.sampling import Sampling
from ..imaging.windows import centre_of, grown, overlap, size_of
from .overlays import over_squares
from .tissue import Tissue, holds, pane_at, whole_frame

NOMINAL_DIAMETER_MM = 10.0
"""Without a pixel size, scales in mm are applied as if the lesion were this wide, as the usual one is."""
MAX_EXTENT_MM = 300
MIN_DIAMETER_PIXELS = 8
MAX_ELONGATION = 15
"""Length over diameter. Past it a mask is a stroke, which resampling by its area would blow up."""
MAX_BLOTTED_SHARE = 0.1
"""More than this of the lesion and its margin under patches of colour cannot be filled in from the rest."""
BLOT_PIXELS = 5
"""The least width of such a patch. JPEG smears a coloured caliper nearly as wide."""
MAX_HIDDEN_SHARE = 0.3
"""The same with thin marks included, which fill in well."""
REACH_DIAMETERS = 0.675
"""How far beyond the lesion's box any feature looks, except behind it."""
OVERLAYS = ("Colour Doppler or coloured marks", "Calipers or other marks")
EDGE_SHARE = 0.1
"""A lesion with more than this of its perimeter on the pane's edge probably goes on past it."""


class LesionInPane:
    def __init__(self, picture: Picture, mask: Mask, b_mode_pane: Window | None, warnings: list[str]) -> None:
        piece = in_one_piece(mask, warnings)
        self.picture, self.window, self.inside = picture, piece.window[1:], piece.voxels[0]
        centre = centre_of(self.window)
        if b_mode_pane and not holds(b_mode_pane, centre):
            raise InputError(
                "The lesion is marked outside the B-mode pane. Mark it there, not on the elastogram."
            )
        self.pane = overlap(pane_at(picture, centre), b_mode_pane or whole_frame(picture))
        self.diameter_pixels = 2 * np.sqrt(piece.count / np.pi)
        self.pixel_mm = np.full(2, NOMINAL_DIAMETER_MM / self.diameter_pixels)
        """Height and width of a pixel: nominal if `unknown_size` gives a reason."""
        self.unknown_size = ""
        if (pixel_mm := picture.pixel_mm_at(centre[1], centre[0])) is None:
            why = "lesion lies in no single calibrated region" if picture.regions else "pixel size is unknown"
            self.unknown_size = f"The {why}. Give the “Pixel size” for values in mm."
        elif (long_mm := (size_of(self.window) * pixel_mm[::-1]).max()) > MAX_EXTENT_MM:
            self.unknown_size = f"The pixel size makes the lesion {long_mm:.0f} mm long, so it was not used."
            warnings.append(self.unknown_size)
        else:
            self.pixel_mm = np.array(pixel_mm[::-1])
        self.diameter_mm = self.diameter_pixels * np.sqrt(self.pixel_mm.prod())
        self.contour = Contour(self.inside, self.pixel_mm)
        if self._pixels_on_edge() > EDGE_SHARE * np.pi * self.diameter_pixels:
            warnings.append(
                "The lesion runs into the edge of the picture, so its size and shape may be cut short."
            )

        rows, columns = grown(self.window, max(self.diameter_mm * REACH_DIAMETERS, 1.0) / self.pixel_mm)
        below = self.window[0].stop + len(self.inside) + 2
        self.tissue = tissue = Tissue(picture, self.pane, (slice(rows.start, max(rows.stop, below)), columns))
        self._hidden_share = 0.0
        for kind, marked in zip(OVERLAYS, (tissue.coloured, tissue.burnt_in), strict=True):
            if share := self._share_under(marked):
                self._hidden_share += share
                warnings.append(
                    f"{kind} cover {max(share, 0.001):.1%} of the lesion and its margin. "
                    "Those pixels were not read as tissue."
                )

    def inside_of(self, window: Window) -> np.ndarray:
        """The lesion in any window of the frame."""
        inside, shared = np.zeros(size_of(window), bool), overlap(window, self.window)
        inside[relative_to(shared, window)] = self.inside[relative_to(shared, self.window)]
        return inside

    def on_picture(self, window: Window, pixels: np.ndarray) -> Image:
        return Image(pixels[np.newaxis], self.picture.image.grid.crop((slice(0, 1), *window)))

    def patch(self, sampling: Sampling) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each sample: grey from 0 to 255, whether it was scanned, and the share of it that is lesion."""
        self.require_visible()
        is_sampled = sampling.within(overlap(self.window, self.pane)).any()
        if not is_sampled or (share := sampling.sample_mask(self.inside, self.window)).max() <= 0.5:
            step_mm = (sampling.step * self.pixel_mm).max()
            raise NotMeasurableError(f"The lesion is less than {step_mm:.2g} mm across.")
        return *self.tissue.patch(sampling), share

    def require_resolved(self) -> None:
        if self.diameter_pixels < MIN_DIAMETER_PIXELS:
            raise NotMeasurableError(f"The lesion is less than {MIN_DIAMETER_PIXELS} pixels across.")
        if size_of(self.window).max() > MAX_ELONGATION * self.diameter_pixels:
            raise NotMeasurableError("The mask is a thin line. Fill in the lesion.")

    def require_visible(self) -> None:
        self.require_resolved()
        share = self._hidden_share
        if share > MAX_BLOTTED_SHARE and (
            share > MAX_HIDDEN_SHARE
            or self._share_under(ndimage.grey_opening(self.tissue.coloured, BLOT_PIXELS)) > MAX_BLOTTED_SHARE
        ):
            raise NotMeasurableError(
                f"Colour or calipers hide {share:.0%} of the lesion and its margin. Use a plain B-mode frame."
            )

    def _share_under(self, marked: np.ndarray) -> float:
        """Of the lesion and its margin."""
        if not marked.any():
            return 0.0
        width = 2 * round(0.1 * self.diameter_pixels) + 1
        return float(marked[over_squares(np.maximum, self.inside_of(self.tissue.window), width)].mean())

    def _pixels_on_edge(self) -> int:
        in_pane = self.inside_of(overlap(self.window, self.pane))
        count = 0
        for axis, (span, pane) in enumerate(zip(self.window, self.pane, strict=True)):
            count += (span.start <= pane.start) * in_pane.take(0, axis).sum()
            count += (span.stop >= pane.stop) * in_pane.take(-1, axis).sum()
        return count
