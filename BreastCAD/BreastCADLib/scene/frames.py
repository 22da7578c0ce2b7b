"""An exam in the scene: a sequence, a multivolume, or a list of volumes."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.imaging.alignment import fill_same_space
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.worker.matching import fingerprint, sample_indices

from .nodes import Node, addNode, removeNodes
from .volumes import fillVolume, fitWindow, localGrid, moved, pixelsOf, toWorld

RESULT_ATTRIBUTE = "BreastCAD.Result"
MODALITY_ATTRIBUTE = "BreastCAD.Modality"
"""On the exams that BreastCAD's own reader made."""
SYNTHETIC_ATTRIBUTE = "BreastCAD.Synthetic"
_FILE_LIST = "MultiVolume.FrameFileList"
_VOLUME, _SEQUENCE = "vtkMRMLScalarVolumeNode", "vtkMRMLSequenceNode"
_fingerprintsAt: dict[int, list[np.ndarray]] = {}
"""By the time of an image's last change. VTK's clock never repeats, so that alone tells images apart."""


def examChoices(modality: Any) -> list[Node]:
    """The nodes that could be an exam of this modality, or one frame or view of it."""
    volumes = [
        volume
        for volume in slicer.util.getNodesByClass(_VOLUME)
        if volume.GetImageData() is not None
        and not (volume.GetHideFromEditors() or volume.IsA("vtkMRMLLabelMapVolumeNode"))
        and not volume.GetAttribute(RESULT_ATTRIBUTE)
    ]
    if modality.frame_axis:
        sequences = slicer.util.getNodesByClass(_SEQUENCE)
        choices = [each for each in sequences if each.GetDataNodeClassName() == _VOLUME]
        choices += [volume for volume in volumes if sequenceOf(volume) is None]
    else:
        choices = [volume for volume in volumes if volume.GetImageData().GetDimensions()[2] == 1]
    return [node for node in choices if node.GetAttribute(MODALITY_ATTRIBUTE) in (None, modality.name)]


def sequenceOf(volume: Node) -> Node | None:
    """The sequence whose current frame `volume` shows."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
    return browser and browser.GetSequenceNode(volume)


def browserOf(node: Node) -> Node | None:
    """What steps through the frames of `node`, if that is a sequence and has one."""
    logic = slicer.modules.sequences.logic()
    return logic.GetFirstBrowserNodeForSequenceNode(node) if node.IsA(_SEQUENCE) else None


def proxyOf(node: Node) -> Node | None:
    browser = browserOf(node)
    return browser and browser.GetProxyNode(node)


def shownVolume(node: Node) -> Node:
    """The volume that stands for `node` in the views and carries its transform: a sequence's proxy."""
    if not node.IsA(_SEQUENCE):
        return node
    if proxyOf(node) is None:
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browserOf(node) or _addBrowser(node))
    if (proxy := proxyOf(node)) is None:
        raise InputError("The sequence has no frame to show. Turn its playback on in the Sequences module.")
    return proxy


def showFrame(node: Node, index: int) -> None:
    if browser := browserOf(node):
        browser.SetSelectedItemNumber(index)
    elif node.IsA("vtkMRMLMultiVolumeNode") and node.GetDisplayNode():
        node.GetDisplayNode().SetFrameComponent(index)


def worldGrid(node: Node) -> Grid:
    volume = shownVolume(node)
    return moved(localGrid(volume), toWorld(volume))


def seriesFrames(nodes: Sequence[Node]) -> list[np.ndarray]:
    """Every frame, as stored. Each component of a multivolume is a frame."""
    return [voxels for volume in _volumes(nodes) for voxels in _components(volume)]


def checkOneGrid(nodes: Sequence[Node]) -> None:
    first, *others = (
        moved(localGrid(volume), toWorld(shownVolume(node))) for node in nodes for volume in _volumes([node])
    )
    for number, grid in enumerate(others, 2):
        if not grid.matches(first):
            remedy = "Open its files" if fill_same_space(first, grid) else "Resample it, or leave it out"
            raise InputError(
                f"Frame {number} ({grid.describe_extent()}) is not on the grid of the first "
                f"({first.describe_extent()}). {remedy}."
            )


def fingerprints(nodes: Sequence[Node]) -> Iterator[np.ndarray]:
    for volume in _volumes(nodes):
        frames, changedAt = _components(volume), volume.GetImageData().GetMTime()
        if changedAt not in _fingerprintsAt:
            indices = sample_indices(localGrid(volume))
            _fingerprintsAt[changedAt] = [fingerprint(voxels, indices) for voxels in frames]
        yield from _fingerprintsAt[changedAt]


def examDigest(nodes: Sequence[Node]) -> str:
    """Changes with any voxel or transform, but not when the scene is saved and loaded."""
    digest = hashlib.sha256(b"".join(each.tobytes() for each in fingerprints(nodes)))
    # Coarse enough to survive saving. The step is irrational, so no round number is a tie.
    corners = (np.rint(worldGrid(node).corners_lps().ravel() * 1000 / np.pi) for node in nodes)
    digest.update(str([each.astype(int).tolist() for each in corners]).encode())
    return digest.hexdigest()[:16]


def frameAttributes(node: Node) -> dict[str, str]:
    """What Slicer's DICOM importer noted about the frames, less the file list, which may name a patient."""
    names = [name for name in node.GetAttributeNames() or () if name.startswith("MultiVolume.")]
    return {name: node.GetAttribute(name) for name in names if name != _FILE_LIST}


def filesBehind(nodes: Sequence[Node], *, onlyDicom: bool = False) -> list[Path]:
    """The files that Slicer loaded the nodes from; none unless all are still there."""
    paths = [Path(name) for node in nodes for name in _fileNames(node, onlyDicom) or [""]]
    if not (paths and all(path.is_file() for path in paths)):
        return []
    return list(dict.fromkeys(paths + _echoPlanarBeside(paths[0])))


def addSequence(frames: Sequence[np.ndarray], grid: Grid, name: str) -> Node:
    sequence = addNode(_SEQUENCE, name)
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for index, pixels in enumerate(frames):
        # The sequence copies what it is given, so the frame is filled afterwards.
        fillVolume(sequence.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), str(index)), pixels, grid)
    # Slicer's own proxy would first build a histogram of a whole frame.
    proxy = addNode(_VOLUME, name)
    proxy.CreateDefaultDisplayNodes()
    proxy.GetDisplayNode().SetAutoWindowLevel(False)
    _addBrowser(sequence, proxy)
    fitWindow(shownVolume(sequence))
    return sequence


def removeExam(nodes: Sequence[Node]) -> None:
    for node in nodes:
        removeNodes([browserOf(node), proxyOf(node), node])


def _addBrowser(sequence: Node, proxy: Node | None = None) -> Node:
    browser = addNode("vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser")
    with slicer.util.NodeModify(browser):
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        if proxy:
            browser.AddProxyNode(proxy, sequence, False)
        # The proxy then shares each frame's memory rather than copying it.
        browser.SetSaveChanges(sequence, True)
    return browser


def _volumes(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.IsA(_SEQUENCE):
            yield from map(node.GetNthDataNode, range(node.GetNumberOfDataNodes()))
        else:
            yield node


def _components(volume: Node) -> list[np.ndarray]:
    pixels = pixelsOf(volume)
    return list(np.moveaxis(pixels, -1, 0)) if pixels.ndim == 4 else [pixels]


def _echoPlanarBeside(path: Path) -> list[Path]:
    """The diffusion series that Slicer's DICOM database holds in the study of a file of another kind."""
    database = getattr(slicer, "dicomDatabase", None)
    if not (database and database.isOpen and (own := database.seriesForFile(str(path)))):
        return []
    found: list[Path] = []
    for series in database.seriesForStudy(database.studyForSeries(own)):
        if (files := database.filesForSeries(series)) and "EP" in database.fileValue(files[0], "0018,0020"):
            if series == own:
                return []
            found += map(Path, files)
    return [path for path in found if path.is_file()]


def _fileNames(node: Node, onlyDicom: bool) -> list[str]:
    if fileList := node.GetAttribute(_FILE_LIST):
        return fileList.split(",")
    if instances := node.GetAttribute("DICOM.instanceUIDs"):
        database = getattr(slicer, "dicomDatabase", None)
        return [database.fileForInstance(uid) for uid in instances.split()] if database else []
    storage = None if onlyDicom else node.GetStorageNode()
    return [storage.GetFullNameFromFileName()] if storage and storage.GetFileName() else []
