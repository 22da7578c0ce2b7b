"""Masses and distortions on mammograms."""
