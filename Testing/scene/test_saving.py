"""However a scene is saved, each node comes back with its own content, or the loss is reported."""

from pathlib import Path

import numpy as np
import slicer

from BreastCADLib import mapNode
from BreastCADLib.scene import frames, lesions, results, saving, state
from BreastCADLib.scene.nodes import plainName, referenced
from BreastCADLib.scene.volumes import pixelsOf
from Testing.host import mrml


def analysed_phantom(logic, modality, seed):
    case = logic.openPhantom(modality, seed=seed).wait()
    case.survey = False
    logic.analyze(case).wait()
    return case


def maps_of(case):
    return [node for node in case.resultNodes if node.GetAttribute(frames.RESULT_ATTRIBUTE)]


def content(case):
    """Sorted, since Slicer may reverse a volume's slices on loading."""
    voxels = {plainName(node): np.sort(pixelsOf(node), axis=None) for node in maps_of(case)}
    chart = results.charts(case, "Lesion 1")[0].GetNodeReference("values")
    return (
        voxels,
        [each.mark for each in lesions.allLesions(case)],
        slicer.util.arrayFromTableColumn(chart, "y0").copy(),
    )


def reload(path):
    mrml.close_scene()
    mrml.load_scene(path)
    return state.cases()


def as_release_0_1(cases):
    """It gave nodes no tags, and maps no checksums."""
    for node in (node for case in cases for node in (*case.inputNodes(), *case.resultNodes)):
        node.SetName(plainName(node))
        node.RemoveAttribute("BreastCAD.Checksum")


def test_every_node_keeps_its_content_through_bundles_and_loose_files(logic, tmp_path):
    cases = [analysed_phantom(logic, *each) for each in (("dwi", 0), ("mammography", 0), ("mammography", 1))]
    for case in cases[1:]:
        case.markups(0)[0].SetName("Mass*" if case == cases[1] else "mass")
    saving.keepNamesApart()
    expected = list(map(content, cases))
    mrml.save_scene(tmp_path / "bundle.mrb")
    reload(tmp_path / "bundle.mrb")
    first = mrml.save_as_files(tmp_path)

    mrml.close_scene()
    analysed_phantom(logic, "mammography", 2)
    mrml.save_as_files(tmp_path)  # Another scene, with the same case name, into the same folder.

    cases = reload(first)
    assert [results.staleReason(case) for case in cases] == [""] * 3
    np.testing.assert_equal(list(map(content, cases)), expected)
    lesions.drawEllipses(cases[1])
    assert referenced(cases[1].markups(0)[0], "ellipse")[0].GetPolyData().GetNumberOfPoints()

    victim, other = (maps_of(case)[0].GetStorageNode().GetFileName() for case in cases[1:])
    Path(victim).write_bytes(Path(other).read_bytes())
    assert ["maps" in results.staleReason(case) for case in reload(first)] == [False, True, False]


def test_a_scene_that_release_0_1_mixed_is_reported_and_mended(logic, tmp_path):
    cases = [analysed_phantom(logic, "mammography", seed) for seed in (0, 1)]
    outline = lesions.allLesions(cases[0])[0].outline
    as_release_0_1(cases)
    mixed, _ = reload(mrml.save_as_files(tmp_path))
    assert "marks and maps, or mixed them up" in results.staleReason(mixed)
    assert (maps_of(mixed), mixed.markups(0)) == ([], [])
    assert lesions.chosenLesions(mixed)[0].mask.count == outline.count
    logic.analyze(mixed).wait()
    assert (results.staleReason(mixed), bool(maps_of(mixed))) == ("", True)


def test_a_mixture_is_still_found_after_release_0_1_bundled_it(logic, tmp_path):
    case = analysed_phantom(logic, "dwi", 0)
    as_release_0_1([case])
    d, d_star = (mapNode(case, name) for name in ("ivim_d", "ivim_d_star"))
    mrml.save_scene(tmp_path / "whole.mrb")
    d.GetImageData().DeepCopy(d_star.GetImageData())
    mrml.save_scene(tmp_path / "mixed.mrb")
    assert results.staleReason(*reload(tmp_path / "whole.mrb")) == ""
    (case,) = reload(tmp_path / "mixed.mrb")
    assert "maps" in results.staleReason(case)
    assert (mapNode(case, "ivim_d"), bool(mapNode(case, "adc"))) == (None, True)
