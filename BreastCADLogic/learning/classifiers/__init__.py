"""Classifiers with scikit-learn's estimator interface, and their frozen form."""

from typing import TYPE_CHECKING

from ...core.lazy import lazy_exports

if TYPE_CHECKING:
    from .estimators import (
        Blend as Blend,
        RandomForest as RandomForest,
        SignificanceFilter as SignificanceFilter,
        StepwiseLda as StepwiseLda,
        TunedLasso as TunedLasso,
        TunedSvm as TunedSvm,
    )
    from .network_search import SmallNetwork as SmallNetwork
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, __file__)
