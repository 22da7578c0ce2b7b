"""Fuzzy c-means, click to result, and a whole DCE exam from DICOM to disk.

BREASTCAD_FCM_PYTHON names the Python of an environment with fuzzy-c-means 2.3.1, which needs numpy < 2.
"""

import dataclasses
import os
import subprocess
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from BreastCADLogic.case.analysis import analyze_exam
from BreastCADLogic.case.marks import Seed
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.dce import DcePhantom, DceSettings, PhantomLesion
from BreastCADLogic.dce.survey import survey_exam
from BreastCADLogic.imaging.clustering import fuzzy_c_means
from BreastCADLogic.jobs import run_case
from BreastCADLogic.phantoms.anatomy import LesionShape, centred_grid
from Testing.benchmarks.bench_reading import read_with_simpleitk
from Testing.benchmarks.harness import Row, best_seconds
from Testing.files.builders import dce_datasets, save

PEER_VARIABLE = "BREASTCAD_FCM_PYTHON"
ROUNDS = 20
READ = "SimpleITK reading the exam"
USUAL = LesionShape("spiculated", np.array([60.0, -16, 0]), 10.0)
TINY = LesionShape("smooth", np.array([70.0, -20, 28]), 2.5)
LARGE = LesionShape("lobulated", np.array([-62.0, -18, 0]), 23.0)
PHANTOM = DcePhantom(
    lesions=tuple(PhantomLesion(shape, heterogeneity=0.15) for shape in (USUAL, TINY, LARGE)),
    grid=centred_grid((160, 448, 448), (1.1, 0.76, 0.76), (0, 70, 0)),
    times_s=(-45.0, 45.0, 135.0, 225.0, 315.0),
    noise_sd=10,
)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for n_clusters in (2, 8):
            yield _clustering(n_clusters, Path(scratch))
        yield from _exam(Path(scratch))


def _clustering(n_clusters, folder):
    random = np.random.default_rng(0)
    means = random.normal(0, 1.5, (n_clusters, 6))
    points = means[random.integers(n_clusters, size=200_000)] + random.normal(size=(200_000, 6))

    def objective(centres):
        return np.sum(1 / (1 / cdist(points, centres, "sqeuclidean")).sum(axis=1))

    def memberships(centres):
        """The peer returns these too."""
        closeness = 1 / cdist(centres, points, "sqeuclidean")
        return closeness / closeness.sum(axis=0)

    fit = partial(fuzzy_c_means, points, n_clusters, tolerance=0, max_rounds=ROUNDS)
    job = f"Fuzzy c-means, 200k x 6, {n_clusters} clusters, {ROUNDS} rounds"
    row = Row(job, best_seconds(lambda: memberships(fit())), "fuzzy-c-means 2.3.1", target_ratio=5)
    if not os.environ.get(PEER_VARIABLE):
        return dataclasses.replace(row, note=f"{PEER_VARIABLE} is not set")
    np.savez(folder / "job.npz", points=points, n_clusters=n_clusters, rounds=ROUNDS)
    script = Path(__file__).with_name("peer_fuzzy_c_means.py")
    subprocess.run([os.environ[PEER_VARIABLE], script, folder / "job.npz", folder / "peer.npz"], check=True)
    with np.load(folder / "peer.npz") as peer:
        note = f"objective {objective(fit()) / objective(peer['centres']):.4f}x the peer's"
        return dataclasses.replace(row, peer_seconds=float(peer["seconds"]), note=note)


def _exam(folder):
    exam = PHANTOM.exam()
    pixels = [frame.voxels for frame in exam.frames]
    for phase, datasets in enumerate(dce_datasets(pixels, exam.times_s, PHANTOM.grid)):
        save(folder / "dicom" / f"phase{phase}", datasets)
    read_s = best_seconds(lambda: read_with_simpleitk(folder / "dicom"), 3)

    def request(shape):
        return CaseRequest("dce", [folder / "dicom"], [Seed(*shape.centre_lps)], {"times_s": PHANTOM.times_s})

    def click(title, shape, exam, target_ratio=None):
        job = partial(analyze_exam, exam, request(shape), survey=False)
        note = f"{job().lesions[0].masks[0].count:,} voxels"
        return Row(f"Click to result, {title}", best_seconds(job, 3), READ, read_s, target_ratio, note)

    moved = dataclasses.replace(exam.frames[2], voxels=np.roll(pixels[2], 3, axis=1))
    frames = [*exam.frames[:2], moved, *exam.frames[3:]]
    yield click("2 cm lesion, one frame moved", USUAL, dataclasses.replace(exam, frames=frames), 1)
    survey_s = best_seconds(lambda: survey_exam(exam, [], DceSettings()), 3)
    yield Row("Whole-breast maps, 448 x 448 x 160 x 5", survey_s, READ, read_s)

    for report in (False, True):
        whole = partial(run_case, request(USUAL), folder / "results", report=report)
        tracemalloc.start()
        whole()
        peak_share = tracemalloc.get_traced_memory()[1] / sum(frame.nbytes for frame in pixels)
        tracemalloc.stop()
        job = "That exam from DICOM to maps and results on disk" + ", with the report" * report
        note = f"peak memory {peak_share:.1f}x the pixels (target: under 5x)"
        yield Row(job, best_seconds(whole, 2), READ, read_s, 1 / 6, note)
