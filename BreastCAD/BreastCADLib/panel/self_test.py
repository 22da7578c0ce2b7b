"""The self-test's walk through one modality, from the panel's buttons to the scene's nodes."""

# ruff: noqa: PT009 (Slicer runs it with unittest)
import time
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer

from BreastCADLogic.case.analysis import analyze
from BreastCADLogic.modalities import load_modality

from ..scene import lesions, maps, results, segments, state, views
from .exam_section import phantomSeed
from .panel import Panel

TIMEOUT_S = 300


def settle(panel: Panel) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not panel.isSettled:
        if time.monotonic() > deadline:
            raise TimeoutError("The panel's job did not end.")
        slicer.app.processEvents()
        time.sleep(0.005)


def walkModality(test: unittest.TestCase, panel: Panel, modality: str) -> None:
    ui, seed = panel.ui, phantomSeed(modality)
    panel.logic.show(None)
    state.parameters().modalityName = modality
    settle(panel)
    test.assertFalse(ui.analyzeButton.enabled)
    for button in (ui.phantomButton, ui.analyzeButton):
        test.assertTrue(button.enabled, button.toolTip)
        button.click()
        settle(panel)
        test.assertFalse(panel.runner.isProblem, panel.runner.message)

    case = state.parameters().case
    assert case
    with TemporaryDirectory() as folder:
        request = load_modality(modality).write_phantom(Path(folder), seed, seed % 2 == 0)
        (expected,) = analyze(request, survey=False).lesions
    test.assertEqual([lesion.features for lesion in case.measured.values()], [expected.features])
    test.assertIn("synthetic", ui.scoreLabel.text)
    features = results.table(case, "features")
    test.assertEqual(features and features.GetNumberOfRows(), len(expected.features))
    for entry in case.maps:
        volume = maps.mapNode(case, entry["name"], entry["view"])
        test.assertTrue(volume and volume.GetDisplayNode().GetColorNode(), f"{entry['name']} has no colours")
        views.showOverlay(case, entry["name"])
        slicer.app.processEvents()

    test.assertEqual(ui.staleLabel.text, "")
    lesion = lesions.chosenLesions(case)[0]
    segments.segmentOf(case.segmentation(lesion.view), lesion.segmentId).SetName("Renamed")
    settle(panel)
    test.assertIn("Out of date", ui.staleLabel.text)
