"""Tofts models of contrast-agent concentration, which need T1."""

from ...lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "concentration": ["signal_to_concentration"],
        "input_function": ["measured_input", "biexponential_input", "parker_blood", "parker_input"],
        "model": ["QuantitativeToftsModel"],
        "t1": ["VariableFlipModel"],
    },
)
