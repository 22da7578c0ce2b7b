"""The mammography features, in the sets that are measured, or omitted, together."""

from collections.abc import Mapping
from itertools import product

from ..core.feature import Feature, FeatureFamily, Group
from ..features.pretrained.zones import zone_catalogue

PREFIX = "mammography."
LINE_SIGMAS_MM = (0.2, 0.4, 0.8)
STRAND_SIGMAS_MM = (0.2, 0.4)
MARGIN_SIGMAS_MM = (0.2, 0.8)
HARMONICS = {"elongation": (2, 2), "lobulation": (3, 4), "fine_lobulation": (5, 8), "roughness": (9, 36)}
"""The fewest and most crests of the outline's waves."""
STRETCHES_MM = {
    "deep": (-3.0, -2.0),
    "inner": (-2.0, -1.0),
    "shoulder": (-1.0, -0.4),
    "edge": (-0.4, 0.4),
    "foot": (0.4, 1.0),
    "outer": (1.0, 2.0),
    "beyond": (2.0, 4.0),
}
STREAK_WIDTHS_MM = {"thin": 0.4, "broad": 1.0}
BLOCKS = 6
"""Of the pretrained network."""

_OUTER_ZONES = {"body": "body", "edge": "edge", "near": "0.5–4 mm outside", "far": "4–9 mm outside"}
_ZONES = {"centre": "centre", **_OUTER_ZONES}
_SECTORS = {"p10": "faintest sectors", "p50": "median sector", "p90": "clearest sectors"}
_FINDINGS = {
    **dict.fromkeys(["margin", "spiculation"], "Margin"),
    **dict.fromkeys(["texture", "surroundings"], "Surrounding tissue"),
    "size": "Size",
    "shape": "Shape",
    "intensity": "Density",
}
_OTHER_GROUPS: dict[str, Group] = {
    **dict.fromkeys(["outline.max_diameter_mm", "outline.area_mm2", "shape.area_mm2"], "size"),
    **dict.fromkeys([f"outline.{name}" for name in HARMONICS], "shape"),
    **dict.fromkeys(["convergence.parallel", "convergence.detail"], "texture"),
    "convergence.slope": "margin",
    "density.brighter_share": "surroundings",
}
"""Of the measures whose group is not their family's."""
_HEADLINES = {
    "outline.max_diameter_mm",
    "spiculation.alignment.outer.400um",
    "spiculation.coverage.outer.400um",
    "shape.circularity",
    "convergence.bright_lines.near.200um",
    "density.contrast",
    "profile.steepness.p50",
}


def scale_name(sigma_mm: float) -> str:
    """A σ without the decimal point that would split a key: 0.2 mm is `200um`."""
    return f"{sigma_mm * 1000:.0f}um"


def keyed(family: str, measures: Mapping[str, float], sigma_mm: float, *zone: str) -> dict[str, float]:
    """Measures at one scale, and perhaps in one zone, under their keys less the prefix."""
    return {".".join([family, name, *zone, scale_name(sigma_mm)]): value for name, value in measures.items()}


def _scales(*sigmas_mm: float) -> dict[str, str]:
    return {scale_name(sigma): f"σ {sigma} mm" for sigma in sigmas_mm}


def _features(
    family: str, group: Group, measures: Mapping[str, tuple[str, str, str]], *axes: Mapping[str, str]
) -> list[Feature]:
    """Each measure, given with its title, unit and definition, in each zone and at each scale of `axes`."""
    # Buchbinder's paper does not list its fifty features, so theirs are our own definitions too.
    systems = ("buchbinder",) if family in ("spiculation", "shape", "margin") else ()
    features = []
    for name, *places in product(measures, *axes):
        title, unit, definition = measures[name]
        key, own_group = ".".join([family, name, *places]), _OTHER_GROUPS.get(f"{family}.{name}", group)
        title = ", ".join([title, *(axis[place] for axis, place in zip(axes, places, strict=True))])
        feature = FeatureFamily(PREFIX, own_group, own_definition=True, finding=_FINDINGS[own_group])
        features.append(feature(key, title, unit, definition, systems=systems, headline=key in _HEADLINES))
    return features


_WAVES = "Amplitude of its waves with {} to {} crests, over its radius."
_OUTLINE = {
    "max_diameter_mm": ("Diameter of the mass found", "mm", "The outline's longest chord, without spicules."),
    "area_mm2": ("Area of the mass found", "mm²", "Area within the outline found in the ellipse."),
    **{
        name: (f"Outline {name.replace('_', ' ')}", "", _WAVES.format(*HARMONICS[name])) for name in HARMONICS
    },
    "uncertainty": ("Outline uncertainty", "", "Mean SD of its position, over its radius."),
    "best_uncertainty_mm": ("Outline uncertainty, clearest quarter", "mm", "Lower quartile of that SD."),
    "edge_strength": ("Edge strength", "", "Mean outward fall in grey on it, over the RMS of all searched."),
    "edge_variation": ("Edge variation", "", "SD of that fall round the outline."),
}
_SPICULATION = {
    "alignment": ("Line alignment", "", "Ridge-weighted mean cos 2φ: 1 for spokes, −1 for rings."),
    "radial_share": ("Radial lines", "", "Share of ridge strength within 15° of radial; 1/6 by chance."),
    "spread": ("Line spread", "°", "Ridge-weighted SD of the angle φ to the radial direction."),
    "strength": ("Radial line strength", "", "Mean ridge strength where φ < 15°, over the image's SD."),
    "coverage": ("Spiculated sectors", "", "Share of 24 sectors whose alignment exceeds 0.5."),
}
_NRL = "the distance from the core's centroid to its contour, over the largest such distance"
_SHAPE = {
    "area_mm2": ("Core area", "mm²", "Area of the core: the largest part brighter than Otsu's threshold."),
    "circularity": ("Circularity", "", "4π area / perimeter² of the core; 1 for a disc."),
    "axis_ratio": ("Axis ratio", "", "Long over short axis of the core's best-fit ellipse."),
    "ellipse_overlap": ("Ellipse overlap", "", "Jaccard index of the core and its best-fit ellipse."),
    "solidity": ("Solidity", "", "Area of the core over that of its convex hull."),
    "nrl_mean": ("NRL mean", "", f"Mean of {_NRL}."),
    "nrl_sd": ("NRL SD", "", f"SD of {_NRL}."),
    "nrl_entropy": ("NRL entropy", "bit", f"Entropy, in ten bins, of {_NRL}."),
    "nrl_ratio": ("NRL ratio", "", "Mean excess of that normalised length over its mean, divided by it."),
    "nrl_roughness": ("NRL roughness", "", "(Fourth root of the fourth moment − SD) / mean of that length."),
}
_MARGIN = {
    "sharpness": ("Margin sharpness", "1/mm", "Mean gradient on the core's contour over its contrast."),
    "variation": ("Margin variation", "", "SD over mean of the gradient on the core's contour."),
    "radial_gradient": ("Radial gradient", "", "Share of that gradient that points to the centroid."),
    "defined_share": ("Defined margin", "", "Share of the contour with over half the 90th-centile gradient."),
    "band_contrast": ("Band contrast", "", "Grey 1 mm inside minus 1 mm outside the core, over contrast."),
}
_CONVERGENCE = {
    "bright_lines": ("Converging bright lines", "", "Mean cos 2φ of bright lines: 1 for spokes."),
    "dark_lines": ("Converging dark lines", "", "Mean cos 2φ of the dark lines between them."),
    "slope": ("Slope towards the lesion", "", "Mean cosine between the gradient and the way in."),
    "parallel": ("Parallel lines", "", "How far the lines share one direction, as normal tissue does."),
    "detail": ("Relative detail", "", "Mean directional curvature over its median around the lesion."),
}
_STRANDS = {
    "alignment": ("Strand alignment", "", "Mean cos 2φ of lines that keep their direction for about 1.5 mm."),
    "amount": ("Strand amount", "", "Mean strength of such strands, whatever their direction."),
    "radial": ("Strongest radial strands", "", "95th centile of strand strength times cos 2φ."),
    "circling": ("Strongest circling strands", "", "95th centile of strand strength times −cos 2φ."),
}
_DENSITY = {
    "contrast": ("Contrast", "", "Median grey of the centre less that around it, in SDs within 1.5 radii."),
    "brighter_share": ("Denser surroundings", "", "Share of them that is brighter than the lesion's body."),
}
_DENSITY_BY_ZONE = {
    "level": ("Relative density", "", "Mean grey above the surroundings' median, over contrast."),
    "variation": ("Density variation", "", "SD of grey, over contrast."),
}
_CLUTTER = {"clutter": ("Surrounding detail", "", "Median directional curvature there, over contrast.")}
_CENTILE = "Its 10th, 50th or 90th centile round the lesion."
_PROFILE_BY_SECTOR = {
    "steepness": ("Margin steepness", "1/mm", f"Steepest fall within 0.8 mm, over contrast. {_CENTILE}"),
    "drop": ("Margin drop", "", f"Grey 2 mm inside minus 2 mm outside, over contrast. {_CENTILE}"),
    "abruptness": ("Margin abruptness", "", f"Steepest fall over the mean slope within 2 mm. {_CENTILE}"),
}
_FALL = "Fall of the mean radial profile there, over contrast. Negative distances are inside."
_PROFILE = {
    **{
        f"fall.{name}": (f"Fall in grey, {start:g} to {end:g} mm from the outline", "", _FALL)
        for name, (start, end) in STRETCHES_MM.items()
    },
    "halo": ("Halo", "", "Grey 2 to 3.2 mm outside minus the darkest 0.4 to 1.6 mm outside, over contrast."),
}
_STREAKS = {
    "streaks": ("Radial streaks", "", "Their correlation with those 1 mm further out, margin straightened.")
}

OUTLINE = _features("outline", "margin", _OUTLINE)
SPICULATION = [
    each
    for sigma, zone in product(LINE_SIGMAS_MM, ("inner", "outer"))
    for each in _features("spiculation", "spiculation", _SPICULATION, {zone: f"{zone} zone"}, _scales(sigma))
]
CORE = [
    *_features("shape", "shape", _SHAPE),
    *(each for sigma in MARGIN_SIGMAS_MM for each in _features("margin", "margin", _MARGIN, _scales(sigma))),
]
AROUND_OUTLINE = [
    *_features("convergence", "spiculation", _CONVERGENCE, _ZONES, _scales(*LINE_SIGMAS_MM)),
    *_features("strands", "spiculation", _STRANDS, _OUTER_ZONES, _scales(*STRAND_SIGMAS_MM)),
    *_features("density", "intensity", _DENSITY),
    *_features("density", "intensity", _DENSITY_BY_ZONE, _ZONES),
    *_features("density", "surroundings", _CLUTTER, _scales(*LINE_SIGMAS_MM)),
    *_features("profile", "margin", _PROFILE_BY_SECTOR, _SECTORS),
    *_features("profile", "margin", _PROFILE),
    *_features("profile", "texture", _STREAKS, {width: width for width in STREAK_WIDTHS_MM}),
]
OWN = [*OUTLINE, *SPICULATION, *CORE, *AROUND_OUTLINE]
PRETRAINED = zone_catalogue(PREFIX, BLOCKS, ("Density", "Margin", "Surrounding tissue"))
