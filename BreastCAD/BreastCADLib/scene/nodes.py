"""Adding, finding, removing and filing nodes."""

import secrets
import string
from collections.abc import Iterable
from typing import Any

import slicer

from BreastCADLogic.core.errors import InputError

Node = Any
"""A `vtkMRMLNode`. Slicer's wrappers carry no types."""
_TAG_ATTRIBUTE = "BreastCAD.Tag"


def addNode(className: str, name: str, *, hidden: bool = False) -> Node:
    node = getattr(slicer, className)()
    node.SetName(name)
    node.SetHideFromEditors(hidden)
    if isSavedToFile(node):
        rename(node, name)
    return slicer.mrmlScene.AddNode(node)


def singleton(className: str, tag: str) -> Node:
    """It is added if the scene lacks it."""
    node = slicer.mrmlScene.GetSingletonNode(tag, className)
    if node is None:
        node = getattr(slicer, className)()
        node.SetSingletonTag(tag)
        node.SetName(tag)
        node.SetAttribute("ModuleName", tag)
        node = slicer.mrmlScene.AddNode(node)
    return node


def isSavedToFile(node: Node) -> bool:
    return bool(node.IsA("vtkMRMLStorableNode") and not node.GetHideFromEditors())


def rename(node: Node, name: str) -> None:
    """Name a node, with a random tag after it.

    Slicer's Save names each file after its node, so namesakes in this scene, or in any other that is saved
    to the same folder, would overwrite each other.
    """
    tag = " #" + "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(4))
    node.SetAttribute(_TAG_ATTRIBUTE, tag)
    node.SetName(name + tag)


def plainName(node: Node) -> str:
    """The name without its tag."""
    return node.GetName().replace(node.GetAttribute(_TAG_ATTRIBUTE) or "", "")


def isInScene(node: Node) -> bool:
    return bool(slicer.mrmlScene.IsNodePresent(node))


def removeNodes(nodes: Iterable[Node | None]) -> None:
    """Remove nodes with their display and storage nodes."""
    for node in list(filter(None, nodes)):
        for each in filter(isInScene, (node, *referenced(node, "display"), *referenced(node, "storage"))):
            slicer.mrmlScene.RemoveNode(each)


def referenced(node: Node, role: str, className: str = "vtkMRMLNode") -> list[Node]:
    targets = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [target for target in targets if target is not None and target.IsA(className)]


def setReferenced(node: Node, role: str, targets: Iterable[Node]) -> None:
    with slicer.util.NodeModify(node):
        node.RemoveNodeReferenceIDs(role)
        for target in targets:
            node.AddNodeReferenceID(role, target.GetID())


def setFolder(owner: Node, role: str, nodes: list[Node], name: str, beside: Node | None = None) -> None:
    """Make `nodes` the owner's in a role, in one folder of the Data module. Its others are removed.

    A new folder goes under the study of `beside`.
    """
    tree, earlier = dataTree(), referenced(owner, role)
    listed = [node for node in nodes if node not in earlier and not node.GetHideFromEditors()]
    if not (folder := folderOf(earlier)) and listed:
        folder = tree.CreateFolderItem(_studyOf(beside) or tree.GetSceneItemID(), name)
        tree.SetItemAttribute(folder, "BreastCAD", "results")
    for node in listed:
        # Slicer gives a new node its item at once, except during a batch of changes.
        tree.SetItemParent(tree.GetItemByDataNode(node) or tree.CreateItem(folder, node), folder)
    setReferenced(owner, role, nodes)
    removeNodes(node for node in earlier if node not in nodes)
    if folder and nodes:
        tree.SetItemName(folder, name)
    elif folder:
        tree.RemoveItem(folder, False, False)


def folderOf(nodes: Iterable[Node]) -> int:
    """The results folder that holds any of `nodes`, or 0. Its number does not survive saving."""
    tree = dataTree()
    parents = (tree.GetItemParent(item) for item in map(tree.GetItemByDataNode, nodes) if item)
    return next((parent for parent in parents if tree.GetItemAttribute(parent, "BreastCAD")), 0)


def fileBeside(node: Node, volume: Node) -> None:
    """List a node under the patient and study of a volume, as Slicer does with what is drawn on one."""
    if (item := dataTree().GetItemByDataNode(node)) and (study := _studyOf(volume)):
        dataTree().SetItemParent(item, study)


def patientOf(node: Node | None) -> int:
    """The patient under whom the Data module lists a node, or 0. The DICOM module files each series so."""
    item = dataTree().GetItemByDataNode(node) if node else 0
    return item and dataTree().GetItemAncestorAtLevel(item, "Patient")


def isSamePatient(node: Node, other: Node) -> bool:
    """Whether that is known."""
    return node is other or patientOf(node) == patientOf(other) != 0


def checkOnePatient(*nodes: Node | None) -> None:
    """Refuse nodes that are known to be different patients'."""
    if len(set(map(patientOf, nodes)) - {0}) > 1:
        raise InputError(
            "The Data module lists these under different patients. Choose images and a segmentation of one "
            "patient, or move them under one there."
        )


def dataTree() -> Node:
    """The scene's own getter returns that of a closed scene for as long as anything refers to it."""
    return slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)


def _studyOf(node: Node | None) -> int:
    return patientOf(node) and dataTree().GetItemParent(dataTree().GetItemByDataNode(node))
