"""The module's entry for 3D Slicer. Its code is in BreastCADLib, and the library in BreastCADLogic."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Installed, the library lies beside this file; in a checkout, one folder up, where Slicer does not look.
ROOT = next(folder for folder in Path(__file__).parents if (folder / "BreastCADLogic").is_dir())
if str(ROOT) not in sys.path:
    sys.path.append(str(ROOT))

# This file also runs in older Slicers, whose Python and packages the rest of the code cannot use.
LEAST_VERSION = (5, 12)
VERSION = (slicer.app.majorVersion, slicer.app.minorVersion)
REFUSAL = (
    "BreastCAD needs 3D Slicer {}.{} or later, and this is {}.{}. Install the current release from "
    "download.slicer.org.".format(*LEAST_VERSION, *VERSION)
    if VERSION < LEAST_VERSION
    else ""
)

NEEDS = ["Colors", "Markups", "Plots", "SampleData", "Segmentations", "SegmentEditor", "Sequences", "Tables"]
HELP = """
<p>Measures and scores breast lesions on DCE-MRI, diffusion MRI, ultrasound and mammography.
It is for research, and is not a medical device.</p>
<ol>
<li>Choose the modality. Pick an exam in the scene, open one, or press <b>Phantom</b> to simulate one.</li>
<li>Check the frame times, b-values or pixel size that were found. You can type over them.</li>
<li>On DCE-MRI, accept or dismiss the candidates. Mark any other lesion with a click, a box, an ellipse
or Segment Editor, and press <b>Analyze</b>.</li>
</ol>
<p>The <b>Cohort</b> tab collects lesions with their pathology, and trains and validates a model on them.
Hold the mouse over any control to see what it does, or what it still needs.</p>
"""


class BreastCAD(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BreastCAD"
        parent.categories = ["Quantification"]
        parent.dependencies = NEEDS
        parent.contributors = ["The BreastCAD contributors"]
        parent.helpText = HELP
        parent.acknowledgementText = (
            "Each shipped model credits the public data that it was trained on beside its score."
        )
        parent.icon = qt.QIcon(str(ROOT / "Resources" / "Icons" / "BreastCAD.png"))
        if not REFUSAL:
            slicer.app.connect("startupCompleted()", self.onStartupCompleted)

    def onStartupCompleted(self) -> None:
        import SampleData

        from BreastCADLib.scene.layouts import registerLayouts
        from BreastCADLogic.modalities import modality_names

        registerLayouts()
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, self.onSceneLoaded)
        for modality in modality_names():  # Named by their folders, since importing them would delay Slicer.
            name = f"{modality.upper() if len(modality) <= 3 else modality.capitalize()} phantom"
            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category="BreastCAD",
                sampleName=name,
                # Sample Data insists on these three even when it downloads nothing.
                uris=f"breastcad:{modality}",
                fileNames=modality,
                nodeNames=name,
                customDownloader=partial(self.openPhantom, modality),
                thumbnailFileName=str(ROOT / "Resources" / "Icons" / f"{modality}.png"),
            )

    def openPhantom(self, modality: str, source: object) -> None:
        slicer.util.selectModule("BreastCAD")
        slicer.util.getModuleWidget("BreastCAD").panel.exam.openPhantom(modality)

    def onSceneLoaded(self, *event: object) -> None:
        """The panel's logic checks saved cases, and must do so even if the module is never opened."""
        states = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        if any(node.GetAttribute("BreastCAD.CaseFormat") for node in states):
            slicer.util.getModuleWidget("BreastCAD")


class BreastCADWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        if REFUSAL:
            label = qt.QLabel(REFUSAL)
            label.wordWrap = True
            self.layout.addWidget(label)
            self.layout.addStretch()
            return
        from BreastCADLib.panel.panel import Panel
        from BreastCADLib.scene.logic import Logic

        self.logic = Logic()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        if not REFUSAL:
            from BreastCADLib.scene.state import parameters

            self.logic.worker.start(parameters().modalityName)
            self.panel.refresh()

    def cleanup(self) -> None:
        if not REFUSAL:
            self.panel.close()
            self.logic.close()


class BreastCADTest(ScriptedLoadableModuleTest):
    """Walks a phantom of each modality through the panel. It closes the scene."""

    def runTest(self) -> None:
        self.test_everyModality()

    def test_everyModality(self) -> None:
        if REFUSAL:
            self.fail(REFUSAL)
        from BreastCADLib.panel.self_test import walkModality
        from BreastCADLogic.modalities import modality_names

        slicer.mrmlScene.Clear()
        for modality in modality_names():
            self.delayDisplay(f"BreastCAD: {modality}")
            walkModality(self, slicer.util.getModuleWidget("BreastCAD").panel, modality)
        self.delayDisplay("BreastCAD: passed")
