"""The breasts, their skin, nipples and chest wall, and where a lesion lies among them."""

from .landmarks import Anatomy, Breast, exam_anatomy

__all__ = ["Anatomy", "Breast", "exam_anatomy"]
