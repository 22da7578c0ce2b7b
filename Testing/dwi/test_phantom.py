import dataclasses

import numpy as np
import pytest

from BreastCADLogic import CaseRequest, Outline, analyze, analyze_exam
from BreastCADLogic.dce.phantom import DcePhantom
from BreastCADLogic.dwi import DwiPhantom
from BreastCADLogic.dwi.phantom import DEFAULT_B_VALUES, Diffusion, write_phantom
from BreastCADLogic.imaging.mask import Mask


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (Diffusion(900, 1.1e-3, k=0.9), {"dki_d": 1.1e-3, "dki_k": 0.9}),
        (
            Diffusion(900, 1.1e-3, f=0.12, d_star=0.025),
            {"ivim_d": 1.1e-3, "ivim_f": 0.12, "ivim_d_star": 0.025},
        ),
    ],
)
def test_known_parameters_survive_noise_bias_and_smoothing(truth, expected):
    base = DwiPhantom.random(2, True)
    shape = dataclasses.replace(base.shape, kind="smooth", radius_mm=12)
    phantom = dataclasses.replace(base, shape=shape, lesion=truth, heterogeneity=0)
    core = Mask.from_voxels(shape.depth_mm(phantom.grid) > 4, phantom.grid)
    features = analyze_exam(phantom.exam(), CaseRequest("dwi", [], [Outline(core)])).lesions[0].features
    medians = {name: features[f"dwi.{name}.firstorder.Median"] for name in expected}
    assert medians == pytest.approx(expected, rel=0.05)


def test_the_classes_differ_but_overlap():
    benign, malignant = (
        np.array([DwiPhantom.random(seed + 100 * kind, bool(kind)).lesion.d for seed in range(60)])
        for kind in (0, 1)
    )
    assert 0.75 < (malignant[:, None] < benign).mean() < 0.95


def test_files_hold_the_lesion_of_the_dce_phantom(tmp_path):
    result = analyze(write_phantom(tmp_path, 7, True))
    assert result.synthetic
    assert result.settings["b_values"] == list(DEFAULT_B_VALUES)
    ours, theirs = result.lesions[0].masks[0], DcePhantom.random(7, True).masks()[0]
    centres = [mask.grid.to_lps(mask.centroid_index) for mask in (ours, theirs)]
    assert np.linalg.norm(centres[0] - centres[1]) < 1
    assert ours.count * ours.grid.voxel_volume_mm3 == pytest.approx(
        theirs.count * theirs.grid.voxel_volume_mm3, rel=0.1
    )
