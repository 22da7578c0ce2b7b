"""Classifiers with scikit-learn's estimator interface, and their frozen form."""

from ...lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "blend": ["Blend"],
        "forest": ["RandomForest"],
        "freezing": ["freeze"],
        "network_search": ["SmallNetwork"],
        "penalised": ["TunedLasso"],
        "significance": ["SignificanceFilter"],
        "stepwise": ["StepwiseLda"],
        "svm": ["TunedSvm"],
    },
)
