"""The diffusion maps and the catalogue of their features."""

from typing import NamedTuple

from ..core.feature import Feature, FeatureFamily
from ..features.catalogue import MAX_DIAMETER, VOLUME
from ..features.radiomics_names import radiomics_catalogue
from .settings import DwiSettings

DIFFUSIVITY_UNIT = "mm²/s"
DARKEST_ADC = "dwi.darkest_adc"
CLINICAL = "adc_clinical"


class DiffusionMap(NamedTuple):
    title: str
    fit: str
    parameter: str
    """The attribute of that fit."""
    unit: str = DIFFUSIVITY_UNIT
    display_range: tuple[float, float] = (0, 3e-3)

    def bin_width(self, settings: DwiSettings) -> float:
        if self.parameter == "d_star":
            return settings.d_star_bin_width
        return settings.diffusivity_bin_width if self.unit else settings.unitless_bin_width


MAPS = {
    CLINICAL: DiffusionMap("Clinical ADC", CLINICAL, "adc"),
    "adc": DiffusionMap("ADC (all b)", "adc", "adc"),
    "adc_0_1000": DiffusionMap("ADC (0, 1000)", "adc_0_1000", "adc"),
    "ivim_d": DiffusionMap("IVIM D", "ivim", "d"),
    "ivim_d_star": DiffusionMap("IVIM D*", "ivim", "d_star", display_range=(0, 0.06)),
    "ivim_f": DiffusionMap("IVIM f", "ivim", "f", "", (0, 0.4)),
    "ddc": DiffusionMap("DDC", "stretched", "ddc"),
    "alpha": DiffusionMap("Stretching α", "stretched", "alpha", "", (0.4, 1)),
    "dki_d": DiffusionMap("Kurtosis D", "kurtosis", "d"),
    "dki_k": DiffusionMap("Kurtosis K", "kurtosis", "k", "", (0, 2)),
}
FIT_TITLES = {
    "adc": "Mono-exponential",
    "ivim": "IVIM",
    "stretched": "Stretched exponential",
    "kurtosis": "Kurtosis",
}
"""The fits that have R² and status maps. The other two draw a line through two points."""
MAP_FEATURES = {
    name: [*radiomics_catalogue(f"dwi.{name}.", each.title, each.unit, () if name == CLINICAL else ("sun",))]
    for name, each in MAPS.items()
}
_quality = FeatureFamily("dwi.quality.", "quality", own_definition=True, trainable=False)
FEATURES = (
    VOLUME,
    MAX_DIAMETER,
    Feature(
        DARKEST_ADC,
        "ADC of the darkest part",
        DIFFUSIVITY_UNIT,
        "The lowest mean of the clinical ADC over 3 × 3 voxels of a slice, without fat or noise.",
        "intensity",
        own_definition=True,
        headline=True,
    ),
    *(
        Feature(
            f"dwi.r_squared.{fit}",
            f"{title} R²",
            "",
            "The mean over the lesion of each voxel's R², on the b-values that the model uses.",
            "intensity",
            trainable=False,
        )
        for fit, title in FIT_TITLES.items()
    ),
    _quality(
        "snr", "Signal to noise", "", "The lesion's mean signal at the highest b-value, over the SD of air."
    ),
    _quality(
        "cnr", "Contrast to noise", "", "That mean less the mean of a 6 mm rim about it, over the SD of air."
    ),
    *(entry for entries in MAP_FEATURES.values() for entry in entries),
)
