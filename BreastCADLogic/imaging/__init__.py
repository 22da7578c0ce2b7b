"""Images and masks with their geometry, and the arithmetic on them that knows no modality."""
