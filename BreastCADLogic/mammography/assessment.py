"""Whether an ellipse shows a mass on a plain mammogram, and its BI-RADS descriptors."""

import numpy as np

from ..case.measurement import LesionMeasurement
from ..case.terms import TermReader
from ..files.pictures.picture import Picture, chroma
from .catalogue import PREFIX
from .reading import COLOUR_CAST_LEVELS
from .settings import Detail

FUSED_MODEL, EMBEDDED_MODEL = "mammography-fused", "mammography"
TERMS = TermReader(
    EMBEDDED_MODEL,
    FUSED_MODEL,
    "mammograms",
    "No mass stands out in the ellipse: it looks like normal tissue.",
)
DARK_CONTRAST = -1.0
_RECOMBINED = {"RECOMBINED", "SUBTRACTION", "HIGH_ENERGY"}


def doubt_about(measured: LesionMeasurement, picture: Picture, detail: Detail) -> str:
    """Why the shipped models cannot judge this mark, if they cannot."""
    enhanced = picture.has_contrast or "POST_CONTRAST" in picture.image_type
    if picture.image_type & _RECOMBINED or (enhanced and "LOW_ENERGY" not in picture.image_type):
        doubt = (
            "This is a contrast-enhanced mammogram, and the models know plain ones. Use its low-energy image."
        )
    elif picture.rgb is not None and np.median(chroma(picture.rgb[::8, ::8])) > COLOUR_CAST_LEVELS:
        doubt = "Most of the picture has colour, as a photograph does and no mammogram."
    elif (measured.features.get(PREFIX + "density.contrast") or 0) < DARK_CONTRAST:
        doubt = "No mass stands out: the ellipse is darker than the tissue around it. Is the image inverted?"
    elif detail == "coarse":
        return TERMS.check(measured)
    else:
        measured.omit([TERMS.feature.key], "It is known only at coarse detail.")
        return ""
    measured.omit([TERMS.feature.key], doubt)
    return doubt
