"""Diffusion-weighted MRI: the multi-b radiomics of Sun et al. (2021), and the clinical ADC."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "exam": ["DwiExam"],
        "models": [
            "AdcModel",
            "IvimModel",
            "KurtosisModel",
            "StretchedModel",
            "adc_signal",
            "ivim_signal",
            "kurtosis_signal",
            "stretched_signal",
        ],
        "phantom": ["DwiPhantom"],
        "reading": ["read_dwi"],
        "settings": ["DwiSettings"],
    },
)
