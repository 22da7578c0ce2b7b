"""The Case tab's controls, on phantoms."""

import numpy as np
import pytest
import slicer
import vtk
from scipy.special import logit

from BreastCADLib import mapNode
from BreastCADLib.scene import cursor, frames, layouts, lesions, results, state, views
from BreastCADLib.scene.volumes import pixelsOf
from BreastCADLogic.files.volumes.images import write_image
from BreastCADLogic.imaging.image import Image
from Testing.host import mrml
from Testing.host.slice_view import SliceView
from Testing.scene.builders import GRID, IJK_TO_RAS, TIMES_S, ball, dynamic_frames, ras_of

TIMES = ", ".join(map(str, TIMES_S))


def small_case(user, **masks):
    mrml.add_sequence(dynamic_frames(), IJK_TO_RAS)
    user.wait()
    user.choose("modalityBox", "DCE")
    user.choose("examBox", "Dynamic")
    user.type(user.field("times_s"), TIMES)
    volume = user.case.views[0]
    segmentation = mrml.add_segmentation(volume)
    for name, inside in (masks or {"Mass": ball()}).items():
        mrml.paint(segmentation, volume, name, inside)
    user.choose("segmentationBox", "Drawn")
    return user.case


def test_every_disabled_button_says_what_is_missing(user):
    user.wait()
    buttons = [each for each in vars(user.ui).values() if each.inherits("QPushButton") and not each.enabled]
    assert len(buttons) > 10
    assert all("first." in button.toolTip for button in buttons)


def test_volumes_are_ticked_into_an_exam_and_typing_is_checked(user):
    for index, voxels in enumerate(dynamic_frames()):
        slicer.util.addVolumeFromArray(voxels, IJK_TO_RAS, f"Phase {index}")
    user.wait()
    user.choose("examBox", "Phase 0")
    assert "Tick its other frames" in user.read("foundLabel")
    for row in range(5):
        user.tick("moreList", row)
    assert "“Frame times”" in user.read("foundLabel")
    user.type(user.field("times_s"), TIMES)
    case = user.case
    assert not user.field("flip_angle_deg").visible
    user.click("allFactsBox")
    user.type(user.field("flip_angle_deg"), "twelve")
    assert user.field("flip_angle_deg").text == "twelve"
    assert "Correct “Flip angle" in user.ui.analyzeButton.toolTip
    user.type(user.field("flip_angle_deg"), "12,5")
    assert case.settings["flip_angle_deg"] == 12.5

    user.click("editorButton")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSourceVolumeNode() is case.views[0]
    if slicer.app.layoutManager():
        slicer.util.selectModule("BreastCAD")
    assert user.rows("lesionList") == ["Lesion 1 — empty"]
    assert user.ui.analyzeButton.text == "Find lesions"
    assert (
        mrml.paint(case.segmentation(0), case.views[0], "Lesion 1", ball()) == editor.GetSelectedSegmentID()
    )
    user.wait()
    # The click that ends the typing must not be lost, and must use what was typed.
    user.type(user.field("times_s"), TIMES.replace("380", "400"), wait=False)
    user.click("analyzeButton")
    assert case.results["settings"]["times_s"][-1] == 400
    # Where a button takes no focus, nothing tells the field that the typing has ended.
    user.field("times_s").text = TIMES.replace("380", "420")
    user.click("analyzeButton")
    assert case.results["settings"]["times_s"][-1] == 420

    field = user.field("times_s")
    field.insert("1")
    mrml.close_scene()
    user.wait()
    field.editingFinished()
    user.wait()
    assert (state.cases(), user.message) == ([], "")


def test_findings_overlays_plots_and_the_lesion_list(user):
    case = small_case(user, Mass=ball(), Rim=ball((4, 8, 8), 3))
    user.click("analyzeButton")
    assert "needed: root sign" in user.read("rulesLabel")
    user.choose(user.field("root_sign"), "yes")
    user.choose(user.field("oedema"), "yes")
    assert "Kaiser score: 11." in user.read("rulesLabel")
    assert user.ui.staleLabel.text == ""
    scores = results.table(case, "scores")
    assert scores.GetCellText(0, scores.GetColumnIndex("Kaiser score")) == "11"

    user.select("lesionList", 1)
    assert user.field("root_sign").currentText == "Root sign: not stated"
    if user.has_views:
        assert layouts.shownChart() is results.charts(case, "Rim")[0]
    with SliceView() as view:
        assert view.pixel_of(ras_of((4, 8, 8))) == pytest.approx(np.divide(view.window.GetSize(), 2), abs=1)
        assert view.node.GetSliceOffset() == pytest.approx(np.dot(ras_of((4, 8, 8)), IJK_TO_RAS[:3, 2] / 2))

        layers = view.logic.GetSliceCompositeNode()
        for title in user.choices("overlayBox"):
            user.choose("overlayBox", title)
            assert user.ui.overlayBox.currentText == title
        user.choose("overlayBox", "Subtraction")
        assert (layers.GetForegroundVolumeID(), layers.GetLabelVolumeID()) == (
            mapNode(case, "subtraction").GetID(),
            None,
        )
        user.ui.opacitySlider.value = 40
        assert layers.GetForegroundOpacity() == 0.4

        user.choose("plotBox", cursor.TITLE)
        view.node.JumpSliceByCentering(*ras_of((7, 14, 18)))
        for index in ((7, 14, 28), (7, 14, 18)):
            view.hover(ras_of(index))
            signal = [frame[index] for frame in dynamic_frames()]
            assert layouts.shownChart().GetYAxisRange() == pytest.approx(
                (min(signal), max(signal)), abs=np.ptp(signal) / 10
            )
    table = layouts.shownChart().GetNthPlotSeriesNode(0).GetTableNode()
    assert slicer.util.arrayFromTableColumn(table, "x0").tolist() == list(TIMES_S)
    assert slicer.util.arrayFromTableColumn(table, "y0").tolist() == [
        frame[7, 14, 18] for frame in dynamic_frames()
    ]
    assert layouts.shownTable() is results.table(case, "measurements")
    reasons = case.measured["Rim"].omitted.values()
    assert reasons
    assert all(reason in user.read("detailsLabel") for reason in reasons)

    user.tick("lesionList", 1, False)
    assert "Rim has been removed" in user.ui.staleLabel.text
    user.tick("lesionList", 1)
    assert user.ui.staleLabel.text == ""
    mrml.paint(case.segmentation(0), case.views[0], "Mass", ball((7, 15, 23), 2))
    user.wait()
    assert "Mass has been edited" in user.ui.staleLabel.text
    assert scores.GetName().endswith("(out of date)")
    assert not user.ui.reportButton.enabled


def test_a_second_case_inherits_the_method_but_nothing_of_the_patient(user, tmp_path):
    first = small_case(user)
    user.choose(user.field("plasma_curve"), "fast")
    user.choose(user.field("lesion_type"), "non-mass")
    user.click(user.field("synthetic"))
    user.click("analyzeButton")
    document = first.results
    assert (document["lesions"][0]["context"]["lesion_type"], document["synthetic"]) == ("non-mass", True)

    user.click("phantomButton")
    second = user.case
    assert (second.settings, second.findings, user.read("scoreLabel")) == ({"plasma_curve": "fast"}, {}, "")
    assert not first.segmentation(0).GetDisplayNode().GetVisibility()
    user.choose("examBox", "Dynamic")
    assert user.case == first
    assert "Mass" in user.read("scoreLabel")

    mrml.save_scene(tmp_path / "scene.mrb")
    mrml.close_scene()
    user.wait()
    assert (user.case, user.read("scoreLabel"), user.rows("lesionList")) == (None, "", [])
    mrml.load_scene(tmp_path / "scene.mrb")
    user.wait()
    assert user.case.results == document
    if user.has_views:
        assert (
            "PlotView1"
            in slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetCurrentLayoutDescription()
        )
    assert (user.field("times_s").text, user.field("lesion_type").currentText) == (
        TIMES,
        "Lesion type: non-mass",
    )
    assert user.ui.overlayBox.currentText == ("Curve type" if user.has_views else "No map")
    assert user.ui.staleLabel.text == ""

    slicer.mrmlScene.RemoveNode(user.case.segmentation(0))
    user.wait()
    assert user.case.segmentation(0) is None, "The other case's segmentation must not take its place"
    slicer.mrmlScene.RemoveNode(user.case.examNodes[0])
    user.wait()
    assert "not in the scene" in user.ui.analyzeButton.toolTip
    user.choose("examBox", "synthetic")
    user.click("analyzeButton")
    assert user.case.results["synthetic"]


def test_marks_can_be_abandoned_moved_and_removed(user, scene):
    case = user.open_phantom("Mammography")
    node_count = scene.GetNumberOfNodes()
    user.click("ellipseButton")
    user.click("ellipseButton")
    assert scene.GetNumberOfNodes() == node_count
    user.click("analyzeButton")
    assert "probability of malignancy" in user.read("scoreLabel")
    if user.has_views:
        user.choose("plotBox", "Score among proven cases")
        marker = layouts.shownChart().GetNthPlotSeriesNode(2)
        probability = case.results["lesions"][0]["scores"][0]["probability"]
        assert slicer.util.arrayFromTableColumn(marker.GetTableNode(), "x2")[0] == 100 * probability

    (region,) = case.markups(0)
    width_mm = np.ptp(region.GetNodeReference("ellipse").GetPolyData().GetBounds()[:2])
    region.SetSize(np.multiply(region.GetSize(), 1.5))
    user.wait()
    assert np.ptp(region.GetNodeReference("ellipse").GetPolyData().GetBounds()[:2]) == pytest.approx(
        1.5 * width_mm, abs=0.01
    )
    assert "Lesion 1 has been edited" in user.ui.staleLabel.text
    area = lesions.chosenLesions(case)[0].outline.count
    user.click("analyzeButton")
    (lesion,) = lesions.chosenLesions(case)
    assert (lesion.mark.kind, lesion.outline.count) == ("ellipse", pytest.approx(2.25 * area, rel=0.01))
    user.click("removeButton")
    assert (user.rows("lesionList"), slicer.util.getNodesByClass("vtkMRMLMarkupsROINode")) == ([], [])


def test_cancel_and_bad_input_leave_the_panel_usable(user, tmp_path):
    case = small_case(user)
    user.click("analyzeButton", wait=False)
    assert "Wait" in user.ui.analyzeButton.toolTip
    user.click("caseCancelButton")
    assert (user.message, case.results, user.ui.caseProgress.visible) == ("Cancelled.", {}, False)

    (tmp_path / "model.json").write_text("<b>not a model</b>")
    user.click("modelButton", tmp_path / "model.json")
    assert "model.json" in user.message
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    case.views[0].SetAndObserveTransformNodeID(warp.GetID())
    user.wait()
    assert "Harden it" in user.message
    case.views[0].SetAndObserveTransformNodeID(None)
    user.click("modelButton", "")
    assert (user.message, case.model) == ("", None)
    user.click("openFilesButton", [tmp_path / "model.json"])
    assert user.case.problem
    user.choose("examBox", "Dynamic")
    assert state.cases() == [case]

    user.click("analyzeButton")
    user.packages_missing, user.consents = True, False
    user.click("reportButton")
    assert "Analysing a case works without them" in user.message
    user.click("analyzeButton")
    user.consents = True
    user.click("reportButton", tmp_path)
    assert user.asked_to_install == 2
    assert user.opened == [tmp_path / "BreastCAD-report-1" / "report.html"]
    assert "Mass" in user.opened[0].read_text(encoding="utf-8")


def test_suggested_findings_are_accepted_with_one_click_or_overruled(user):
    case = small_case(user)
    user.click("analyzeButton")
    assert user.field("shape").currentText == "Shape: round?"
    user.choose(user.field("margin"), "irregular")
    user.click("suggestionsButton")
    assert (user.field("shape").currentText, user.ui.suggestionsButton.visible) == ("Shape: round", False)
    descriptors = {each["key"]: each for each in case.results["lesions"][0]["descriptors"]}
    assert (descriptors["margin"]["term"], user.ui.staleLabel.text) == ("irregular", "")
    assert not any(each["suggested"] for each in descriptors.values())
    user.click("copyButton")
    assert "margin irregular" in user.clipboard.lower()

    before = case.results["lesions"][0]["scores"][0]
    user.type(user.field("prevalence"), "10")
    assert "prevalence changed" in user.ui.staleLabel.text
    user.click("analyzeButton")
    after = case.results["lesions"][0]["scores"][0]
    assert logit(after["probability"]) - logit(0.1) == pytest.approx(
        logit(before["probability"]) - logit(before["prevalence"])
    )


def test_lesions_come_from_files_and_from_slicers_markups(user, tmp_path):
    case = small_case(user, Mass=ball())
    write_image(Image(ball((4, 8, 8), 3).astype(np.uint8), GRID), tmp_path / "Rim.nrrd")
    user.click("importButton", tmp_path / "Rim.nrrd")
    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode", "Traced")
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        curve.AddControlPointWorld(ras_of((10, 20 + 4 * np.sin(angle), 26 + 5 * np.cos(angle))))
    user.choose("segmentationBox", "Traced")
    _, imported, traced = lesions.chosenLesions(case)
    assert imported.outline.count == ball((4, 8, 8), 3).sum()
    assert (traced.name, traced.outline.count) == ("Traced", pytest.approx(np.pi * 4 * 5, rel=0.1))
    assert traced.outline.centroid_index == pytest.approx((10, 20, 26), abs=0.1)


def test_a_refusal_stays_in_view_until_the_next_action(user, tmp_path):
    user.open_phantom("Ultrasound")
    assert "simulated as" in user.message
    user.click("modelButton", tmp_path / "absent.json")
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    user.wait()
    assert "absent.json" in user.message


def test_a_refused_exam_leaves_nothing_of_the_last_in_the_views(user, tmp_path):
    case = user.open_phantom("Ultrasound")
    user.click("analyzeButton")
    (tmp_path / "empty.png").touch()
    user.click("openFilesButton", [tmp_path / "empty.png"])
    assert (layouts.shownChart(), layouts.shownTable(), views.shownOverlay(case)) == (None, None, None)
    assert not [layers for layers in views.allLayers() if layers.GetBackgroundVolumeID()]
    assert not case.segmentation(0).GetDisplayNode().GetVisibility()


def test_an_elastogram_from_the_scene_or_a_file(user, tmp_path):
    case = user.open_phantom("Ultrasound")
    user.click("analyzeButton")
    with_strain = case.results["lesions"][0]["features"]
    strain = case.companions["strain"]
    write_image(Image(pixelsOf(strain), frames.worldGrid(strain)), tmp_path / "strain.nrrd")
    user.click("allFactsBox")
    user.choose(user.field("strain"), "None")
    assert "Out of date" in user.ui.staleLabel.text
    user.choose(user.field("strain"), "strain image")
    assert user.ui.staleLabel.text == ""
    browse = user.field("strain").parent().children()[-1]
    user.click(browse, tmp_path / "strain.nrrd")
    user.click("analyzeButton")
    assert case.results["lesions"][0]["features"] == with_strain
