"""Tofts models of contrast-agent concentration, which need T1."""

from typing import TYPE_CHECKING

from ...core.lazy import lazy_exports

if TYPE_CHECKING:
    from .gradient_echo import (
        VariableFlipModel as VariableFlipModel,
        signal_to_concentration as signal_to_concentration,
    )
    from .input_function import (
        biexponential_input as biexponential_input,
        measured_input as measured_input,
        parker_blood as parker_blood,
        parker_input as parker_input,
    )
    from .model import QuantitativeToftsModel as QuantitativeToftsModel
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, __file__)
