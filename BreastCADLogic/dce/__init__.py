"""Dynamic contrast-enhanced MRI."""
