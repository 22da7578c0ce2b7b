"""Exams, marks and results as MRML nodes. Imports slicer, never Qt, and knows no modality by name."""
