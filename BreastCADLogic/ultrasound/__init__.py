"""B-mode ultrasound and strain elastography."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from .phantom import Phantom as Phantom, simulate as simulate
    from .reading import UltrasoundExam as UltrasoundExam
    from .settings import UltrasoundSettings as UltrasoundSettings
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, __file__)
