"""Dynamic contrast-enhanced MRI."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from .assessment import kaiser_scores as kaiser_scores
    from .detection import detect_lesions as detect_lesions
    from .exam import DceExam as DceExam
    from .phantom import (
        DcePhantom as DcePhantom,
        PhantomLesion as PhantomLesion,
        write_phantom as write_phantom,
    )
    from .reading import read_dce as read_dce
    from .segmentation.seed import segment_lesion as segment_lesion
    from .settings import DceSettings as DceSettings
    from .tofts import ToftsModel as ToftsModel, tofts_enhancement as tofts_enhancement
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, __file__)
