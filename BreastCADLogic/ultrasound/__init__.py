"""B-mode ultrasound and strain elastography."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {"exam": ["UltrasoundExam"], "phantom": ["Phantom", "simulate"], "settings": ["UltrasoundSettings"]},
)
