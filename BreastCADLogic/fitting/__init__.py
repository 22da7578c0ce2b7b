"""Curve fitting for many voxels at once."""
