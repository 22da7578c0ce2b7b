"""The names, units and definitions of the 100 radiomics features. Light to import: catalogues read it."""

import re
from collections.abc import Iterator
from functools import cache

from ..core.feature import Feature, Group

# Units are written with "{}" for the unit of the map.
FIRST_ORDER = {
    "10Percentile": ("{}", "The 10th percentile."),
    "90Percentile": ("{}", "The 90th percentile."),
    "Energy": ("({})²", "Σx²."),
    "Entropy": ("", "−Σh·log₂h over the shares h of the grey levels."),
    "InterquartileRange": ("{}", "The 75th minus the 25th percentile."),
    "Kurtosis": ("", "μ₄/σ⁴, which is 3 for a normal distribution; 0 if all values are equal."),
    "Maximum": ("{}", "The highest value."),
    "Mean": ("{}", "The mean over the lesion."),
    "MeanAbsoluteDeviation": ("{}", "The mean distance from the mean."),
    "Median": ("{}", "The 50th percentile."),
    "Minimum": ("{}", "The lowest value."),
    "Range": ("{}", "The highest minus the lowest value."),
    "RobustMeanAbsoluteDeviation": ("{}", "The mean absolute deviation within percentiles 10 to 90."),
    "RootMeanSquared": ("{}", "√(Σx²/n)."),
    "Skewness": ("", "μ₃/σ³; 0 if all values are equal."),
    "TotalEnergy": ("({})²·mm³", "Σx² times the volume of a voxel."),
    "Uniformity": ("", "Σh² over the shares h of the grey levels."),
    "Variance": ("({})²", "The variance, dividing by n."),
}
SHAPE = {
    "Elongation": ("", "The minor over the major axis."),
    "Flatness": ("", "The least over the major axis."),
    "LeastAxisLength": ("mm", "4√λ for the smallest eigenvalue of the voxel centres' covariance."),
    "MajorAxisLength": ("mm", "4√λ for the largest eigenvalue of the voxel centres' covariance."),
    "Maximum2DDiameterColumn": ("mm", "The largest distance between mesh vertices of one row index."),
    "Maximum2DDiameterRow": ("mm", "The largest distance between mesh vertices of one column index."),
    "Maximum2DDiameterSlice": ("mm", "The largest distance between mesh vertices in one slice."),
    "Maximum3DDiameter": ("mm", "The largest distance between mesh vertices."),
    "MeshVolume": ("mm³", "The volume V inside the marching-cubes mesh."),
    "MinorAxisLength": ("mm", "4√λ for the middle eigenvalue of the voxel centres' covariance."),
    "Sphericity": ("", "(36πV²)^⅓/A of the mesh."),
    "SurfaceArea": ("mm²", "The area A of the marching-cubes mesh."),
    "SurfaceVolumeRatio": ("1/mm", "A/V of the mesh."),
    "VoxelVolume": ("mm³", "The number of voxels times the volume of one."),
}
GLCM = {
    "Autocorrelation": "Σi·j·p",
    "ClusterProminence": "Σ(i+j−2m)⁴p",
    "ClusterShade": "Σ(i+j−2m)³p",
    "ClusterTendency": "Σ(i+j−2m)²p",
    "Contrast": "Σ(i−j)²p",
    "Correlation": "The correlation of i and j (1 for one level)",
    "DifferenceAverage": "The mean of |i−j|",
    "DifferenceEntropy": "The entropy of |i−j|",
    "DifferenceVariance": "The variance of |i−j|",
    "Id": "Σp/(1+|i−j|)",
    "Idm": "Σp/(1+(i−j)²)",
    "Idmn": "Σp/(1+(i−j)²/G²), for G levels,",
    "Idn": "Σp/(1+|i−j|/G), for G levels,",
    "Imc1": "(H−2HX)/HX (0 for one level)",
    "Imc2": "√(1−exp(−2(2HX−H)))",
    "InverseVariance": "Σp/(i−j)² over i≠j",
    "JointAverage": "The mean m of i",
    "JointEnergy": "Σp²",
    "JointEntropy": "H = −Σp·log₂p",
    "MaximumProbability": "The largest p",
    "SumEntropy": "The entropy of i+j",
    "SumSquares": "The variance of i",
}
# The three families name the same formulas with their own words.
SIZE_FORMULAS = {
    "small": ("{small}Emphasis", "Σp/j²"),
    "large": ("{large}Emphasis", "Σp·j²"),
    "low": ("LowGrayLevel{counted}Emphasis", "Σp/i²"),
    "high": ("HighGrayLevel{counted}Emphasis", "Σp·i²"),
    "small_low": ("{small}LowGrayLevelEmphasis", "Σp/(i²j²)"),
    "small_high": ("{small}HighGrayLevelEmphasis", "Σp·i²/j²"),
    "large_low": ("{large}LowGrayLevelEmphasis", "Σp·j²/i²"),
    "large_high": ("{large}HighGrayLevelEmphasis", "Σp·i²j²"),
    "level_non_uniformity": ("GrayLevelNonUniformity", "N·Σᵢ(Σⱼp)²"),
    "level_non_uniformity_normalised": ("GrayLevelNonUniformityNormalized", "Σᵢ(Σⱼp)²"),
    "size_non_uniformity": ("{size}NonUniformity", "N·Σⱼ(Σᵢp)²"),
    "size_non_uniformity_normalised": ("{size}NonUniformityNormalized", "Σⱼ(Σᵢp)²"),
    "percentage": ("{item}Percentage", "N over the number of voxels"),
    "level_variance": ("GrayLevelVariance", "The variance of i"),
    "size_variance": ("{item}Variance", "The variance of j"),
    "entropy": ("{item}Entropy", "−Σp·log₂p"),
}
SIZE_FAMILIES = {
    "gldm": "N voxels of level i with j−1 equal neighbours among 26",
    "glrlm": "N runs of level i and length j, averaged over 13 directions",
    "glszm": "N 26-connected zones of level i and size j",
}
_WORDS = {
    "gldm": ("SmallDependence", "LargeDependence", "", "Dependence", "Dependence"),
    "glrlm": ("ShortRun", "LongRun", "Run", "RunLength", "Run"),
    "glszm": ("SmallArea", "LargeArea", "Zone", "SizeZone", "Zone"),
}


@cache
def size_feature_names(family: str) -> dict[str, str]:
    """The family's name for each of `SIZE_FORMULAS` that it has."""
    words = dict(zip(("small", "large", "counted", "size", "item"), _WORDS[family], strict=True))
    lacking = ("level_non_uniformity_normalised", "percentage") if family == "gldm" else ()
    return {key: name.format(**words) for key, (name, _) in SIZE_FORMULAS.items() if key not in lacking}


def radiomics_catalogue(
    prefix: str, map_title: str, map_unit: str, systems: tuple[str, ...]
) -> Iterator[Feature]:
    """The entries of one map's 100 features, keyed `prefix` + "glcm.Contrast". The mean is a headline."""

    def entry(family: str, name: str, definition: str, group: Group = "texture", unit: str = "") -> Feature:
        unit = unit.format(map_unit) if map_unit else re.sub(r"\(?\{\}(\)²)?·?", "", unit)
        key, title = f"{prefix}{family}.{name}", f"{map_title} {_title(family, name)}"
        return Feature(key, title, unit, definition, group, systems, headline=name == "Mean")

    for name, (unit, definition) in SHAPE.items():
        yield entry("shape", name, definition, "size" if unit.startswith("mm") else "shape", unit)
    for name, (unit, definition) in FIRST_ORDER.items():
        yield entry("firstorder", name, definition, "intensity", unit)
    for name, formula in GLCM.items():
        yield entry("glcm", name, f"{formula} for neighbours of levels i and j, averaged over 13 directions.")
    for family, items in SIZE_FAMILIES.items():
        for formula, name in size_feature_names(family).items():
            yield entry(family, name, f"{SIZE_FORMULAS[formula][1]}, for {items}.")


@cache
def _title(family: str, name: str) -> str:
    words = " ".join(re.findall(r"[23]D|\d0|[A-Z][a-z]+[12]?(?!D)", name)).lower()
    words = re.sub(r"(\d0)", r"\1th", re.sub(r"(\d)d", r"\1D", words)).replace("non ", "non-")
    return words if family in ("shape", "firstorder") else f"{words} ({family.upper()})"
