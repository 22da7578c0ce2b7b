"""Every feature, map and warning of one lesion in one view."""

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement, Plot, PlotLine
from ..case.pictures import PictureExam
from ..case.terms import TermReader
from ..core.errors import NotMeasurableError
from ..core.feature import keys_of
from ..features.catalogue import MAX_DIAMETER
from ..features.pretrained.weights import installed
from ..features.pretrained.zones import zone_features
from ..files.pictures.picture import Picture, chroma
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.parameter_map import MapClass, ParameterMap
from ..imaging.windows import overlap
from . import catalogue
from .boundary import RAYS, Boundary
from .catalogue import PREFIX
from .features.core import LEAST_CONTRAST, Core
from .features.density import PROFILE_MM, density_features
from .features.lines import convergence_features, spiculation_features, strand_features
from .neighbourhood import Neighbourhood
from .reading import COLOUR_CAST_LEVELS
from .segmentation import ellipse_of
from .settings import MammographySettings

FUSED_MODEL, EMBEDDED_MODEL = "mammography-fused", "mammography"
NO_MASS = "No mass stands out in the ellipse: it looks like normal tissue."
TERMS = TermReader(EMBEDDED_MODEL, FUSED_MODEL, "mammograms", NO_MASS)
OWN_FEATURES = [MAX_DIAMETER, TERMS.feature, *catalogue.OWN]
DARK_CONTRAST = -1.0
LEAST_SHARE_SEEN = 0.75
RECOMBINED = {"RECOMBINED", "SUBTRACTION", "HIGH_ENERGY"}
MASS = MapClass(1, "Mass", "#56b4e9")


def measure_lesion(exam: PictureExam, lesion: Lesion, settings: MammographySettings) -> LesionMeasurement:
    measured, picture = exam.new_measurement(lesion.view, settings), exam.pictures[lesion.view]
    try:
        patch = Neighbourhood(picture.image, ellipse_of(lesion, measured.warnings), settings.detail)
    except NotMeasurableError as reason:
        measured.omit([*keys_of(OWN_FEATURES), "maps.radiating_lines"], str(reason))
        measured.unscorable = str(reason)
        return measured
    _add_published(measured, patch)
    outline = Boundary(patch)
    _add_around_outline(measured, outline, picture.image.grid)
    if settings.pretrained and installed():
        measured.add(zone_features(*patch.square(outline.inside), catalogue.BLOCKS, (0, 1)), prefix=PREFIX)
    doubt = _other_kind_of_picture(picture, measured.features.get(PREFIX + "density.contrast") or 0)
    if doubt or settings.detail != "coarse":
        measured.omit([TERMS.feature.key], doubt or "It is known only at coarse detail.")
    else:
        doubt = TERMS.check(measured)
    measured.doubt = doubt * settings.input_check
    return measured


def _add_published(measured: LesionMeasurement, patch: Neighbourhood) -> None:
    """The fifty features after Buchbinder. Without a core, lines are judged from the ellipse's centre."""
    centre_mm = np.zeros(2)
    with measured.attempt(keys_of(catalogue.CORE)):
        core = Core(patch)
        centre_mm = core.centre_mm
        measured.add(core.shape_features(), prefix=PREFIX + "shape.")
        measured.add(core.margin_features(), prefix=PREFIX)
    no_line = "The zone holds no bright line at this scale."
    measured.add(spiculation_features(patch, centre_mm), prefix=PREFIX, undefined=no_line)


def _add_around_outline(measured: LesionMeasurement, outline: Boundary, grid: Grid) -> None:
    sampling, shape = outline.patch.sampling, outline.features()
    window = overlap(sampling.window, grid.whole[1:])

    def on_image(field: np.ndarray) -> Image:
        return Image(sampling.spread(field, window)[np.newaxis], grid.crop((slice(0, 1), *window)))

    measured.add({MAX_DIAMETER.key: shape["max_diameter_mm"]})
    measured.add(shape, prefix=PREFIX + "outline.")
    unmeasured = ["maps.radiating_lines"]
    if "near" in outline.zones:
        (strands, lines), (density, profiles) = strand_features(outline), density_features(outline)
        measured.add(convergence_features(outline) | strands | density, prefix=PREFIX)
        _add_profile(measured, profiles, density["density.contrast"])
        shown = (0.0, float(np.percentile(lines[lines > 0], 98)) if lines.any() else 1.0)
        # NaN where there is no line, so that an overlay leaves the tissue visible.
        image = on_image(np.where(lines > 0, lines, np.float32(np.nan)))
        measured.maps.append(
            ParameterMap("radiating_lines", "Radiating lines", "", image, shown, headline=True)
        )
        unmeasured = []
    title, image = "Mass found in the ellipse", on_image(outline.inside.astype(np.uint8))
    found = ParameterMap("mass_outline", title, "", image, palette="classes", classes=(MASS,), boundary=True)
    measured.maps.append(found)
    unmeasured += [key for key in keys_of(catalogue.AROUND_OUTLINE) if key not in measured.features]
    measured.omit(
        unmeasured, "The image shows too little tissue around the lesion. Use one that is cropped less."
    )


def _add_profile(measured: LesionMeasurement, profiles: np.ndarray, contrast: float) -> None:
    if len(profiles):
        mean = PlotLine("Mean of all sectors", PROFILE_MM.round(1).tolist(), profiles.mean(axis=0).tolist())
        labels = "Density across the margin", "Distance outside the outline (mm)", "Relative density"
        measured.plots.append(Plot(*labels, [mean]))
    if contrast < LEAST_CONTRAST:
        measured.warnings.append(
            "There is no distinct mass in the ellipse, so size, shape and margin say little. "
            "The shipped models were trained on masses."
        )
    if (seen := len(profiles) / RAYS) < LEAST_SHARE_SEEN:
        measured.warnings.append(
            f"{1 - seen:.0%} of the margin is at the skin or the image's edge, and unused."
        )


def _other_kind_of_picture(picture: Picture, contrast: float) -> str:
    """Why this is no plain mammogram, if it is none."""
    enhanced = picture.has_contrast or "POST_CONTRAST" in picture.image_type
    if picture.image_type & RECOMBINED or (enhanced and "LOW_ENERGY" not in picture.image_type):
        return (
            "This is a contrast-enhanced mammogram, and the models know plain ones. Use its low-energy image."
        )
    if picture.rgb is not None and np.median(chroma(picture.rgb[::8, ::8])) > COLOUR_CAST_LEVELS:
        return "Most of the picture has colour, as a photograph does and no mammogram."
    if contrast < DARK_CONTRAST:
        return "No mass stands out: the ellipse is darker than the tissue around it. Is the image inverted?"
    return ""
