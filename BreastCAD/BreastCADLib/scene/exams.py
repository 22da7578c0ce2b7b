"""Gets a case's exam to the worker: as its own files while they match, else as a copy of its nodes."""

import re
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.pictures.reading import read_picture
from BreastCADLogic.files.volumes.images import write_frames
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.worker.handover import Description, Handover, grid_from_json, write_pictures
from BreastCADLogic.worker.jobs import Jobs
from BreastCADLogic.worker.process import Steps, Worker

from . import frames
from .nodes import Node, checkOnePatient
from .state import KEY_ATTRIBUTE, Case
from .volumes import addVolume, localGrid, pixelsOf, toWorld


@dataclass
class Link:
    """The files behind a case's nodes. They are never saved with the scene: a path may name a patient."""

    paths: list[Path]
    digest: str
    """Of the nodes when they were found to match, or when the files were first suspected."""
    opened: bool
    """Whether BreastCAD made the nodes from these files."""
    token: str = field(default_factory=secrets.token_hex)


class Exams:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._links: dict[Case, Link | None] = {}
        self._orders: dict[tuple[str, str], list[int] | None] = {}
        """Each `Description.order`, by the worker's reading and the digest of the nodes."""

    def link(self, case: Case, paths: Sequence[str | Path]) -> None:
        """Suspect that these files hold the case's exam; without nodes, that exam is yet to be opened."""
        nodes, files = case.examNodes, [Path(path).absolute() for path in paths]
        self._links[case] = Link(files, frames.examDigest(nodes), opened=not nodes) if files else None

    def hasFiles(self, case: Case) -> bool:
        if case not in self._links:
            # A saved scene has rewritten other files, but may still lead to the DICOM database.
            self.link(case, frames.filesBehind(case.examNodes, onlyDicom=True))
        return self._links[case] is not None

    def forgetFiles(self) -> None:
        self._links.clear()

    def prepare(self, case: Case) -> Steps[Handover]:
        """Have the worker read the exam, and note in the case what it found, or what is wrong."""
        try:
            while True:
                yield from _digest(case.examNodes)
                checkOnePatient(*map(frames.shownVolume, case.images))
                before = case.settings, frames.examDigest(case.images)
                exam = (yield from self._fromFiles(case)) or (yield from self._fromNodes(case))
                # The scene stays live while the worker reads.
                if (case.settings, frames.examDigest(case.images)) == before:
                    case.problem = ""
                    return exam
        except InputError as problem:
            case.problem, case.description = str(problem), {}
            raise

    def _fromFiles(self, case: Case) -> Steps[Handover | None]:
        link, nodes, settings = self.hasFiles(case) and self._links[case], case.examNodes, case.settings
        if not link or (nodes and not all(path.exists() for path in link.paths)):
            return None
        # Editing the nodes is no way past files that the reader refuses, such as a raw mammogram.
        if case.origin and link.digest != frames.examDigest(nodes):
            return None
        exam = Handover(self._request(case, link.paths, settings), link.token, {})
        areSettingsNew, digest = settings != case.origin.get("settings"), frames.examDigest(nodes)
        try:
            description, reading = yield from self._describe(case, exam)
        except InputError as problem:
            # A doubt that a setting must settle, such as a missing phase, holds for the nodes too.
            axis, hasFrames = case.modality.frame_axis, len(frames.seriesFrames(nodes)) > 1
            asks = any(option.quoted in str(problem) for option in case.options.values())
            if axis and hasFrames and asks and axis.setting not in settings:
                raise
            # Slicer's importer may have made sense of a series that the reader refuses, but not of a picture.
            if areSettingsNew and (link.opened or not case.isSeries):
                raise
            # Files that fail with the settings with which they were once read have changed since.
            self._links[case] = link if areSettingsNew else None
            return None
        # A setting such as the series or the cine frame may pick other images from the same files.
        if not nodes or (description["order"] is None and link.opened and areSettingsNew):
            yield from self._addNodes(case, exam, description)
            digest = yield from _digest(case.examNodes)
            description["order"] = self._orders[reading, digest] = list(range(description["frame_count"]))
        if description["synthetic"] and not settings.get("synthetic"):
            for node in case.examNodes:
                node.SetAttribute(frames.SYNTHETIC_ATTRIBUTE, "true")
        if description["order"] is None:
            self._links[case] = None
            return None
        link.digest = digest
        case.description, case.origin = dict(description), {**description, "settings": settings}
        isInPlace = all(np.allclose(toWorld(frames.shownVolume(node)), np.eye(4)) for node in case.examNodes)
        return exam if isInPlace or not case.isSeries else None

    def _fromNodes(self, case: Case) -> Steps[Handover]:
        nodes, origin, settings = case.examNodes, case.origin, case.settings
        if not nodes:
            raise InputError("The exam is no longer in the scene. Open it again.")
        origin["synthetic"] = any(node.GetAttribute(frames.SYNTHETIC_ATTRIBUTE) for node in nodes)
        # The nodes hold the frames as the reader left them, so what it found replaces what it was told.
        for name, found in origin.get("found", {}).items():
            if settings.get(name) == origin["settings"].get(name):
                settings[name] = found
            else:
                origin.pop("notes", None)
        token = f"{case.modalityName} {frames.examDigest(nodes)} {origin.get('order')}"
        yield "Handing over the exam"
        request = self._request(case, self._export(case, token, origin.get("order")), settings)
        exam = Handover(request, f"{token} {origin['synthetic']}", origin)
        try:
            case.description = dict((yield from self._describe(case, exam))[0])
        except InputError as problem:
            # The user has never seen these files.
            message = re.sub(r"\bview(\d+)\.nrrd", r"View \1", str(problem)).replace("exam.nrrd", "The exam")
            raise InputError(message) from None
        return exam

    def _describe(self, case: Case, exam: Handover) -> Steps[tuple[Description, str]]:
        nodes = case.examNodes
        description, reading = yield from self._worker.run(Jobs.inspect, exam)
        key = reading, frames.examDigest(nodes)
        if nodes and key not in self._orders:
            grid = localGrid(frames.shownVolume(nodes[0])) if case.isSeries else None
            samples = list(frames.fingerprints(nodes) if case.isSeries else map(_picture, nodes))
            self._orders[key] = yield from self._worker.run(Jobs.order, exam, samples, grid)
        description["order"] = self._orders.get(key)
        return description, reading

    def _request(self, case: Case, paths: list[Path], settings: dict[str, Any]) -> CaseRequest:
        """With a file for each of the case's companions."""
        files = {}
        for name, node in case.companions.items():
            folder = self._worker.folder / f"companion-{frames.examDigest([node])}"
            if not folder.exists():
                folder.mkdir()
                write_pictures([_picture(node)], folder, bool(node.GetAttribute(frames.SYNTHETIC_ATTRIBUTE)))
            (files[name],) = folder.iterdir()
        return CaseRequest(case.modalityName, paths, settings=settings | files)

    def _export(self, case: Case, token: str, order: list[int] | None) -> list[Path]:
        """Write the nodes' voxels, unless that was done before. One exam is kept at a time."""
        folder, nodes = self._worker.folder / "exam", case.examNodes
        stamp = folder / "stamp"
        if not (stamp.exists() and stamp.read_text() == token):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            if case.isSeries:
                _writeSeries(nodes, order, folder / "exam.nrrd")
            else:
                write_pictures([_picture(node) for node in nodes], folder, False)
            stamp.write_text(token)
        return sorted(folder.glob("*.nrrd"), key=lambda path: (len(path.name), path))

    def _addNodes(self, case: Case, exam: Handover, description: Description) -> Steps[None]:
        grids = [grid_from_json(stored) for stored in description["grids"]]
        # Slicer would reverse the slices of a left-handed sequence when it loads a saved scene.
        # Its axis order is the reverse of the array's, which changes the determinant's sign.
        isReversed = case.isSeries and bool(np.linalg.det(grids[0].index_to_lps) > 0)
        loaded = yield from self._worker.run(Jobs.frames, exam, reverse_slices=isReversed)
        earlier, name = case.examNodes, case.name + " (synthetic)" * description["synthetic"]
        if case.isSeries:
            nodes = [frames.addSequence(loaded, _reversed(grids[0]) if isReversed else grids[0], name)]
        else:
            # Marks keep their place on a picture only if it keeps its size in the scene.
            for view, old in enumerate(map(localGrid, earlier[: len(grids)])):
                grids[view] = old if old.shape == grids[view].shape else grids[view]
            names = [f"{name} view {view + 1}" for view in range(len(grids))] if grids[1:] else [name]
            nodes = list(map(addVolume, loaded, grids, names))
        for node in nodes:
            node.SetAttribute(frames.MODALITY_ATTRIBUTE, case.modalityName)
            frames.shownVolume(node).CreateDefaultDisplayNodes()
        for old, new in zip(earlier, nodes, strict=False):
            new.SetAttribute(KEY_ATTRIBUTE, old.GetAttribute(KEY_ATTRIBUTE))
        case.setExamNodes(nodes)
        frames.removeExam(earlier)


def addCompanion(case: Case, path: Path, title: str) -> Node:
    """A further picture of the exam, such as an elastogram, as a volume."""
    picture = read_picture(path)
    pixels = picture.image.voxels if picture.rgb is None else picture.rgb[None]
    volume = addVolume(pixels, picture.image.grid, f"{case.name} {title.lower()}")
    volume.SetAttribute(frames.MODALITY_ATTRIBUTE, case.modalityName)
    volume.SetAttribute(frames.SYNTHETIC_ATTRIBUTE, "true" if picture.synthetic else None)
    volume.SetNodeReferenceID("case", case.node.GetID())
    volume.CreateDefaultDisplayNodes()
    return volume


def _digest(nodes: list[Node]) -> Steps[str]:
    for _ in frames.fingerprints(nodes):
        yield "Checking the exam"
    return frames.examDigest(nodes)


def _writeSeries(nodes: list[Node], order: list[int] | None, path: Path) -> None:
    frames.checkOneGrid(nodes)
    stored, grid = frames.seriesFrames(nodes), frames.worldGrid(nodes[0])
    if len(stored) < 2:
        raise InputError("One volume is no series. Tick its other frames, or open the exam's files.")
    if order and len(order) == len(stored):
        stored = [stored[index] for index in order]
    write_frames([Image(voxels, grid) for voxels in stored], path, metadata=frames.frameAttributes(nodes[0]))


def _reversed(grid: Grid) -> Grid:
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = grid.shape[0] - 1
    return Grid(grid.shape, grid.index_to_lps @ flip)


def _picture(volume: Node) -> np.ndarray:
    pixels = pixelsOf(volume)
    if len(pixels) > 1:
        raise InputError(f"The volume has {len(pixels)} slices. Open its file here to choose one frame.")
    return pixels
