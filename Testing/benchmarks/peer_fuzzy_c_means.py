"""Runs in the environment of fuzzy-c-means 2.3.1: JOB.npz to RESULT.npz."""

import sys
import timeit

import numpy as np
from fcmeans import FCM

job = dict(np.load(sys.argv[1]))
model = FCM(n_clusters=int(job["n_clusters"]), max_iter=int(job["rounds"]), error=1e-9, random_state=0)
seconds = min(timeit.repeat(lambda: model.fit(job["points"]), number=1, repeat=3))
np.savez(sys.argv[2], seconds=seconds, centres=model.centers)
