"""Times mlxtend's forward selection with LDA on some leave-one-out folds. Argument: JOB.npz."""

import json
import sys
import time

import numpy as np
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

job = np.load(sys.argv[1])
x, labels, test_x = job["x"], job["labels"], job["test_x"]
seconds = []
for fold, count in enumerate(job["counts"]):
    start_s = time.perf_counter()
    rest, rest_labels = np.delete(x, fold, axis=0), np.delete(labels, fold)
    selector = SequentialFeatureSelector(LinearDiscriminantAnalysis(), int(count), cv=0).fit(
        rest, rest_labels
    )
    lda = LinearDiscriminantAnalysis().fit(selector.transform(rest), rest_labels)
    seconds.append(time.perf_counter() - start_s)
print(
    json.dumps(
        {"seconds": min(seconds), "scores": lda.decision_function(selector.transform(test_x)).tolist()}
    )
)
