"""Curve fitting for many voxels at once."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(__name__, {"protocol": ["ProtocolError"], "status": ["Status"]})
