"""Phantoms in Slicer's Sample Data module. They are simulated on the spot, so nothing is downloaded."""

from functools import partial

import SampleData
import slicer

from BreastCADLogic.modalities import modality_names

from .. import RESOURCES


def registerSampleData() -> None:
    """Runs at start-up, so it names modalities by their folders rather than importing them."""
    for modality in modality_names():
        name = f"{modality.upper() if len(modality) <= 3 else modality.capitalize()} phantom"
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="BreastCAD",
            sampleName=name,
            # Sample Data insists on these three even when it downloads nothing.
            uris=f"breastcad:{modality}",
            fileNames=modality,
            nodeNames=name,
            customDownloader=partial(_openPhantom, modality),
            thumbnailFileName=str(RESOURCES / "Icons" / f"{modality}.png"),
        )


def _openPhantom(modality: str, source: object) -> None:
    slicer.util.selectModule("BreastCAD")
    slicer.util.getModuleWidget("BreastCAD").panel.exam.openPhantom(modality)
