"""Computer-aided diagnosis of breast lesions. Imports neither Slicer nor Qt."""

from .lazy import lazy_exports

__version__ = "0.1.0"

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "case.analysis": ["analyze", "analyze_exam", "read_exam"],
        "case.marks": ["Box", "Ellipse", "MaskFile", "Outline", "Seed"],
        "case.request": ["CaseRequest"],
        "case.result_files": ["read_results", "write_results"],
        "errors": ["InputError"],
    },
)
