"""Times ivim-mri's segmented fit. Runs in that package's own environment: INPUT.npz OUTPUT.npz."""

import sys
import time

import ivim.fit
import numpy as np

job = dict(np.load(sys.argv[1]))
maps = {}
# Its only entry reads and writes NIfTI files. Handing it arrays leaves the fit alone to be timed.
ivim.fit.data_from_file = lambda *_, **__: (job["curves"], job["b_values"])
ivim.fit.save_parmaps = lambda parameters, *_: maps.update(parameters)
options = {"regime": "no", "bthr": 0, "fitK": True} if job["kurtosis"] else {"regime": "diffusive"}
times_s = []
for _ in range(3):
    start_s = time.perf_counter()
    ivim.fit.seg("", "", **options)
    times_s.append(time.perf_counter() - start_s)
np.savez(sys.argv[2], seconds=min(times_s), **maps)
