"""The lesion's neighbourhood on square pixels, free of the image's gain, offset and background slope."""

import math

import numpy as np
import PIL.Image
from scipy import ndimage

from ..case.marks import Ellipse
from ..core.errors import NotMeasurableError
from ..features.pretrained.zones import SIDE_PIXELS, square_sampling
from ..imaging.image import Image
from ..imaging.sampling import Sampling
from ..imaging.windows import grown, overlap
from .scales import Scale
from .settings import Detail

STEP_AND_RESOLUTION_MM: dict[Detail, tuple[float, float]] = {"coarse": (0.2, 0.3), "fine": (0.1, 0.1)}
INNER_ZONE = (0.3, 1.0)
OUTER_ZONE = (1.0, 1.5)
LEAST_MARGIN_MM = 9.0
FILTER_REACH_MM = 3.0
LEAST_MM = 2
FILM_EDGE_MM = 1.0
LEAST_TISSUE_SHARE = 0.1
AIR_SMOOTHING_MM = 0.6
AIR_DARKEST_SHARE = 0.08
AIR_SLOPE_SHARE = 0.4
AIR_ONE_SIDEDNESS = 0.3
LEAST_AIR_MM2 = 15.0
SKIN_MM = 1.5
SQUARE_RADII, SQUARE_MARGIN_MM = 1.15, 4.0


class Neighbourhood:
    """The image round an ellipse, on a lattice centred on it, which a flip maps onto itself.

    Points are (y, x) in mm from that centre.
    """

    def __init__(self, image: Image, ellipse: Ellipse, detail: Detail) -> None:
        step_mm, resolution_mm = STEP_AND_RESOLUTION_MM[detail]
        pixel_mm, centre = image.grid.spacing_mm[1:], np.array([ellipse.centre_y, ellipse.centre_x])
        radii_mm = pixel_mm * (ellipse.radius_y, ellipse.radius_x)
        if (across_mm := 2 * radii_mm.min()) < LEAST_MM:
            raise NotMeasurableError(f"The lesion is {across_mm:.1f} mm across; the least is {LEAST_MM} mm.")
        reach_mm = radii_mm + max(LEAST_MARGIN_MM, (OUTER_ZONE[1] - 1) * radii_mm.max() + FILTER_REACH_MM)
        to_edges_mm = np.array([centre + 0.5, np.array(image.grid.shape[1:]) - 0.5 - centre]) * pixel_mm
        before, after = np.floor(np.minimum(reach_mm, to_edges_mm - step_mm / 2) / step_mm + 1e-6).astype(int)
        y_mm, x_mm = (
            np.arange(-before[axis], after[axis] + 1, dtype=np.float32) * step_mm for axis in (0, 1)
        )
        if min(y_mm.size, x_mm.size) * step_mm < LEAST_MM:
            raise NotMeasurableError("The image is too small to hold the lesion and the tissue around it.")

        self.step_mm, self.radii_mm = step_mm, tuple(radii_mm.tolist())
        self.y_mm, self.x_mm = y_mm[:, np.newaxis], x_mm[np.newaxis]
        self.origin_mm = np.array([y_mm[0], x_mm[0]], float)
        self.rho = np.sqrt((self.y_mm / self.radii_mm[0]) ** 2 + (self.x_mm / self.radii_mm[1]) ** 2)
        """The elliptical radius: 0 at the centre and 1 on the ellipse."""
        self.sampling = Sampling(centre - before * step_mm / pixel_mm, step_mm / pixel_mm, self.rho.shape)
        """Where the pixels lie in the image."""
        self.grey = _resampled(image, self.sampling, step_mm, resolution_mm)
        """float32, with the outer zone's plane subtracted, in units of the SD within 1.5 radii."""
        (top, left), (bottom, right) = to_edges_mm - FILM_EDGE_MM
        self.tissue = (self.y_mm > -top) & (self.y_mm < bottom) & (self.x_mm > -left) & (self.x_mm < right)
        """False in the air outside the breast and along the image's edge."""
        self.tissue &= ~self._air()
        self.grey = self._levelled()
        self._scales: dict[float, Scale] = {}

    def at(self, sigma_mm: float) -> Scale:
        """Its edges and lines at one scale."""
        if sigma_mm not in self._scales:
            self._scales[sigma_mm] = Scale(self.grey, self.step_mm, sigma_mm)
        return self._scales[sigma_mm]

    def zone(self, low: float, high: float) -> np.ndarray:
        """The tissue between two elliptical radii."""
        return self.tissue & (self.rho >= low) & (self.rho < high)

    def offsets_from(self, centre_mm: np.ndarray) -> np.ndarray:
        """Each pixel's offset from the point (y, x), as x + iy."""
        return (self.x_mm - float(centre_mm[1])) + 1j * (self.y_mm - float(centre_mm[0]))

    def outward_from(self, centre_mm: np.ndarray) -> np.ndarray:
        """Those offsets as unit directions; 0 at the point itself."""
        offsets = self.offsets_from(centre_mm)
        return offsets / np.maximum(np.abs(offsets), 1e-6)

    def sample(self, field: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
        """`field` between its pixels, at (y, x) points of shape (..., 2)."""
        indices = np.moveaxis((points_mm - self.origin_mm) / self.step_mm, -1, 0)
        return ndimage.map_coordinates(field, indices, np.result_type(field, np.float32), 1, "nearest")

    def square(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Grey, where it is tissue, and the share of a mask, as the pretrained network sees them."""
        half_mm = SQUARE_RADII * max(self.radii_mm) + SQUARE_MARGIN_MM
        step = np.full(2, 2 * half_mm / SIDE_PIXELS / self.step_mm)
        square = square_sampling(-self.origin_mm / self.step_mm, step)
        window = tuple(slice(0, size) for size in self.grey.shape)
        grey = square.sample(self.grey, window, PIL.Image.Resampling.BICUBIC)
        return grey, square.sample_mask(self.tissue, window) > 0.5, square.sample_mask(inside, window)

    def _levelled(self) -> np.ndarray:
        outer = self.zone(*OUTER_ZONE)
        lesion_pixels = math.pi * math.prod(self.radii_mm) / self.step_mm**2
        if min(outer.sum(), self.zone(*INNER_ZONE).sum()) < LEAST_TISSUE_SHARE * lesion_pixels:
            raise NotMeasurableError(
                "The image shows too little breast tissue in and around the ellipse. "
                "Check its position, and use an image that is not cropped to the lesion."
            )
        rows, columns = np.nonzero(outer)
        basis = np.stack([np.ones(rows.size), self.y_mm[rows, 0], self.x_mm[0, columns]])
        level, down, across = np.linalg.lstsq(basis @ basis.T, basis @ self.grey[outer])[0].astype(np.float32)
        grey = self.grey - (level + down * self.y_mm + across * self.x_mm)
        spread = grey[self.zone(0, OUTER_ZONE[1])].std()
        if spread <= 1e-4 * np.abs(self.grey).max():
            raise NotMeasurableError("The image is blank around the ellipse. Check the ellipse's position.")
        return grey / spread

    def _air(self) -> np.ndarray:
        """A dark, level expanse that reaches out of the patch, and the skin line along it."""
        none = np.zeros_like(self.tissue)
        around = self.zone(*OUTER_ZONE)
        if not around.any():
            return none
        smooth = ndimage.uniform_filter(self.grey, 2 * round(AIR_SMOOTHING_MM / self.step_mm) + 1)
        darkest, tissue_level = smooth[self.tissue].min(), np.percentile(smooth[around], 75)
        pieces, count = ndimage.label(smooth < darkest + AIR_DARKEST_SHARE * (tissue_level - darkest))
        is_expanse = np.zeros(count + 1, bool)
        is_expanse[np.concatenate([pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]])] = True
        is_expanse &= np.bincount(pieces.ravel()) * self.step_mm**2 > LEAST_AIR_MM2
        is_expanse[0] = False
        if not is_expanse.any():
            return none
        dark = is_expanse[pieces]
        # Air lies to one side. What surrounds the lesion is its background, however level.
        if abs(self.outward_from(np.zeros(2))[dark].mean()) < AIR_ONE_SIDEDNESS:
            return none
        slope = np.hypot(*np.gradient(smooth))
        if np.median(slope[dark]) >= AIR_SLOPE_SHARE * np.median(slope[around]):
            return none
        return ndimage.distance_transform_edt(~dark) * self.step_mm <= SKIN_MM


def _resampled(image: Image, sampling: Sampling, step_mm: float, resolution_mm: float) -> np.ndarray:
    """Cropped first, so that work grows with the lesion, and blurred to the resolution."""
    window = overlap(grown(sampling.window, 2.5 * np.maximum(sampling.step, 1) + 1), image.grid.whole[1:])
    crop = image.voxels[0][window].astype(np.float32)
    grey = sampling.sample(crop - crop.min(), window, PIL.Image.Resampling.BICUBIC)
    for axis, pixel_mm in enumerate(image.grid.spacing_mm[1:]):
        # A pixel of width p averages with variance p²/12; this adds what a sharper image lacks.
        variance = max(resolution_mm**2 - pixel_mm**2, 0) / 12 / step_mm**2
        grey = ndimage.correlate1d(grey, [variance / 2, 1 - variance, variance / 2], axis, mode="nearest")
    return grey
