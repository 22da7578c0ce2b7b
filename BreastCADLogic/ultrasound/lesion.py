"""One lesion in its picture: which piece of the mask is measured, in which pane, at which scale."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..core.errors import InputError, NotMeasurableError
from ..features.contour import Contour, in_one_piece
from ..features.pretrained.zones import SIDE_PIXELS
from ..files.pictures.reading import Picture
from ..imaging.grid import Window, relative_to
from ..imaging.mask import Mask
from ..imaging.sampling import Sampling
from ..imaging.windows import centre_of, grown, overlap, size_of
from .features import published, relative
from .overlays import over_squares
from .tissue import Tissue, pane_at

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
SQUARE_SCALE = 1.6
EDGE_SHARE = 0.1
"""A lesion with more than this of its perimeter on the pane's edge probably goes on past it."""


class LesionInPane:
    def __init__(self, picture: Picture, mask: Mask, b_mode_pane: Window | None = None) -> None:
        self.picture = picture
        self.warnings: list[str] = []
        piece = in_one_piece(mask, self.warnings)
        self.window, self.inside = piece.window[1:], piece.voxels[0]
        centre = centre_of(self.window)
        if b_mode_pane and not (np.abs(centre - centre_of(b_mode_pane)) < size_of(b_mode_pane) / 2).all():
            raise InputError(
                "The lesion is marked outside the B-mode pane. Mark it there, not on the elastogram."
            )
        self.pane = overlap(pane_at(picture, centre), b_mode_pane or pane_at(picture, centre))

        self.unknown_size = ""
        """Why there is no pixel size, if there is none."""
        pixel_mm = picture.pixel_mm_at(centre[1], centre[0])
        if pixel_mm is None:
            place = (
                "lesion lies in no single calibrated region" if picture.regions else "pixel size is unknown"
            )
            self.unknown_size = f"The {place}. Give the “Pixel size” for values in mm."
        elif (extent_mm := (size_of(self.window) * pixel_mm[::-1]).max()) > MAX_EXTENT_MM:
            self.unknown_size = (
                f"The pixel size makes the lesion {extent_mm:.0f} mm long, so it was not used."
            )
            self.warnings.append(self.unknown_size)
        self.diameter_pixels = 2 * np.sqrt(piece.count / np.pi)
        self.pixel_mm = np.full(2, NOMINAL_DIAMETER_MM / self.diameter_pixels)
        """Height and width of a pixel: nominal if `unknown_size` says so."""
        if pixel_mm and not self.unknown_size:
            self.pixel_mm = np.array(pixel_mm[::-1])
        self.diameter_mm = self.diameter_pixels * np.sqrt(self.pixel_mm.prod())
        self.contour = Contour(self.inside, self.pixel_mm)
        if self._pixels_on_edge() > EDGE_SHARE * np.pi * self.diameter_pixels:
            self.warnings.append(
                "The lesion runs into the edge of the picture, so its size and shape may be cut short."
            )

    def inside_of(self, window: Window) -> np.ndarray:
        """The lesion in any window of the frame."""
        inside, shared = np.zeros(size_of(window), bool), overlap(window, self.window)
        inside[relative_to(shared, window)] = self.inside[relative_to(shared, self.window)]
        return inside

    @cached_property
    def tissue(self) -> Tissue:
        reach_mm = max(self.diameter_mm * (relative.MARGIN_PIXELS + 2) / relative.DIAMETER_PIXELS, 1.0)
        rows, columns = grown(self.window, reach_mm / self.pixel_mm)
        below = self.window[0].stop + len(self.inside) + 2
        return Tissue(self.picture, self.pane, (slice(rows.start, max(rows.stop, below)), columns))

    @cached_property
    def hidden_shares(self) -> dict[str, float]:
        """How much of the lesion and its margin each kind of overlay hides."""
        shares = {
            "Colour Doppler or coloured marks": self._share_under(self.tissue.coloured),
            "Calipers or other marks": self._share_under(self.tissue.burnt_in),
        }
        return {kind: share for kind, share in shares.items() if share > 0}

    def _share_under(self, marked: np.ndarray) -> float:
        return float(marked[self._with_margin].mean()) if marked.any() else 0.0

    @cached_property
    def _with_margin(self) -> np.ndarray:
        width = 2 * round(0.1 * self.diameter_pixels) + 1
        return over_squares(np.maximum, self.inside_of(self.tissue.window), width)

    def require_resolved(self) -> None:
        if self.diameter_pixels < MIN_DIAMETER_PIXELS:
            raise NotMeasurableError(f"The lesion is less than {MIN_DIAMETER_PIXELS} pixels across.")
        if size_of(self.window).max() > MAX_ELONGATION * self.diameter_pixels:
            raise NotMeasurableError("The mask is a thin line. Fill in the lesion.")

    def standard_patch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lesion and what lies behind it, and its mask, at the published features' pixel size."""
        self.require_visible()
        rows, columns = self.window
        with_behind = (slice(rows.start, rows.stop + len(self.inside)), columns)
        # A black shadow is told from the frame's background by the tissue beside it.
        margins = published.BAND_PIXELS + 3 + np.array([0, self.diameter_mm / 2 / published.SAMPLE_MM])
        sampling = Sampling.covering(with_behind, published.SAMPLE_MM / self.pixel_mm, margins)
        inside = sampling.sample_mask(self.inside, self.window) > 0.5
        if not inside.any():
            raise NotMeasurableError(f"The lesion is less than {published.SAMPLE_MM} mm across.")
        return *self.tissue.patch(sampling), inside

    def relative_lesion(self) -> tuple[Sampling, relative.RelativeLesion]:
        self.require_visible()
        step = self.diameter_mm / relative.DIAMETER_PIXELS / self.pixel_mm
        sampling = Sampling.covering(self.window, step, relative.MARGIN_PIXELS)
        share_inside = sampling.sample_mask(self.inside, self.window)
        return sampling, relative.RelativeLesion(*self.tissue.patch(sampling), share_inside)

    def square_patch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lesion's box and a rim round it, stretched for the pretrained network, and the mask's share."""
        step = size_of(self.window) * SQUARE_SCALE / SIDE_PIXELS
        sampling = Sampling(centre_of(self.window) - step * (SIDE_PIXELS - 1) / 2, step, (SIDE_PIXELS,) * 2)
        return *self.tissue.patch(sampling), sampling.sample_mask(self.inside, self.window)

    @property
    def is_cropped(self) -> bool:
        """Whether the picture ends just beside and just below the lesion."""
        rows, columns = grown(self.window, size_of(self.window) * (SQUARE_SCALE - 1) / 2)
        return (
            rows.stop > self.pane[0].stop
            and columns.start < self.pane[1].start < self.pane[1].stop < columns.stop
        )

    def require_visible(self) -> None:
        self.require_resolved()
        share = sum(self.hidden_shares.values())
        if share > MAX_BLOTTED_SHARE and (
            share > MAX_HIDDEN_SHARE
            or self._share_under(ndimage.grey_opening(self.tissue.coloured, BLOT_PIXELS)) > MAX_BLOTTED_SHARE
        ):
            raise NotMeasurableError(
                f"Colour or calipers hide {share:.0%} of the lesion and its margin. Use a plain B-mode frame."
            )

    def _pixels_on_edge(self) -> int:
        in_pane = self.inside_of(overlap(self.window, self.pane))
        count = 0
        for axis, (span, pane) in enumerate(zip(self.window, self.pane, strict=True)):
            count += (span.start <= pane.start) * in_pane.take(0, axis).sum()
            count += (span.stop >= pane.stop) * in_pane.take(-1, axis).sum()
        return count
