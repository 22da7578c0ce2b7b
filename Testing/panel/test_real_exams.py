"""Each modality from the panel's controls on real data. The numbers must be the command's."""

import csv
import json
import re
import zipfile

import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
import pytest
import slicer

from BreastCADLib import mapNode
from BreastCADLib.scene import frames, lesions
from BreastCADLib.scene.volumes import flipRasLps, ijkToRas
from BreastCADLogic.cli.main import run
from BreastCADLogic.core.formatting import format_percent
from BreastCADLogic.files.marks.masks import read_masks
from Testing.host import mrml
from Testing.host.slice_view import SliceView


def assert_equals_command(case, out, *arguments):
    assert run(["analyze", *map(str, arguments), "--out", str(out), "--no-report", "--no-survey"]) == 0
    command = json.loads((out / "results.json").read_bytes())
    for part in ("features", "omitted", "scores", "assessments", "context"):
        assert [each[part] for each in case.results["lesions"]] == [each[part] for each in command["lesions"]]
    assert case.results["warnings"] == command["warnings"]
    return command["lesions"][0]


def mark_numbers(case, view=0):
    mark = next(lesion.mark for lesion in lesions.chosenLesions(case) if lesion.view == view)
    return ",".join(
        str(value) for name, value in vars(mark).items() if name not in ("name", "view", "candidate")
    )


def draw_region(user, button, view, corners_xy):
    user.click(button)
    with SliceView(("Red", "Yellow")[view]) as slice_view:
        for x, y in corners_xy:
            slice_view.click(flipRasLps(user.case.grid(view).to_lps([0, y, x])))
    user.wait()


def test_duke_from_its_dicom_with_one_click(user, data, tmp_path):
    zips = sorted((data / "duke-breast-dce").glob("*.zip"))
    user.click("openFilesButton", zips)
    case = user.case
    assert "5 frames of 448 × 448 × 32 voxels" in user.read("foundLabel")
    assert len(user.field("times_s").text.split(",")) == 5
    first = lesions.chosenLesions(case)[0]
    assert (first.isCandidate, user.ui.overlayBox.currentData) == (True, "mip_axial" * user.has_views)
    assert np.linalg.norm(first.centreRas() - flipRasLps(case.grid(0).to_lps([16, 64, 107]))) < 5
    assert "not confirmed" in user.read("scoreLabel")
    user.click("surveyBox")
    user.click("acceptButton")
    assert (user.rows("lesionList")[0][:8], user.ui.staleLabel.text) == ("Lesion 1", "")
    assert [each["candidate"] for each in case.results["lesions"]][:2] == [False, True]
    user.click("removeButton")
    for lesion in lesions.allLesions(case):
        user.widget.logic.removeLesion(case, lesion.name)
    user.widget.logic.setSegmentation(case, None)

    user.click("seedButton")
    assert "Click inside" in user.ui.hintLabel.text
    with SliceView() as view:
        view.click(flipRasLps(case.grid(0).to_lps([16, 64, 107])))
    user.wait()
    assert user.rows("lesionList") == ["Lesion 1 — click"]
    user.click("analyzeButton")
    lesion = assert_equals_command(case, tmp_path / "command", "dce", *zips, f"--seed={mark_numbers(case)}")
    assert "probability of malignancy" in user.read("scoreLabel")
    assert re.search(r"Effect on the odds: .*× [\d.]+", user.read("scoreLabel"))
    assert re.search(r"Ktrans .* assumed", user.read("rulesLabel"))
    assert "Curve type: washout" in user.read("rulesLabel")

    points = case.landmarks
    right = points.GetControlPointIndexByLabel("Right nipple")
    moved = np.add(points.GetNthControlPointPositionWorld(right), (6, -2, 0))
    points.SetNthControlPointPositionWorld(right, moved)
    user.click("analyzeButton")
    assert case.settings == {"nipple_lps": pytest.approx(flipRasLps(moved), abs=0.01)}
    key = "dce.location.nipple_mm"
    assert case.results["lesions"][0]["features"][key] != lesion["features"][key]

    user.click("dicomButton", tmp_path)
    segmentation = pydicom.dcmread(tmp_path / "BreastCAD-DICOM-1" / "segmentation.dcm")
    assert np.count_nonzero(segmentation.pixel_array) == lesions.chosenLesions(case)[0].outline.count

    with zipfile.ZipFile(zips[0]) as archive:
        header = pydicom.dcmread(archive.open(next(name for name in archive.namelist() if "." in name)))
    stored = " ".join(
        [node.GetName() or "" for node in slicer.mrmlScene.GetNodes()]
        + [case.node.GetParameter(name) for name in case.node.GetParameterNames()]
    )
    for identifier in (
        header.PatientID,
        header.StudyInstanceUID,
        header.StudyDate,
        "duke-breast",
        "series02",
    ):
        assert identifier not in stored

    # As after a saved scene is loaded: the files are unknown, and the nodes are all there is.
    from_files = case.results["lesions"][0]
    user.widget.logic.exams.forgetFiles()
    user.click("analyzeButton")
    (from_nodes,) = case.results["lesions"]
    assert from_nodes["context"]["acquisition"] == pytest.approx(from_files["context"]["acquisition"])
    for key, value in from_files["features"].items():
        assert from_nodes["features"][key] == (value and pytest.approx(value, rel=1e-9)), key
    user.click("dicomButton", data / "duke-breast-dce", tmp_path)
    assert "BreastCAD-DICOM-2" in user.message


def test_ge_exam_as_slicers_importer_leaves_it_gets_its_true_times(user, data, tmp_path):
    exam_folder = data / "nact-pilot-breast-dce" / "UCSF-BR-06"
    zipfile.ZipFile(exam_folder / "dce.zip").extractall(tmp_path / "dicom")
    files = sorted(path for path in (tmp_path / "dicom").rglob("*") if path.is_file())
    user.click("openFolderButton", tmp_path / "dicom")
    opened = user.case
    attributes = {
        "FrameLabels": "0,8.2,16.4",
        "FrameIdentifyingDICOMTagName": "Time",
        "FrameIdentifyingDICOMTagUnits": "ms",
        "FrameFileList": ",".join(map(str, files)),
    }
    ijk_to_ras = slicer.util.arrayFromVTKMatrix(ijkToRas(opened.grid(0)))
    mrml.add_sequence(frames.seriesFrames(opened.examNodes), ijk_to_ras, attributes, "Imported")
    user.wait()
    user.choose("examBox", "Imported")
    case = user.case
    assert case != opened
    assert case.description["found"] == opened.description["found"]

    (mask,) = read_masks(exam_folder / "ftv_mask.nrrd", case.grid(0)).values()
    mrml.paint(mrml.add_segmentation(case.views[0]), case.views[0], "Lesion 1", mask.within(mask.grid.whole))
    user.choose("segmentationBox", "Drawn")
    user.click("surveyBox")
    user.click("analyzeButton")
    lesion = assert_equals_command(
        case, tmp_path / "out", "dce", tmp_path / "dicom", "--mask", exam_folder / "ftv_mask.nrrd"
    )
    assert lesion["omitted"]["dce.hotspot.ktrans"]
    assert not any(
        "dicom" in case.node.GetParameter(name).replace("has_dicom", "")
        for name in case.node.GetParameterNames()
    )


def test_diffusion_without_b_values_asks_for_them(user, data, tmp_path):
    folder = data / "spinal-cord-ivim"
    user.choose("modalityBox", "Diffusion")
    user.click("openFilesButton", [folder / "dwi_rl.nii.gz"])
    assert "“b-values”" in user.read("foundLabel")
    assert not user.ui.analyzeButton.enabled
    b_values = ",".join((folder / "bval_rl.txt").read_text().split())
    user.type(user.field("b_values"), b_values)
    case = user.case

    user.click("editorButton")
    (mask,) = read_masks(folder / "cord_seg_dilated.nii.gz", case.grid(0)).values()
    mrml.paint(case.segmentation(0), case.views[0], "Lesion 1", mask.within(mask.grid.whole))
    user.wait()
    user.click("analyzeButton")
    arguments = (
        folder / "dwi_rl.nii.gz",
        "--b-values",
        b_values,
        "--mask",
        folder / "cord_seg_dilated.nii.gz",
    )
    assert_equals_command(case, tmp_path, "dwi", *arguments)


def test_ultrasound_picture_with_a_box(user, data, tmp_path):
    image = data / "breast-lesions-usg" / "images" / "case002.png"
    mrml.load_picture(image)
    user.choose("modalityBox", "Ultrasound")
    user.choose("examBox", "case002")
    case = user.case
    assert "of unknown size" in user.read("foundLabel")
    assert user.field("pixel_mm").text == ""
    user.type(user.field("pixel_mm"), "0,06462")
    (mask,) = read_masks(image.parents[1] / "masks" / image.name, case.grid(0)).values()
    _, rows, columns = mask.window
    draw_region(user, "boxButton", 0, [(columns.stop, rows.start), (columns.start, rows.stop)])
    assert np.array(mark_numbers(case).split(","), float) == pytest.approx(
        [columns.start, rows.start, columns.stop, rows.stop], abs=1
    )
    user.click("analyzeButton")
    lesion = assert_equals_command(
        case, tmp_path, "ultrasound", image, "--box", mark_numbers(case), "--pixel-mm", "0.06462"
    )
    (score,) = lesion["scores"]
    assert f"{format_percent(score['probability'])} probability of malignancy" in user.read("scoreLabel")
    assert score["origin"] in user.read("detailsLabel")


def test_two_mammographic_views_are_one_lesion(user, data, tmp_path):
    with (data / "cbis-ddsm-masses" / "cases.csv").open() as sheet:
        rows = list(csv.DictReader(sheet))[:2]
    images = [data / "cbis-ddsm-masses" / row["image"] for row in rows]
    sizes = ",".join(row[f"pixel_mm_{axis}"] for row in rows for axis in "xy")
    user.choose("modalityBox", "Mammography")
    user.click("openFilesButton", images)
    assert "“Pixel size”" in user.read("foundLabel")
    user.type(user.field("pixel_mm"), sizes)
    case = user.case
    for view in (1, 0):
        centre, radii = (
            np.array([float(rows[view][f"{name}_{axis}"]) for axis in "xy"]) for name in ("centre", "radius")
        )
        draw_region(user, "ellipseButton", view, [centre - radii, centre + radii])
        assert np.array(mark_numbers(case, view).split(","), float) == pytest.approx([*centre, *radii], abs=1)
        (region,) = case.markups(view)
        for node in (region, region.GetNodeReference("ellipse")):
            assert node.GetDisplayNode().GetNthViewNodeID(0).endswith(("Red", "Yellow")[view])
    assert user.rows("lesionList") == ["Lesion 1 — ellipse in view 1, ellipse in view 2"]
    user.choose("modelBox", "buchbinder")
    user.click("analyzeButton")
    ellipses = [part for view in (0, 1) for part in ("--ellipse", mark_numbers(case, view))]
    assert_equals_command(
        case,
        tmp_path,
        "mammography",
        *images,
        *ellipses,
        "--pixel-mm",
        sizes,
        "--model",
        "mammography-buchbinder",
    )
    assert (
        mapNode(case, "radiating_lines", 1).GetID()
        == SliceView("Yellow").logic.GetSliceCompositeNode().GetForegroundVolumeID()
    )
    user.choose("viewBox", "View 2")
    assert user.ui.segmentationBox.currentData == case.segmentation(1).GetID()


def test_two_ultrasound_views_are_one_lesion(user, data, tmp_path):
    images = [data / "breast-lesions-usg" / "images" / "case002.png", tmp_path / "other view.png"]
    with PIL.Image.open(images[0]) as picture:
        PIL.ImageOps.mirror(picture).save(images[1])
    with PIL.Image.open(data / "breast-lesions-usg" / "masks" / "case002.png") as mask:
        boxes = [each.getbbox() for each in (mask.convert("L"), PIL.ImageOps.mirror(mask.convert("L")))]
    user.choose("modalityBox", "Ultrasound")
    user.click("openFilesButton", images)
    case = user.case
    for view, box in enumerate(boxes):
        draw_region(user, "boxButton", view, np.reshape(box, (2, 2)) + np.array([[-10], [10]]))
    user.click("analyzeButton")
    marks = [part for view in (0, 1) for part in ("--box", mark_numbers(case, view))]
    assert len(assert_equals_command(case, tmp_path / "out", "ultrasound", *images, *marks)["views"]) == 2
