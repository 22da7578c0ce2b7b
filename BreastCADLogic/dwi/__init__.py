"""Diffusion-weighted MRI."""
