"""Every DCE feature but those of location, in the groups that are measured or omitted together."""

from ..core.feature import Feature, FeatureFamily
from ..features.catalogue import MAX_DIAMETER, VOLUME

UNIFORM = "The lesion is uniform, so this has no value."

_size, _shape = FeatureFamily("shape.", "size"), FeatureFamily("shape.", "shape")
NEWELL, WHITNEY = ("newell",), ("whitney",)
_RADIAL = "r is the distance from the centroid to a mesh vertex over the largest such distance."
# fmt: off
MASS_SHAPE = [
    _size("surface_area_mm2", "Surface area", "mm²", "A: the area of the marching-cubes mesh of the mask.",
        own_definition=True, systems=NEWELL),
    _shape("compactness_mm", "Compactness", "mm", "A²/V; it grows with size: 12πR for a sphere.",
        systems=NEWELL),
    _shape("compactness_ratio", "Compactness ratio", "", "A³/(36πV²); 1 for a sphere.", own_definition=True),
    _shape("nrl_mean", "NRL mean", "", f"μ: the mean of r. {_RADIAL}", systems=NEWELL),
    _shape("nrl_sd", "NRL standard deviation", "", "σ: the SD of r.", own_definition=True),
    _shape("nrl_sphericity", "NRL sphericity", "", "μ/σ.", systems=NEWELL),
    _shape("nrl_entropy", "NRL entropy", "bits", "Of the histogram of r in 10 bins.", own_definition=True,
        systems=NEWELL),
    _shape("nrl_ratio", "NRL ratio", "", "mean(max(r − μ, 0))/μ.", systems=NEWELL),
    _shape("nrl_roughness", "NRL roughness", "", "(mean((r − μ)⁴)^¼ − σ)/μ.", systems=NEWELL),
    _size("effective_diameter_mm", "Effective diameter", "mm",
        "d: the diameter of the sphere of equal volume.", systems=WHITNEY),
    _size("face_area_mm2", "Voxel-face area", "mm²",
        "F: the summed area of the exposed voxel faces; 1.5 times the true area of a sphere.",
        own_definition=True, systems=WHITNEY),
    _shape("overlap_sphericity", "Overlap sphericity", "",
        "The share of the volume within d/2 of the centroid.", own_definition=True, systems=WHITNEY),
    _shape("irregularity", "Irregularity", "", "1 − πd²/F; 1/3 for a sphere.", systems=WHITNEY),
    _shape("surface_to_volume", "Surface to volume", "1/mm", "F/V.", systems=WHITNEY),
]

DIAMETERS = [
    FeatureFamily("dce.diameter.", "size")(f"{name}_mm", f"Diameter, {axis}", "mm",
        f"The extent of the mask's voxels from {axis}.", own_definition=True, trainable=False)
    for name, axis in (("left_right", "left to right"), ("front_back", "front to back"),
        ("head_foot", "head to foot"))
]

_margin = FeatureFamily("dce.margin.", "margin", systems=WHITNEY, own_definition=True)
MARGIN = [
    _margin("sharpness", "Margin sharpness", "1/mm",
        "Mean |∇(S − S₀)| over mean S in a shell about the boundary, in the frame where it is highest."),
    _margin("sharpness_variance", "Variance of margin sharpness", "1/mm²",
        "The variance of |∇(S − S₀)| over the squared mean S, in that shell and frame."),
    _margin("radial_gradient_variance", "Variance of radial gradient histogram", "",
        "The variance of the 20 bin shares of |cos| between ∇(S − S₀) and the radius; highest frame."),
]

_SHARED_TEXTURE = {
    "energy": ("JointEnergy", "Σp²"),
    "contrast": ("Contrast", "Σ(i − j)²p"),
    "correlation": ("Correlation", "The correlation of i and j"),
    "sum_average": ("SumAverage", "The mean of i + j"),
    "sum_variance": ("ClusterTendency", "The variance of i + j"),
    "difference_variance": ("DifferenceVariance", "The variance of |i − j|"),
}
NEWELL_TEXTURE = _SHARED_TEXTURE | {
    "maximum_probability": ("MaximumProbability", "The largest p"),
    "homogeneity": ("Id", "Σp/(1 + |i − j|)"),
    "entropy": ("JointEntropy", "−Σp log₂ p"),
    "difference_average": ("DifferenceAverage", "The mean of |i − j|"),
}
"""By the last part of the key: the name in `features.glcm`, and the formula."""
WHITNEY_TEXTURE = _SHARED_TEXTURE | {
    "entropy": ("JointEntropy", "H = −Σp ln p"),
    "variance": ("SumSquares", "The variance of i"),
    "difference_entropy": ("DifferenceEntropy", "The entropy of |i − j| in nats"),
    "inverse_difference_moment": ("Idm", "Σp/(1 + (i − j)²)"),
    "sum_entropy": ("SumEntropy", "The entropy of i + j in nats"),
    "imc1": ("Imc1", "(H − 2HX)/HX, with HX the entropy of i"),
    "imc2": ("Imc2", "√(1 − exp(−2(2HX − H)))"),
    "mcc": ("MCC", "The maximum correlation coefficient"),
}


def _texture(
    prefix: str, system: str, formulas: dict[str, tuple[str, str]], title: str, matrix: str
) -> list[Feature]:
    return [
        FeatureFamily(prefix, "texture", systems=(system,))(name,
            f"{title} {name.upper() if 'mc' in name else name.replace('_', ' ')}", "",
            f"{formula}; p(i, j) is the pooled co-occurrence of {matrix}.", own_definition=True)
        for name, (_, formula) in formulas.items()
    ]


SUBTRACTION_TEXTURE = _texture("dce.texture.", "newell", NEWELL_TEXTURE, "Subtraction texture",
    "32 equal-width levels of the one-minute subtraction, in-plane")
VOLUME_TEXTURE = _texture("dce.texture3d.", "whitney", WHITNEY_TEXTURE, "3D texture",
    "32 equal-count levels of the first post-contrast frame, on isotropic voxels")

_curve = FeatureFamily("dce.curve.", "kinetics", systems=WHITNEY)
CURVE = [
    _curve("max_enhancement", "Maximum enhancement", "",
        "Emax: the peak of the characteristic curve E = (S − S₀)/S₀, the fuzzy cluster of the lesion's "
        "curves that starts highest. Voxels below two thirds of the median S₀ take no part.",
        own_definition=True),
    _curve("time_to_peak_s", "Time to peak", "s", "tp: from injection to the earliest Emax."),
    _curve("uptake_rate", "Uptake rate", "1/s", "Emax/tp."),
    _curve("washout_rate", "Washout rate", "1/s", "(Emax − Eₙ)/(tₙ − tp); 0 if the peak is last (n)."),
    _curve("shape_index", "Curve shape index", "", "(Eₙ − E₁)/E₁."),
    _curve("first_enhancement", "First enhancement", "", "E₁: E in the first post-contrast frame."),
    _curve("ser", "Signal enhancement ratio", "", "E₁/Eₙ."),
    _curve("most_enhancing_volume_mm3", "Most-enhancing volume", "mm³",
        "The volume of the voxels that belong most to the characteristic curve's cluster.",
        own_definition=True),
    _curve("total_rate_variation", "Total rate variation", "1/s²",
        "The summed size of the second derivative of E, from injection on.", own_definition=True),
    _curve("normalised_rate_variation", "Normalised total rate variation", "1/s²",
        "The total rate variation over Emax.", own_definition=True),
]

_variance = FeatureFamily("dce.variance.", "kinetics", systems=WHITNEY)
VARIANCE = [
    _variance("maximum", "Maximum enhancement variance", "",
        "vmax: the peak of v, the variance of E over the lesion's voxels.", own_definition=True),
    _variance("time_to_peak_s", "Enhancement variance time to peak", "s", "tv: from injection to vmax."),
    _variance("increasing_rate", "Enhancement variance increasing rate", "1/s", "vmax/tv."),
    _variance("decreasing_rate", "Enhancement variance decreasing rate", "1/s",
        "(vmax − vₙ)/(tₙ − tv); 0 if the last frame is the peak.", own_definition=True),
]

SHARES = [
    FeatureFamily("dce.share.", "kinetics")(f"{name}_percent", f"{name.capitalize()} share", "%",
        f"Of the voxels above the enhancement threshold, those whose signal {change} "
        "from the frame nearest 90 s to the last.", headline=name == "washout")
    for name, change in (("persistent", "rises by over 10%"), ("plateau", "changes by 10% at most"),
        ("washout", "falls by over 10%"))
]

_worst = FeatureFamily("dce.worst.", "kinetics", own_definition=True, headline=True)
WORST_CURVE = [
    _worst("early_enhancement_percent", "Worst curve, initial enhancement", "%",
        "Of the part with the lowest late change, in the frame nearest 90 s or that in which it peaks."),
    _worst("late_change_percent", "Worst curve, late change", "%",
        "100 (S_last − S_initial)/S_initial of that part, which is as small as noise and motion allow."),
]

_volume = FeatureFamily("dce.", "size")
FUNCTIONAL_VOLUME = [
    _volume("ftv_ml", "Functional tumour volume", "mL",
        "The mask's voxels with S₀ at least 60% of its bounding box's 95th percentile, early enhancement "
        "of at least 70%, four such neighbours, and SER of at least 0. Beside unsuppressed fat, the tumour's "
        "median S₀ replaces that percentile.", headline=True),
    _volume("ftv_washout_ml", "Functional tumour volume, SER from 0.9", "mL",
        "The part of the functional tumour volume with plateau or washout."),
]

_uptake = FeatureFamily("dce.uptake.", "kinetics", own_definition=True, finding="Kinetics")
_SHARE = "The enhancing part's mean enhancement at {} s, as a share of its highest at that time or at {} s."
UPTAKE = [
    FeatureFamily("dce.uptake.", "size", own_definition=True, finding="Size")("volume_ml", "Enhancing volume",
        "mL", "The voxels whose mean rise in signal is at least a third of the lesion's 90th percentile."),
    _uptake("at_1_min_percent", "Share of peak reached at 1 min", "%", _SHARE.format(60, "146, 232 or 318")),
    _uptake("at_2_5_min_percent", "Share of peak reached at 2.5 min", "%", _SHARE.format(146, "232 or 318")),
]

_diffusion = FeatureFamily("dce.diffusion.", "intensity", own_definition=True, headline=True)
_CARRIED = "in the outline carried onto the export's diffusion images."
DIFFUSION = [
    _diffusion("darkest_adc", "ADC of the darkest part", "mm²/s", f"`dwi.darkest_adc` {_CARRIED}"),
    _diffusion("mean_adc", "Mean ADC", "mm²/s", f"The mean of the clinical ADC {_CARRIED}"),
]

_form = FeatureFamily("dce.pattern.", "shape", own_definition=True, trainable=False)
_inner = FeatureFamily("dce.pattern.", "texture", own_definition=True, trainable=False)
PATTERN = [
    _form("ellipsoid_overlap", "Ellipsoid overlap", "", "The share of the mask in its equivalent ellipsoid."),
    _form("axis_ratio", "Axis ratio", "", "That ellipsoid's shortest axis over its longest."),
    _form("solidity", "Solidity", "",
        "The peak of the mask after a Gaussian blur of a quarter of its radius."),
    _form("spicule_share", "Spicule share", "", "The share of the surface where that blur is under 0.18."),
    _form("roughness", "Surface roughness", "", "The SD of that blur over the surface."),
    _inner("centre_ratio", "Centre to rim", "", "Median initial subtraction, deepest tenth over outer half."),
    _inner("heterogeneity", "Heterogeneity", "", "(P90 − P10)/P90 of that subtraction, less its noise."),
]

_background = FeatureFamily("dce.background.", "surroundings", own_definition=True, trainable=False)
BACKGROUND = [
    _background("median_percent", "Background enhancement", "%",
        "The median early enhancement of the other breast's fibroglandular tissue.", headline=True),
    _background("enhancing_percent", "Background share enhancing", "%",
        "The share of that tissue with early enhancement above 20%."),
]


def _tofts(region: str, adjective: str, noun: str) -> list[Feature]:
    fit = FeatureFamily(f"dce.{region}.", "kinetics", own_definition=True, trainable=False)
    capped = FeatureFamily(f"dce.{region}.", "kinetics", own_definition=True, systems=NEWELL)
    return [
        fit("ktrans", f"{adjective} Ktrans of percent enhancement", "%/min",
            f"Initial slope of the Tofts fit to the percent enhancement of the {noun}."),
        fit("kep", f"{adjective} kep of percent enhancement", "1/min",
            f"Washout rate of the Tofts fit to the percent enhancement of the {noun}."),
        fit("kep_lower_limit", f"{adjective} kep, lower limit", "1/min", "Lower end of the 95% profile "
            f"interval of the {noun}'s kep. Given even where kep is not determined."),
        capped("ktrans_capped", f"{adjective} Ktrans, capped", "%/min",
            f"Ktrans of the {noun}, fitted with kep at most the kep cap."),
        capped("kep_capped", f"{adjective} kep, capped", "1/min",
            f"kep of the {noun}, fitted with the kep cap as its upper bound."),
        fit("r_squared", f"{adjective} Tofts R²", "",
            f"1 − SSres/SStot of the Tofts fit to the {noun}, over all frames."),
    ]


TOFTS_REGIONS = {"hotspot": ("Hot-spot", "hot spot"), "lesion": ("Whole-lesion", "whole lesion")}
TOFTS = {region: _tofts(region, *words) for region, words in TOFTS_REGIONS.items()}
PERCENT_TOFTS = TOFTS["hotspot"] + TOFTS["lesion"]

_fit = FeatureFamily("dce.quantitative.", "kinetics", trainable=False)
_FITTED = "of the Tofts fit to the concentration from the lesion's mean signal."


def _with_interval(name: str, title: str, unit: str, definition: str) -> list[Feature]:
    doubt = "end of its 95% interval, from noise and the doubt in T1 and in the bolus's arrival."
    low = _fit(f"{name}_low", f"{title}, lower limit", unit, f"The lower {doubt}")
    high = _fit(f"{name}_high", f"{title}, upper limit", unit, f"The upper {doubt}")
    value = _fit(name, title, unit, definition, headline=True, trainable=True, interval=(low.key, high.key))
    return [value, low, high]


QUANTITATIVE = [
    *_with_interval("ktrans_per_min", "Ktrans", "1/min", f"The transfer constant {_FITTED}"),
    _fit("kep_per_min", "kep", "1/min", f"Ktrans/ve {_FITTED}", trainable=True),
    *_with_interval("ve", "ve", "", f"The extravascular extracellular volume fraction {_FITTED}"),
    _fit("vp", "vp", "", f"The plasma volume fraction, in the extended model only, {_FITTED}",
        trainable=True),
    _fit("delay_s", "Bolus delay", "s", f"The lag of the tissue behind the input function {_FITTED}"),
    _fit("r_squared", "Quantitative Tofts R²", "", f"1 − SSres/SStot {_FITTED}"),
    _fit("t1_ms", "Pre-contrast T1", "ms", "The lesion's median pre-contrast T1, as given or assumed."),
]

FEATURES = [
    VOLUME, MAX_DIAMETER, *DIAMETERS, *MASS_SHAPE, *MARGIN, *SUBTRACTION_TEXTURE, *VOLUME_TEXTURE, *CURVE,
    *VARIANCE, *SHARES, *WORST_CURVE, *FUNCTIONAL_VOLUME, *UPTAKE, *PATTERN, *DIFFUSION, *BACKGROUND,
]
# fmt: on
