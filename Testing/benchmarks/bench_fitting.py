"""Voxel-wise fitting beside its peers, on one thread, with the accuracy of both.

BREASTCAD_IVIM_PYTHON names the Python of an environment with ivim-mri 1.0.1, which needs numpy < 2.
"""

import os
import subprocess
import tempfile
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit
from threadpoolctl import threadpool_limits

from BreastCADLogic.dce.quantitative import QuantitativeToftsModel, VariableFlipModel, parker_input
from BreastCADLogic.dwi.models import AdcModel
from Testing.benchmarks.harness import Row, best_seconds
from Testing.fitting.problems import IVIM, KURTOSIS, PROBLEMS, STRETCHED

PEER_VARIABLE = "BREASTCAD_IVIM_PYTHON"
TINY, USUAL, LARGE = 200, 50_000, 500_000
TARGETS = {"Tofts": 1000, "IVIM": 10, "Kurtosis": 50, "Stretched": 300}
CHECKED_VOXELS = 500
"""So many are fitted by SciPy, for the accuracy and for the loop's time, which is the same for each voxel."""
IVIM_MRI_NAMES = {"s0": "S0", "d": "D", "d_star": "Dstar", "f": "f", "k": "K"}


def run() -> Iterator[Row]:
    with threadpool_limits(1):
        for name, problem in PROBLEMS.items():
            yield from beside_peer(name, problem)
        yield from without_peer()


def beside_peer(name, problem):
    truth, curves = problem.simulate(LARGE, seed=11)
    uses_ivim_mri = problem is IVIM or problem is KURTOSIS
    peer = "ivim-mri seg" if uses_ivim_mri else "curve_fit loop"
    for count in (TINY, USUAL, LARGE):
        seconds = best_seconds(lambda count=count: problem.model(problem.axis).fit(curves[:count]))
        # The peers gain nothing from more voxels than these, so their time is scaled up.
        timed = min(count, USUAL if uses_ivim_mri else CHECKED_VOXELS)
        if count <= USUAL:
            peer_seconds, peer_fit = (ivim_mri if uses_ivim_mri else loop)(problem, curves[:timed])
        notes = [f"peer timed on {timed:,} voxels"] * (timed < count and peer_fit is not None)
        if peer_fit is None:
            notes.append(f"{PEER_VARIABLE} is not set")
        if count == USUAL:
            notes.append(accuracy(problem, truth[:CHECKED_VOXELS], curves[:CHECKED_VOXELS], peer_fit))
        if count == LARGE:
            notes.append(
                f"{working_megabytes(problem.model(problem.axis), curves):.0f} MB at most beyond the results"
            )
        yield Row(
            f"{name} fit, {count:,} voxels",
            seconds,
            peer,
            peer_seconds and peer_seconds * count / timed,
            # A tiny input is all fixed cost, so it has the target of any other job.
            2 if count == TINY else TARGETS[name],
            "; ".join(notes),
        )


def loop(problem, curves):
    """Without bounds, which is the faster of curve_fit's two methods."""
    fitted = np.full((len(curves), len(problem.start)), np.nan)

    def fit_each():
        for index, curve in enumerate(curves):
            start = (curve[0], *problem.start[1:]) if problem is STRETCHED else problem.start
            fitted[index] = curve_fit(problem.formula, problem.axis, curve, start, maxfev=10_000)[0]

    with warnings.catch_warnings(action="ignore"):
        return best_seconds(fit_each, 3), fitted


def ivim_mri(problem, curves):
    if not os.environ.get(PEER_VARIABLE):
        return None, None
    used = problem.axis <= problem.highest_fitted
    with tempfile.TemporaryDirectory() as folder:
        job, result = Path(folder, "job.npz"), Path(folder, "result.npz")
        np.savez(job, curves=curves[:, used], b_values=problem.axis[used], kurtosis=problem is KURTOSIS)
        subprocess.run(
            [
                os.environ[PEER_VARIABLE],
                "-W",
                "ignore",
                Path(__file__).with_name("peer_ivim_mri.py"),
                job,
                result,
            ],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            check=True,
        )
        with np.load(result) as maps:
            return float(maps["seconds"]), np.column_stack(
                [maps[IVIM_MRI_NAMES[key]] for key in problem.ranges]
            )


def accuracy(problem, truth, curves, peer_fit):
    fit = problem.model(problem.axis).fit(curves)
    ratios, reference = problem.residual_ratios(curves, fit)
    fits = {"ours": problem.parameters(fit), "SciPy": reference, "peer": peer_fit}
    if problem is KURTOSIS:
        trimmed = problem.model(problem.axis, drop_upturn=True).fit(curves)
        fits["ours dropping upturns"] = problem.parameters(trimmed)
    shown = [name != "s0" for name in problem.ranges]
    errors = (
        f"{who} "
        + "/".join(
            f"{error:.1%}" for error in np.nanmedian(abs(values[: len(truth)] / truth - 1), axis=0)[shown]
        )
        for who, values in fits.items()
        if values is not None
    )
    names = "/".join(name for name in problem.ranges if name != "s0")
    return (
        f"residual within 1% of bounded SciPy in {np.mean(ratios < 1.01):.1%}; "
        f"median error of {names}: {', '.join(errors)}"
    )


def working_megabytes(model, curves):
    tracemalloc.start()
    fit = model.fit(curves)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del fit
    return (peak - kept) / 1e6


def without_peer():
    random = np.random.default_rng(11)
    signal = STRETCHED.simulate(USUAL)[1]
    yield Row(f"ADC fit, {USUAL:,} voxels", best_seconds(lambda: AdcModel(STRETCHED.axis).fit(signal)))

    flips = VariableFlipModel([2, 5, 10, 15, 20], 5)
    echoes = flips.signal(random.uniform(300, 2500, USUAL)) * random.normal(1, 0.02, (USUAL, 5))
    yield Row(f"Variable-flip T1 fit, {USUAL:,} voxels", best_seconds(lambda: flips.fit(echoes)))

    tofts = QuantitativeToftsModel(np.arange(-20, 380, 10), parker_input())
    for count in (TINY, USUAL):
        curves = tofts.concentration(*random.uniform((0.1, 0.1, 0, 0), (2, 0.6, 0.08, 20), (count, 4)).T)
        curves += random.normal(0, 0.02, curves.shape)
        seconds = best_seconds(lambda curves=curves: tofts.fit(curves), 2)
        yield Row(f"Extended Tofts fit with delay, 40 frames, {count:,} voxels", seconds)
