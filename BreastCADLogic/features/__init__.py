"""Shape, texture and first-order features, and the catalogue that describes every feature key."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__, {"catalogue": ["Feature", "describe"], "radiomics_set": ["radiomics"]}
)
