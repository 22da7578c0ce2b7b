"""What a scene needs to come back whole from any kind of save, and the check that it has."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import slicer

from BreastCADLogic.core.errors import InputError

from . import frames, layouts, lesions, maps, markups, results, validation
from .nodes import Node, isSavedToFile, plainName, referenced, removeNodes, rename
from .state import KEY_ATTRIBUTE, Case, cases
from .volumes import pixelsOf

_KINDS_OF_FILE = ("Volume", "Sequence", "Segmentation", "Markups", "Table")
_LOST = "The saved scene did not keep its {}, or mixed them up with others of the same name."


def keepNamesApart() -> None:
    """Tag any node of a case that Slicer's Save would write to the same file as another node."""
    stored = filter(isSavedToFile, slicer.util.getNodesByClass("vtkMRMLStorableNode"))
    counts = Counter(map(_fileName, stored))
    for node in dict.fromkeys(node for case in cases() for node in _nodesOf(case)):
        if isSavedToFile(node) and counts[_fileName(node)] > 1:
            rename(node, plainName(node))


def restore(*event: object) -> None:
    """After loading: take from each case what is not its own, and rebuild what Slicer does not save."""
    suspects = _suspects()
    for case in cases():
        try:
            lost = _dropInputs(case, suspects) + _dropMaps(case, suspects)
        except InputError:
            lost = []  # The exam cannot be used at all, and the panel says why.
        if lost:
            case.damage = _LOST.format(" and ".join(lost))
        for node in _nodesOf(case):
            if node.GetHideFromEditors():
                # Save skips hidden nodes, yet the scene would go on naming their files.
                removeNodes(referenced(node, "storage"))
            elif isSavedToFile(node) and node in case.resultNodes and node.GetName() == plainName(node):
                rename(node, node.GetName().removesuffix(results.STALE_SUFFIX))
        results.refillTables(case)
        results.markIfStale(case)
        if layouts.shownTable() in case.resultNodes:
            layouts.showTable(results.table(case, "measurements"))
    validation.refill()
    keepNamesApart()


def _nodesOf(case: Case) -> list[Node]:
    proxies = filter(None, map(frames.proxyOf, case.examNodes))
    ellipses = (model for drawing in case.drawings() for model in referenced(drawing, "ellipse"))
    return [*case.inputNodes(), *proxies, *ellipses, *case.resultNodes, *referenced(case.node, "cursor")]


def _fileName(node: Node) -> tuple[str, str]:
    kind = next((kind for kind in _KINDS_OF_FILE if node.IsA(f"vtkMRML{kind}Node")), "")
    return kind, _cleaned(node.GetName() or "")


def _cleaned(name: str) -> str:
    """As Slicer makes a file's name of it, on a disk that ignores case."""
    return re.sub(r"[^A-Za-z0-9 \-_.()$!~#'%^{}]", "", name).strip().lower()


def _suspects() -> set[Node]:
    """Nodes that should differ, but came from one file or are namesakes with the same values."""
    holders: dict[Hashable, dict[Node, Hashable]] = defaultdict(dict)
    for case in cases():
        document = case.results
        for node in filter(isSavedToFile, _nodesOf(case)):
            mapName = node.GetAttribute(frames.RESULT_ATTRIBUTE), node.GetAttribute(maps.VIEW_ATTRIBUTE)
            if (storage := node.GetStorageNode()) and storage.GetFileName():
                identity = node.GetAttribute(KEY_ATTRIBUTE) or (json.dumps(document), mapName)
                holders[storage.GetFullNameFromFileName().lower()][node] = identity
            if document and (content := _content(node)):
                holders[content, _cleaned(plainName(node))][node] = document["case_id"], mapName
    return {node for group in holders.values() if len(set(group.values())) > 1 for node in group}


def _content(node: Node) -> Hashable:
    """What a mark or an unchecked map holds. Maps of one value may be alike by right."""
    if node.IsA("vtkMRMLMarkupsNode") and markups.isPlaced(node):
        return tuple(markups.centreOf(node))
    if node.GetAttribute(frames.RESULT_ATTRIBUTE) and maps.isIntact(node) is None:
        pixels = np.nan_to_num(pixelsOf(node))
        return np.ptp(pixels) > 0 and hash(pixels.tobytes())
    return None


def _dropInputs(case: Case, suspects: set[Node]) -> list[str]:
    """A suspect stays only if it is as it was when the case was analysed."""
    lost, analyzed = [], case.analyzed
    if analyzed and suspects & set(case.images) and frames.examDigest(case.images) != analyzed["exam"]:
        case.setExamNodes([])
        lost.append("images")
    before = analyzed.get("outlines", {})
    for lesion in lesions.allLesions(case) if suspects & set(case.drawings()) else ():
        if lesion.signature in before.get(lesion.name, ()):
            continue
        if lesion.markup in suspects:
            markups.removeMarkup(lesion.markup)
            lost.append("marks")
        if case.segmentation(lesion.view) in suspects:
            case.setDrawn("segmentation", lesion.view)
            lost.append("outlines")
    return list(dict.fromkeys(lost))


def _dropMaps(case: Case, suspects: set[Node]) -> list[str]:
    lost = []
    for entry in case.maps:
        if volume := maps.mapNode(case, entry["name"], entry["view"]):
            isIntact = maps.isIntact(volume)
            if isIntact is False or (isIntact is None and (volume in suspects or _isAstray(case, entry))):
                removeNodes([volume])
                lost = ["maps"]
    return lost


def _isAstray(case: Case, entry: dict[str, Any]) -> bool:
    """Whether a map lies off its exam's voxels, as one does that another scene's has overwritten."""
    if entry["projection"] or not case.images or frames.examDigest(case.images) != case.analyzed["exam"]:
        return False
    exam, grid = case.grid(entry["view"]), frames.worldGrid(maps.mapNode(case, entry["name"], entry["view"]))
    ends = exam.to_index(grid.to_lps(np.outer([0, 1], np.subtract(grid.shape, 1))))
    return not np.allclose(ends, np.clip(ends.round(), 0, np.subtract(exam.shape, 1)), atol=0.01)
