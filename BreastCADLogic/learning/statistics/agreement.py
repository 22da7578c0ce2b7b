"""Agreement between readers."""

import numpy as np


def icc_2_1(ratings: np.ndarray) -> float:
    """Shrout and Fleiss's ICC(2,1) of a full (lesions, readers) table; NaN if nothing varies."""
    lesions, readers = ratings.shape
    by_lesion, by_reader = ratings.mean(1, keepdims=True), ratings.mean(0)
    between_lesions, between_readers = readers * by_lesion.var(ddof=1), lesions * by_reader.var(ddof=1)
    error = ((ratings - by_lesion - by_reader + ratings.mean()) ** 2).sum() / ((lesions - 1) * (readers - 1))
    total = between_lesions + (readers - 1) * error + readers * (between_readers - error) / lesions
    return float((between_lesions - error) / total) if np.ptp(ratings) and total else np.nan
