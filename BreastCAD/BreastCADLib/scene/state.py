"""All that the panel shows, in nodes, so that a saved scene restores it."""

import json
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import slicer

from BreastCADLogic.case.contract import Modality
from BreastCADLogic.case.result_files import lesion_from_json
from BreastCADLogic.case.results import LesionResult
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.options import Option, Role, options_of
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.modalities import load_modality, modality_names
from BreastCADLogic.worker.handover import grid_from_json

from . import frames
from .nodes import Node, addNode, referenced, setReferenced, singleton

FORMAT_VERSION = 1
KEY_ATTRIBUTE = "BreastCAD.Key"
"""Tells nodes apart even when loading a scene renumbers them."""
_STATE_CLASS = "vtkMRMLScriptedModuleNode"
_FORMAT_ATTRIBUTE = "BreastCAD.CaseFormat"
Value = TypeVar("Value")


class Stored(Generic[Value]):
    """An attribute that lives as JSON in its owner's `node`, so a saved scene keeps it to the last digit.

    Reading gives a copy: assign to change it.
    """

    def __init__(self, default: Value) -> None:
        self._default = json.dumps(default)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Any, ownerType: type) -> Value:
        return json.loads(owner.node.GetParameter(self._name) or self._default)

    def __set__(self, owner: Any, value: Value) -> None:
        owner.node.SetParameter(self._name, json.dumps(value, default=os.fspath))


@dataclass(unsafe_hash=True)
class Case:
    """One exam with its marks, settings and results. A scene holds any number.

    Slicer rounds saved tables to six digits, so it keeps them as JSON in a hidden node, which is marked
    `BreastCAD.CaseFormat` 1.
    """

    node: Node

    modalityName = Stored("")
    settings = Stored[dict[str, Any]]({})
    """What the user has set, by field name of the modality's settings."""
    findings = Stored[dict[str, dict[str, Any]]]({})
    """Settings of role "lesion", by lesion name."""
    leftOut = Stored[list[str]]([])
    """Names of segments and marks that are no lesions."""
    lesionKeys = Stored[dict[str, list[str]]]({})
    """By lesion name, the markups and segments that bore it when last seen."""
    model = Stored[str | None](None)
    covariates = Stored[dict[str, str | float]]({})
    """What the model needs to know of the patient, such as the age."""
    prevalence = Stored[float | None](None)
    """The share of malignant lesions that scores assume; None for the model's own."""
    survey = Stored(True)
    """Whether to make whole-exam maps."""
    description = Stored[dict[str, Any]]({})
    """What the reader last found; see the worker's `inspect`."""
    origin = Stored[dict[str, Any]]({})
    """What it found in the exam's own files, kept for when they are out of reach."""
    problem = Stored("")
    """Why the exam cannot be used as it is."""
    results = Stored[dict[str, Any]]({})
    """The content of results.json."""
    damage = Stored("")
    """What a saved scene lost of it. The next analysis mends that."""
    analyzed = Stored[dict[str, Any]]({})
    """The signature of the inputs that the results came from."""

    @property
    def modality(self) -> Modality[Any, Any]:
        return load_modality(self.modalityName)

    @property
    def isSeries(self) -> bool:
        """Whether the exam is frames on one grid, rather than a picture for each view."""
        return self.modality.frame_axis is not None

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.modality.settings)

    def optionsFor(self, *roles: Role) -> list[Option]:
        return [option for option in self.options.values() if option.role in roles]

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def examNodes(self) -> list[Node]:
        return referenced(self.node, "exam")

    @property
    def viewNodes(self) -> list[Node]:
        """For each view, the exam's node on which lesions show best."""
        nodes = self.examNodes
        if self.isSeries and len(nodes) > 1:
            return [nodes[min(self.backdropFrame, len(nodes) - 1)]]
        return nodes

    @property
    def views(self) -> list[Node]:
        """For each view, the volume that is shown and drawn on."""
        return [frames.shownVolume(node) for node in self.viewNodes]

    @property
    def backdropFrame(self) -> int:
        """In the order in which the scene stores the frames."""
        description = self.description
        order, backdrop = description.get("order"), description.get("backdrop", 0)
        return order[backdrop] if order else backdrop

    @property
    def resultNodes(self) -> list[Node]:
        return referenced(self.node, "result")

    @property
    def measured(self) -> dict[str, LesionResult]:
        """The lesions of the results, by name."""
        return {stored["name"]: lesion_from_json(stored) for stored in self.results.get("lesions", ())}

    @property
    def maps(self) -> list[dict[str, Any]]:
        """As the results describe them."""
        return self.results.get("maps", [])

    @property
    def companions(self) -> dict[str, Node]:
        """Volumes that stand in for the file of a setting, such as an elastogram, by the setting's name."""
        nodes = {name: self.node.GetNodeReference(f"file.{name}") for name in self.options}
        return {name: node for name, node in nodes.items() if node is not None}

    @property
    def images(self) -> list[Node]:
        return [*self.examNodes, *self.companions.values()]

    def grid(self, view: int) -> Grid:
        return frames.worldGrid(self.viewNodes[view])

    def fromExam(self, view: int) -> np.ndarray:
        """From the worker's LPS coordinates to the scene's, which differ for a picture by its pixel size."""
        if self.isSeries:
            return np.eye(4)
        examGrid = grid_from_json(self.description["grids"][view])
        return self.grid(view).index_to_lps @ np.linalg.inv(examGrid.index_to_lps)

    def setExamNodes(self, nodes: Sequence[Node]) -> None:
        setReferenced(self.node, "exam", map(_withKey, nodes))

    def segmentation(self, view: int) -> Node | None:
        return self.node.GetNodeReference(self._role("segmentation", view))

    def markups(self, view: int) -> list[Node]:
        return referenced(self.node, self._role("markup", view))

    @property
    def landmarks(self) -> Node | None:
        return self.node.GetNodeReference(self._role("landmarks", 0))

    def setDrawn(self, kind: Literal["segmentation", "markup", "landmarks"], view: int, *nodes: Node) -> None:
        setReferenced(self.node, self._role(kind, view), map(_withKey, filter(None, nodes)))

    def drawings(self, view: int | None = None) -> list[Node]:
        """The markups and segmentations of one view, or of every view that the case has ever had."""
        roles = map(self.node.GetNthNodeReferenceRole, range(self.node.GetNumberOfNodeReferenceRoles()))
        prefix = "drawn." if view is None else self._role("", view)
        return [node for role in roles if role.startswith(prefix) for node in referenced(self.node, role)]

    def inputNodes(self) -> list[Node]:
        return [self.node, *self.images, *self.drawings()]

    def _role(self, kind: str, view: int) -> str:
        """By the picture and not by its number, so that no mark passes to another when a view is deleted."""
        pictures = [] if self.isSeries else self.examNodes[view : view + 1]
        return f"drawn.{pictures[0].GetAttribute(KEY_ATTRIBUTE) if pictures else 'series'}.{kind}"


@dataclass(unsafe_hash=True)
class Parameters:
    """The module's parameter node: which case is shown, what new cases start from, and the cohort."""

    node: Node

    modalityName = Stored(modality_names()[0])
    usual = Stored[dict[str, dict[str, Any]]]({})
    """By modality, the model and the method settings last chosen."""
    sheet = Stored("")
    trainingSettings = Stored[dict[str, Any]]({})
    cohort = Stored[dict[str, Any]]({})
    """The last run of the cohort."""
    training = Stored[dict[str, Any]]({})
    """The last training."""

    @property
    def modality(self) -> Modality[Any, Any]:
        return load_modality(self.modalityName)

    @property
    def case(self) -> Case | None:
        node = self.node.GetNodeReference("case")
        return Case(node) if _isReadable(node) else None

    def setCase(self, case: Case | None) -> None:
        with slicer.util.NodeModify(self.node):
            self.node.SetNodeReferenceID("case", case and case.node.GetID())
            if case:
                self.modalityName = case.modalityName


def parameters() -> Parameters:
    return Parameters(singleton(_STATE_CLASS, "BreastCAD"))


def cases() -> list[Case]:
    """The scene's cases."""
    return [Case(node) for node in slicer.util.getNodesByClass(_STATE_CLASS) if _isReadable(node)]


def caseOf(modalityName: str, examNode: Node) -> Case | None:
    """The case whose exam starts with this node."""
    own = (case for case in cases() if (case.modalityName, case.examNodes[:1]) == (modalityName, [examNode]))
    return next(own, None)


def checkFormat() -> None:
    """Refuse to pass over, in silence, cases that a later release has saved."""
    for node in slicer.util.getNodesByClass(_STATE_CLASS):
        if node.GetAttribute(_FORMAT_ATTRIBUTE) and not _isReadable(node):
            raise InputError(
                f"{node.GetName()} was saved in format {node.GetAttribute(_FORMAT_ATTRIBUTE)}; this version "
                f"reads {FORMAT_VERSION}. Update BreastCAD to see it."
            )


def addCase(modalityName: str) -> Case:
    """A new case. Only the model and the method carry over: anything else may belong to another patient."""
    title = load_modality(modalityName).title
    taken = {case.name for case in cases()}
    name = next(name for n in range(1, len(taken) + 2) if (name := f"{title} case {n}") not in taken)
    case = Case(addNode(_STATE_CLASS, name, hidden=True))
    usual = parameters().usual.get(modalityName, {})
    case.modalityName, case.model, case.settings = modalityName, usual.get("model"), usual.get("settings", {})
    case.node.SetAttribute(_FORMAT_ATTRIBUTE, str(FORMAT_VERSION))
    return case


def _withKey(node: Node) -> Node:
    node.SetAttribute(KEY_ATTRIBUTE, node.GetAttribute(KEY_ATTRIBUTE) or secrets.token_hex(4))
    return node


def _isReadable(node: Node | None) -> bool:
    return node is not None and node.GetAttribute(_FORMAT_ATTRIBUTE) == str(FORMAT_VERSION)
