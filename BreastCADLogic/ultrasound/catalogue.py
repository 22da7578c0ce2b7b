"""The ultrasound features, in the sets that are measured, or omitted, together."""

from collections.abc import Mapping

from ..core.feature import Feature, FeatureFamily, Group
from ..features.catalogue import MAX_DIAMETER
from ..features.pretrained.zones import zone_catalogue
from .features.published import TEXTURE_NAMES

PREFIX = "ultrasound."
RELATIVE_PREFIX = PREFIX + "relative."
STRAIN_PREFIX = PREFIX + "strain."
_HEADLINES = {"area_mm2", "depth_to_width", "circularity", "strain.length_ratio", "strain.stiffness_contrast"}
_FINDINGS = {
    **dict.fromkeys(["tallness", "roundness", "layering"], "Orientation"),
    **dict.fromkeys(["texture", "intensity"], "Echo pattern"),
    "posterior": "Posterior features",
    "shape": "Shape",
    "margin": "Margin",
    "surroundings": "Surrounding tissue",
}
"""By a relative feature's name, or else by its group."""


def _lo(group: Group, measures: Mapping[str, tuple[str, str, str]]) -> list[Feature]:
    """From titles, units and definitions. The paper lists no formulas, so every one is a reconstruction."""
    feature = FeatureFamily(PREFIX, group, systems=("lo",), own_definition=True)
    return [feature(name, *entry, headline=name in _HEADLINES) for name, entry in measures.items()]


def _relative(group: Group, measures: Mapping[str, tuple[str, str]]) -> list[Feature]:
    feature = FeatureFamily(RELATIVE_PREFIX, group, own_definition=True)
    return [
        feature(name, title, "", definition, finding=_FINDINGS.get(name) or _FINDINGS[group])
        for name, (title, definition) in measures.items()
    ]


LOG_DIAMETER = FeatureFamily(PREFIX, "size", own_definition=True, finding="Size")(
    "log_diameter", "Log diameter", "ln mm", "The logarithm of the diameter of a disc of the lesion's area."
)
_SIZE = {
    "area_mm2": ("Area", "mm²", "The number of pixels in the lesion times the area of one."),
    "perimeter_mm": ("Perimeter", "mm", "The length of the contour of the mask smoothed by one pixel."),
    "ellipse.semi_major_mm": ("Semi-major axis", "mm", "Of the ellipse with the lesion's area and moments."),
    "ellipse.semi_minor_mm": ("Semi-minor axis", "mm", "Of the ellipse with the lesion's area and moments."),
}
_MISFIT = {"ellipse.distance_mm": ("Distance to ellipse", "mm", "Mean from the contour to that ellipse.")}
_OUTLINE = {
    "circularity": ("Circularity", "", "4π area / perimeter²; 1 for a circle."),
    "depth_to_width": ("Depth to width", "", "Of the bounding box; above 1 is taller than wide."),
    "ellipse.axis_ratio": ("Axis ratio", "", "The fitted ellipse's major axis over its minor axis."),
    "ellipse.perimeter_ratio": ("Ellipse perimeter ratio", "", "The ellipse's perimeter over the lesion's."),
    "ellipse.overlap": ("Ellipse overlap", "", "The Jaccard index of the lesion and its fitted ellipse."),
    "ellipse.angle_deg": ("Angle to the skin", "°", "Between the major axis and the top of the picture."),
    "nrl.mean": ("NRL mean", "", "Mean of r, the contour's distance from the centroid over the largest."),
    "nrl.sd": ("NRL SD", "", "Standard deviation of r."),
    "nrl.entropy": ("NRL entropy", "bits", "Entropy of r in ten bins from 0 to 1."),
    "nrl.ratio": ("NRL ratio", "", "Mean excess of r over its mean, divided by that mean."),
    "nrl.roughness": ("NRL roughness", "", "(Fourth root of r's fourth central moment − its SD) / its mean."),
}
_MARGIN = {
    "undulation": ("Undulation", "", "Lobes at least 0.8 mm thick outside the largest inscribed circle."),
    "angularity": ("Angularity", "", "Peaks of those lobes' distance map, merged within 1 mm."),
    "boundary_step": ("Boundary step", "grey", "Mean of the 0.3 mm outside the outline less that inside."),
}
_ECHO = {
    "echo_mean": ("Mean echo", "grey", "Mean grey level in the lesion, of 255."),
    "echo_gradient": ("Echo gradient", "grey", "Mean Sobel magnitude in the lesion."),
}
_BEHIND = "Mean behind the central two thirds of the lesion, one height deep, less the lesion's mean."
_TEXTURE = {
    f"texture.{name}_{summary.lower()}": (
        f"Texture {name.replace('_', ' ').replace('idm', 'IDM')}, {summary}",
        "",
        f"The {summary} of the co-occurrence {source} over four directions, on 32 grey levels.",
    )
    for name, source in TEXTURE_NAMES.items()
    for summary in ("mean", "SD")
}
_RELATIVE_SHAPE = {
    "tallness": ("Tallness", "The outline's SD in depth over its SD in width."),
    "roundness": ("Roundness", "The fitted ellipse's minor axis over its major axis."),
    "thickness": ("Thickness", "The largest inscribed circle's diameter over the lesion's."),
    "concavity": ("Concavity", "The share of the outline's convex hull that is not lesion."),
    "excess_length": ("Excess length", "The perimeter over that of the fitted ellipse, less 1."),
    "indentation": ("Indentation", "The sum of the outline's inward bends, in full turns."),
}
_SHARPNESS = "The steepest change of echo per tenth of the diameter, where the margin faces"
_ORDER = "How far nearby lines in the echo run parallel, from 0 to 1,"
_RELATIVE_MARGIN = {
    "sharpness_front": ("Margin sharpness, front", f"{_SHARPNESS} toward the probe."),
    "sharpness_side": ("Margin sharpness, side", f"{_SHARPNESS} sideways."),
    "sharpness_back": ("Margin sharpness, back", f"{_SHARPNESS} away from the probe."),
    "wall_front": ("Wall, front", "1 if edges follow the margin that faces the probe; −1 if they cross it."),
    "wall_back": ("Wall, back", "1 if edges follow the margin that faces away from it; −1 if they cross it."),
    "circumscription": ("Circumscription", "1 if lines follow the whole outline, however faint they are."),
    "order_edge": ("Order at the margin", f"{_ORDER} along the outline."),
}
_RELATIVE_TEXTURE = {
    "order_inside": ("Order inside", f"{_ORDER} in the lesion."),
    "layering": ("Layering", "1 if lines in and next to the lesion lie level, and −1 if they are upright."),
    "heterogeneity": ("Heterogeneity", "The SD of the smoothed echo in the lesion."),
    "bright_foci": ("Bright foci", "The 99.5th percentile of fine detail in the lesion over its mean size."),
}
_RELATIVE_ECHO = {
    "echo": ("Relative echo", "The lesion's mean echo; negative is darker than its surroundings."),
    "dark_centre": ("Dark centre", "The echo of the lesion's outer half by depth, less its inner half's."),
}
_RELATIVE_SURROUNDINGS = {
    "order_around": ("Order around", f"{_ORDER} up to a quarter of a diameter outside."),
    "halo": ("Echogenic halo", "The echo just in front of and beside the lesion, less that further out."),
    "halo_floor": ("Halo floor", "That band's 20th percentile, less that of it and the tissue further out."),
    "posterior": ("Posterior echo", "The echo behind the lesion less that beside it; negative is a shadow."),
}
_STRAIN = {
    "length_ratio": ("Strain length ratio", "", "Width of the stiff zone on the lesion, over the lesion's."),
    "area_ratio": ("Strain area ratio", "", "Area of that stiff zone over the lesion's."),
    "inner_stiff_share": ("Stiff share of the lesion", "", "Its share in the stiffest of three clusters."),
    "rim_stiff_share": ("Stiff share of the rim", "", "Share of the 3 mm around the lesion in that cluster."),
    "stiffness_contrast": ("Stiffness contrast", "", "Mean strain outside lesion and zone, over inside."),
    "stiff_darkness": ("Stiff darkness", "", "Mean strain of the stiff zone, from 0 (stiffest shown) to 1."),
}

SIZE = [MAX_DIAMETER, LOG_DIAMETER, *_lo("size", _SIZE), *_lo("shape", _MISFIT)]
OUTLINE = _lo("shape", _OUTLINE)
GREY = [
    *_lo("margin", _MARGIN),
    *_lo("intensity", _ECHO),
    *_lo("surroundings", {"posterior_difference": ("Posterior difference", "grey", _BEHIND)}),
    *_lo("texture", _TEXTURE),
]
RELATIVE = [
    *_relative("shape", _RELATIVE_SHAPE),
    *_relative("margin", _RELATIVE_MARGIN),
    *_relative("texture", _RELATIVE_TEXTURE),
    *_relative("intensity", _RELATIVE_ECHO),
    *_relative("surroundings", _RELATIVE_SURROUNDINGS),
]
STRAIN = _lo("strain", {f"strain.{name}": entry for name, entry in _STRAIN.items()})
BLOCKS = 7
"""Of the pretrained network."""
PRETRAINED = zone_catalogue(PREFIX, BLOCKS, ("Echo pattern", "Margin", "Surrounding tissue"))
FEATURES = [*SIZE, *OUTLINE, *GREY, *RELATIVE, *STRAIN, *PRETRAINED]
