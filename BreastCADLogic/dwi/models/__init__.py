"""Models of signal against b-value. Diffusivities are in mm²/s and b-values in s/mm²."""

from .adc import AdcFit, AdcModel, adc_signal
from .ivim import IvimFit, IvimModel, ivim_signal
from .kurtosis import KurtosisFit, KurtosisModel, kurtosis_signal
from .stretched import StretchedFit, StretchedModel, stretched_signal

__all__ = [
    "AdcFit",
    "AdcModel",
    "IvimFit",
    "IvimModel",
    "KurtosisFit",
    "KurtosisModel",
    "StretchedFit",
    "StretchedModel",
    "adc_signal",
    "ivim_signal",
    "kurtosis_signal",
    "stretched_signal",
]
