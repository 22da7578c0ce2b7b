"""Curve fitting for many voxels at once."""

from .voxels import ProtocolError as ProtocolError, Status as Status
