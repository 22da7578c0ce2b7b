"""`python -m Testing.benchmarks.study_comparison`: the figures on comparing visits in docs/validation.md."""

import os
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

from BreastCADLogic import CaseRequest, Outline, Seed, read_exam
from BreastCADLogic.case.visit import Visit, read_visit
from BreastCADLogic.comparison import ComparisonSettings, compare
from BreastCADLogic.comparison.checks import IDENTITY_DETAIL_MM
from BreastCADLogic.comparison.registration import register
from BreastCADLogic.dce.phantom import DcePhantom
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.jobs import run_case

PATIENTS = 12
SEEDS = range(100, 100 + PATIENTS)


def analysed(patient, out, clicked):
    (lesion,) = patient.lesions
    mark = Seed(*lesion.shape.centre_lps) if clicked else Outline(patient.masks()[0])
    run_case(CaseRequest("dce", [], [mark]), out, report=False, exam=patient.exam())
    return out


def correlation(first, second):
    return register(first, second, IDENTITY_DETAIL_MM)[1]


def phantoms(folder):
    errors, same, visits = defaultdict(list), [], []
    for seed, scale in zip(SEEDS, np.linspace(0.5, 0.95, PATIENTS), strict=True):
        patient = DcePhantom.random(seed, True)
        before = replace(
            patient.lesions[0], necrosis=0, shape=replace(patient.lesions[0].shape, radius_mm=11)
        )
        after = replace(before, shape=replace(before.shape, radius_mm=11 * scale))
        # Another frame before contrast gives every frame new noise.
        treated = replace(
            patient, lesions=(after,), times_s=(-90, *patient.times_s), gland_ktrans=patient.gland_ktrans / 2
        )
        for clicked in (False, True):
            earlier = analysed(replace(patient, lesions=(before,)), folder / "earlier", clicked)
            later = analysed(treated, folder / "later", clicked)
            (lesion,) = compare(earlier, later, folder / "out", ComparisonSettings(same_patient=True)).lesions
            for each in lesion.changes:
                true_percent = 100 * (scale ** (1 if each.unit == "mm" else 3) - 1)
                errors[each.title, before.shape.kind, "clicked" if clicked else "outlined"].append(
                    each.percent - true_percent
                )
        visits.append(read_visit(earlier))
        same.append(correlation(visits[-1], read_visit(later)))
    for kind, found in sorted(errors.items()):
        print(*kind, f"({len(found)}): off by at most {np.abs(found).max():.1f} points")
    print("One phantom:", np.sort(same).round(2))
    print("Two phantoms, at most:", max(correlation(*pair) for pair in combinations(visits, 2)))


def real_exams(data):
    def visit(voxels, grid):
        return Visit({}, {}, None, {0: Image(voxels, grid)}, {0: {}}, True)

    visits = []
    for paths in (
        sorted(data.glob("duke-breast-dce/*.zip")),
        [data / "nact-pilot-breast-dce" / "UCSF-BR-06"],
    ):
        frames = read_exam(CaseRequest("dce", paths)).frames
        grid, random = frames[0].grid, np.random.default_rng(1)
        early, late = (frames[index].voxels.astype(np.float32) - frames[0].voxels for index in (1, -1))
        visits.append(visit(early, grid))
        knots = np.ceil(grid.shape * grid.spacing_mm / 80).astype(int) + 1
        field = np.array(
            [ndimage.zoom(random.normal(size=knots), grid.shape / knots, order=1) for _ in range(3)]
        )
        field /= np.sqrt(3) * field.std() * grid.spacing_mm[:, None, None, None]
        for mm in (0, 5, 10):
            bent = ndimage.map_coordinates(late, np.indices(grid.shape) + mm * field, order=1, mode="nearest")
            print(
                f"{paths[0].parent.name}, bent by {mm} mm: {correlation(visits[-1], visit(bent, grid)):.2f}"
            )
        print(f"Mirrored: {correlation(visits[-1], visit(early[..., ::-1], grid)):.2f}")
    print(f"Two patients: {correlation(*visits):.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        phantoms(Path(scratch))
    real_exams(Path(os.environ["BREASTCAD_DATA"]))
