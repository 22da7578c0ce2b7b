"""Dynamic contrast-enhanced MRI."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "exam": ["DceExam"],
        "kaiser": ["kaiser_scores"],
        "measure": ["measure_lesion"],
        "phantom": ["DcePhantom", "PhantomLesion", "write_phantom"],
        "reading": ["read_dce"],
        "segmentation": ["segment_lesion"],
        "settings": ["DceSettings"],
        "survey": ["survey_exam"],
        "tofts": ["ToftsModel", "tofts_enhancement"],
    },
)
