"""Exams that need more than one click: two slabs, a nipple out of view, and diffusion in the same study."""

import numpy as np
import pytest
import slicer
from DICOMLib import DICOMUtils

from BreastCADLib.scene import lesions
from BreastCADLib.scene.volumes import flipRasLps
from BreastCADLogic import Outline
from Testing.case.test_multiparametric import DIFFUSION, DYNAMIC
from Testing.dce.test_phases import FRAMES, phases, sagittal
from Testing.files import builders
from Testing.host.slice_view import SliceView
from Testing.panel.test_case import small_case
from Testing.scene.builders import ras_of


def test_one_of_two_slabs_is_chosen_and_then_the_other(user, tmp_path):
    slabs = {"left": sagittal(90), "right": sagittal(-83.3)}
    builders.save(
        tmp_path,
        phases(frames=FRAMES + 7, grid=slabs["left"], one_series=True),
        phases(grid=slabs["right"], one_series=True, series=6),
    )
    user.choose("modalityBox", "DCE")
    user.click("openFolderButton", tmp_path)
    assert "a slab for each breast" in user.read("foundLabel")
    for side, grid in slabs.items():
        user.choose(user.field("slab"), side)
        assert user.case.problem == ""
        assert user.case.grid(0).corners_lps().mean(axis=0) == pytest.approx(grid.corners_lps().mean(axis=0))


def test_a_nipple_that_was_not_found_is_placed(user, window):
    case, key = small_case(user), "dce.location.nipple_mm"
    user.click("analyzeButton")
    assert case.measured["Mass"].features[key] is None
    user.click("nippleButton")
    assert "Click on the nipple" in user.message
    with SliceView() as view:
        view.click(ras_of((7, 26, 17)))
    user.wait()
    assert "settings changed" in user.ui.staleLabel.text
    user.click("analyzeButton")
    assert case.settings["nipple_lps"] == pytest.approx(flipRasLps(ras_of((7, 26, 17))), abs=0.5)
    # 11 rows of 0.9 mm from the centre of a ball of radius 6 mm.
    assert case.measured["Mass"].features[key] == pytest.approx(9.9 - 6, abs=1)


def test_diffusion_in_the_dicom_database_gives_the_lesion_its_adc(user, tmp_path):
    frames, images = [frame.voxels for frame in DYNAMIC.exam().frames], DIFFUSION.exam().frames
    dynamic = builders.dce_datasets(frames, 90 * np.arange(len(frames)), DYNAMIC.grid)
    diffusion = builders.dwi_datasets([image.voxels for image in images], (0, 800), images[0].grid)
    builders.save(tmp_path / "exam", *dynamic, *diffusion)
    logic = user.widget.logic
    with DICOMUtils.TemporaryDICOMDatabase(str(tmp_path / "database")) as database:
        DICOMUtils.importDicom(str(tmp_path / "exam"), database)
        loaded = [DICOMUtils.loadSeriesByUID([phase[0].SeriesInstanceUID])[0] for phase in dynamic]
        case = logic.useNodes("dce", list(map(slicer.mrmlScene.GetNodeByID, loaded)), motion="off").wait()
        logic.addMarks(case, [Outline(DYNAMIC.masks()[0])]).wait()
        user.wait()
        user.click("analyzeButton")
    (lesion,) = lesions.chosenLesions(case)
    assert case.measured[lesion.name].features["dce.diffusion.mean_adc"] == pytest.approx(0.85e-3, rel=0.07)
