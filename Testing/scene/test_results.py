"""What an analysis leaves in the scene, and what a saved scene brings back."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import slicer

from BreastCADLib import mapNode
from BreastCADLib.scene import frames, lesions, results, state, views
from BreastCADLib.scene.nodes import folderOf
from BreastCADLib.scene.volumes import addVolume, pixelsOf
from BreastCADLogic import CaseRequest, InputError, Seed, analyze
from BreastCADLogic.case.marks import Outline
from BreastCADLogic.files.volumes.images import write_frames
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from Testing.host import mrml
from Testing.host.slice_view import SliceView
from Testing.scene.builders import (
    CENTRE,
    GRID,
    IJK_TO_RAS,
    TIMES_S,
    VOXEL_MM3,
    ball,
    dynamic_frames,
    features_by_lesion,
    ras_of,
)

STORED_SCENE = Path(__file__).parents[1] / "stored" / "scene_format_1.mrb"


def clicked_case(logic):
    case = logic.useNodes("dce", [mrml.add_sequence(dynamic_frames(), IJK_TO_RAS)], times_s=TIMES_S).wait()
    logic.addMarks(case, [Seed(*GRID.to_lps(CENTRE), name="=Mass é")]).wait()
    logic.setFindings(case, "=Mass é", root_sign=True)
    logic.analyze(case).wait()
    return case


def table_features(case):
    table = results.table(case, "features").GetTable()
    keys, values = table.GetColumnByName("Key"), table.GetColumn(1)
    cells = {keys.GetValue(row): values.GetValue(row) for row in range(table.GetNumberOfRows())}
    return {key: value for key, value in cells.items() if not np.isnan(value)}


def test_results_land_in_one_folder_and_a_rerun_replaces_them(logic, scene):
    case = clicked_case(logic)
    (features,) = features_by_lesion(case.results).values()
    assert features["shape.volume_mm3"] == pytest.approx(ball().sum() * VOXEL_MM3)
    assert table_features(case) == features
    assert results.table(case, "scores").GetCellText(0, 0) == "'=Mass é"
    kep = mapNode(case, "kep")
    assert kep.GetVoxelValueUnits().GetCodeMeaning() == "1/min"
    assert kep.GetDisplayNode().GetColorNode().GetName() in ("Inferno", "Viridis")
    chart = results.charts(case, "=Mass é")[0]
    measured = chart.GetNthPlotSeriesNode(0)
    plotted = slicer.util.arrayFromTableColumn(measured.GetTableNode(), measured.GetYColumnName())
    assert plotted[:6] == pytest.approx([0, 110, 150, 145, 130, 115], abs=3)

    hierarchy, node_count = scene.GetSubjectHierarchyNode(), scene.GetNumberOfNodes()
    folder = folderOf(case.resultNodes)
    logic.analyze(case).wait()
    assert not scene.IsNodePresent(kep)
    assert scene.GetNumberOfNodes() == node_count
    filed = {hierarchy.GetItemDataNode(item) for item in slicer.util.getSubjectHierarchyItemChildren(folder)}
    assert filed == {node for node in case.resultNodes if not node.GetHideFromEditors()}

    earlier = case.results
    logic.setSettings(case, times_s=(0, 60))
    with pytest.raises(InputError, match="6 frames"):
        logic.analyze(case).wait()
    assert case.results == earlier
    assert scene.GetNumberOfNodes() == node_count


def test_whole_exam_maps_equal_the_librarys(logic, tmp_path):
    write_frames([Image(voxels, GRID) for voxels in dynamic_frames()], tmp_path / "exam.nrrd")
    case = logic.openExam("dce", [tmp_path / "exam.nrrd"], times_s=TIMES_S).wait()
    segmentation = mrml.add_segmentation(case.views[0])
    logic.setSegmentation(case, segmentation)

    def check(masks):
        logic.analyze(case).wait()
        marks = [Outline(Mask.from_voxels(inside, GRID), name=name) for name, inside in masks.items()]
        for part in analyze(CaseRequest("dce", [tmp_path / "exam.nrrd"], marks, case.settings)).maps:
            volume = mapNode(case, part.name)
            assert frames.worldGrid(volume).matches(part.image.grid)
            np.testing.assert_array_equal(pixelsOf(volume), part.image.voxels, part.name)

    masks = {"Mass": ball(), "Rim": ball((2, 6, 6), 3)}
    stored = slice(None, None, 1 if case.grid(0).matches(GRID) else -1)
    mrml.paint(segmentation, case.views[0], "Mass", masks["Mass"][stored])
    check({"Mass": masks["Mass"]})
    mrml.paint(segmentation, case.views[0], "Rim", masks["Rim"][stored])
    pixelsOf(mapNode(case, "subtraction"))[3, 4, 5] += 1
    check(masks)


def test_a_volume_keeps_its_array_for_as_long_as_it_needs_it(scene):
    pixels = np.arange(np.prod(GRID.shape), dtype=np.float32).reshape(GRID.shape).copy()
    kept, total = weakref.ref(pixels), pixels.sum()
    name = addVolume(pixels, GRID, "Map").GetName()
    del pixels
    gc.collect()
    assert kept().sum() == pixelsOf(scene.GetFirstNodeByName(name)).sum() == total
    mrml.close_scene()
    gc.collect()
    assert kept() is None


def test_an_edited_outline_takes_over_from_its_click(logic):
    case = clicked_case(logic)
    name, segmentation = "=Mass é", case.segmentation(0)
    assert results.staleReason(case) == ""
    frames.showFrame(case.examNodes[0], 0)
    logic.setFindings(case, name, oedema=True)
    assert results.staleReason(case) == ""
    logic.setFindings(case, name, lesion_type="non-mass")
    assert results.staleReason(case) == "The lesion types changed."
    logic.setFindings(case, name, lesion_type="mass")
    assert results.staleReason(case) == ""

    top = ball() & (np.arange(14) > 7)[:, None, None]
    mrml.paint(segmentation, case.views[0], name, top, erase=True)
    assert results.staleReason(case) == f"{name} has been edited."
    results.markIfStale(case)
    assert results.table(case, "features").GetName().endswith("(out of date)")
    (features,) = features_by_lesion(logic.analyze(case).wait()).values()
    assert features["shape.volume_mm3"] == pytest.approx((ball() & ~top).sum() * VOXEL_MM3)
    assert (case.markups(0), results.staleReason(case)) == ([], "")

    lesions.removeLesion(case, name)
    assert lesions.chosenLesions(case) == []
    assert segmentation.GetSegmentation().GetNumberOfSegments() == 1, "What the user drew is kept"


def test_overlays_are_drawn_with_their_legends_and_undefined_voxels_stay_clear(logic):
    case = clicked_case(logic)
    case.segmentation(0).GetDisplayNode().SetVisibility(False)
    with SliceView() as view:

        def colourfulness(name):
            views.showOverlay(case, name)
            chroma = np.ptp(np.asarray(view.picture())[::-1], axis=-1)
            inside, outside = (view.pixel_of(ras_of(index))[::-1] for index in ((7, 17, 19), (7, 15, 7)))
            return chroma[tuple(inside)] > 20, chroma[tuple(outside)] > 20, chroma[:, -60:].max() > 100

        assert colourfulness("kep") == (True, False, True)
        assert colourfulness("curve_type") == (True, False, True)
        assert colourfulness(None) == (False, False, False)


def test_a_saved_scene_restores_the_case_exactly_beside_other_nodes(logic, tmp_path):
    case = clicked_case(logic)
    document, findings = case.results, case.findings
    (features,) = features_by_lesion(document).values()
    mrml.save_scene(tmp_path / "scene.mrb")
    mrml.close_scene()
    # These take the saved nodes' IDs, which must then be renumbered.
    mrml.add_segmentation(frames.shownVolume(mrml.add_sequence(dynamic_frames(5), np.eye(4))))
    mrml.load_scene(tmp_path / "scene.mrb")

    case = state.parameters().case
    assert (case.results, case.findings, results.staleReason(case)) == (document, findings, "")
    assert table_features(case) == features
    assert lesions.chosenLesions(case)[0].mark.kind == "seed"
    background = [0.0] * 4
    mapNode(case, "curve_type").GetDisplayNode().GetColorNode().GetColor(0, background)
    assert background[3] == 0
    (again,) = features_by_lesion(logic.analyze(case).wait()).values()
    assert again == pytest.approx(features, rel=1e-9)


def test_a_scene_stored_in_format_1_opens(logic):
    """`PYTHONPATH=BreastCAD python -m Testing.scene.test_results` stores the current format's scene."""
    mrml.load_scene(STORED_SCENE)
    case = state.parameters().case
    assert results.staleReason(case) == ""
    assert case.findings == {"=Mass é": {"root_sign": True}}
    assert table_features(case)["shape.volume_mm3"] == pytest.approx(ball().sum() * VOXEL_MM3, rel=1e-12)

    case.node.SetAttribute("BreastCAD.CaseFormat", "2")
    assert state.cases() == []
    with pytest.raises(InputError, match="format 2"):
        state.checkFormat()


if __name__ == "__main__":
    from BreastCADLib.scene.logic import Logic

    mrml.start()
    mrml.close_scene()
    clicked_case(Logic())
    mrml.save_scene(STORED_SCENE.with_name(f"scene_format_{state.FORMAT_VERSION}.mrb"))
