"""The module's jobs on a case. The panel and scripts call the same methods; see docs/how-to/scripting.md."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer

from BreastCADLogic.case.lesions import check_marks, with_views
from BreastCADLogic.case.marks import Mark, MaskFile
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.modalities import load_modality
from BreastCADLogic.scoring.model_file import load_model
from BreastCADLogic.worker.handover import Handover
from BreastCADLogic.worker.jobs import Jobs
from BreastCADLogic.worker.process import Steps, Worker

from . import folders, frames, layouts, lesions, markups, nipples, results, saving, segments, state, views
from .exams import Exams, addCompanion
from .nodes import Node, checkOnePatient, removeNodes
from .state import Case
from .task import Task, asTask
from .volumes import fitWindow, widenWindow


class CaseLogic(slicer.util.VTKObservationMixin):
    """A method marked `asTask` only starts its work, and returns a `Task`: `wait()` gives the result."""

    def __init__(self) -> None:
        super().__init__()
        self.worker = Worker()
        self.exams = Exams(self.worker)
        self.task: Task[Any] | None = None
        self.onTaskStarted: Callable[[], None] = lambda: None
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndCloseEvent, layouts.restoreSlices)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndImportEvent, saving.restore)
        saving.restore()

    def close(self) -> None:
        """Stop any work and the child process, and delete its files."""
        self._onSceneClosing()
        self.removeObservers()

    def cancel(self, reason: str = "Cancelled.") -> None:
        """Stop the running task, if any. Earlier results stay whole."""
        if self.task:
            self.task.cancel(reason)

    def refuseIfBusy(self) -> None:
        if self.task and not self.task.done:
            raise InputError("BreastCAD is still working. Wait for it, or cancel it.")

    def openExam(self, modality: str, paths: Sequence[str | Path], **settings: Any) -> Task[Case]:
        """Read files or a folder with BreastCAD's own reader, as a new case."""
        return self.openRequest(CaseRequest(modality, [Path(path) for path in paths], settings=settings))

    @asTask
    def openRequest(self, request: CaseRequest) -> Steps[Case]:
        """Open an exam with its marks, settings and model."""
        return self._open(request)

    @asTask
    def openPhantom(self, modality: str, *, seed: int = 0, malignant: bool = True) -> Steps[Case]:
        """Simulate an exam with a marked lesion, as a new case."""
        folder = folders.unusedPath(self.worker.folder / "phantom")
        request = yield from self.worker.run(Jobs.phantom, modality, folder, seed, malignant)
        case = yield from self._open(request)
        for name, path in case.settings.items():  # Its files are temporary.
            if (option := case.options[name]).kind == "path" and option.role == "exam":
                self.setSettings(case, **{name: addCompanion(case, Path(path), option.title)})
        return case

    def useNodes(self, modality: str, nodes: Sequence[Node], **settings: Any) -> Task[Case]:
        """Make a case of a sequence, a multivolume or volumes, or return to the case that they have."""
        self.refuseIfBusy()
        if load_modality(modality).frame_axis:
            nodes = [frames.sequenceOf(node) or node for node in nodes]
        if not nodes:
            raise InputError("No exam is given. Name its sequence or volumes.")
        case = state.caseOf(modality, nodes[0]) or state.addCase(modality)
        if case.examNodes != list(nodes):
            case.setExamNodes(nodes)
            case.description, case.origin = {}, {}
            self.exams.link(case, frames.filesBehind(nodes))
        self.setSettings(case, **settings)
        self.show(case)
        return self.inspect(case)

    @asTask
    def inspect(self, case: Case) -> Steps[Case]:
        """Read the exam with the case's settings, and fill in `case.description` or `case.problem`."""
        return self._inspect(case)

    def setSettings(self, case: Case, **settings: Any) -> None:
        """Settings by field name; None restores a default. A volume node may stand for a picture file."""
        options = case.options
        nodes = {name: value for name, value in settings.items() if isinstance(value, slicer.vtkMRMLNode)}
        case.settings = stored = _changed(case, settings | dict.fromkeys(nodes))
        for name in settings:
            if options[name].kind == "path":
                case.node.SetNodeReferenceID(f"file.{name}", nodes[name].GetID() if name in nodes else None)
        if any(options[name].role == "method" for name in settings):
            method = {name: value for name, value in stored.items() if options[name].role == "method"}
            _remember(case, settings=method)

    def setFindings(self, case: Case, lesionName: str, **findings: Any) -> None:
        """A reader's findings for one lesion. The published rules follow at once."""
        options = case.options
        if stray := [name for name in findings if name not in options or options[name].role != "lesion"]:
            raise InputError(f"{stray[0]} is not a finding of {case.modality.title}.")
        lesions.followLesions(case)
        own = case.findings.get(lesionName, {})
        own |= {name: options[name].parse(value) for name, value in findings.items()}
        shared = case.modality.settings().updated(case.settings)
        case.findings |= {lesionName: {name: own[name] for name in own if own[name] != getattr(shared, name)}}
        results.reassess(case)

    def setModel(self, case: Case, model: str | Path | None) -> None:
        """A model file or a shipped model's name; None for the modality's shipped models."""
        model = folders.modelSource(model) if model else None
        loaded = load_model(model) if model else None
        if loaded and loaded.modality not in ("", case.modalityName):
            raise InputError(f"The model {loaded.name} is for {loaded.modality}, not {case.modalityName}.")
        case.model = model
        needed = {name.lower() for name in loaded.covariates} if loaded else set()
        case.covariates = {name: value for name, value in case.covariates.items() if name.lower() in needed}
        # A model trained on phantoms must never become the default for a real exam.
        if not (loaded and loaded.synthetic):
            _remember(case, model=model)

    @asTask
    def addMarks(self, case: Case, marks: Sequence[Mark]) -> Steps[None]:
        """Put the library's seeds, boxes, ellipses or mask files into the scene."""
        return self._addMarks(case, marks)

    @asTask
    def addMarkups(self, case: Case, node: Node, view: int = 0) -> Steps[None]:
        """Take lesions from points, a closed curve or a region drawn in Slicer's Markups module."""
        checkOnePatient(case.views[view], node)
        yield from self.exams.prepare(case)
        path = self.worker.folder / "markups.mrk.json"
        markups.write(node, case.fromExam(view), path)
        yield from self._addMarks(case, [MaskFile(path, view=view)])
        node.SetDisplayVisibility(False)  # Or it would lie over the next patient too.

    def setSegmentation(self, case: Case, segmentation: Node | None, view: int = 0) -> None:
        """Each of its segments is a lesion, unless its name is in `case.leftOut`."""
        if segmentation:
            lesions.checkSegmentation(case, view, segmentation)
            segments.ensureGeometry(segmentation, case.views[view])
        case.setDrawn("segmentation", view, segmentation)
        lesions.followLesions(case)
        views.showMarks(case)

    @asTask
    def analyze(self, case: Case) -> Steps[dict[str, Any]]:
        """Measure and score every lesion, or else find candidates if the modality can.

        The result is `case.results`, the content of results.json.
        """
        exam = yield from self._request(case)
        inputs, isFirst = results.signature(case), not case.results
        reply = yield from self.worker.run(Jobs.analyze, exam, survey=case.survey)
        overlay = views.shownOverlay(case)
        results.load(case, reply, inputs)
        if state.parameters().case == case:
            self.show(case)
            for lesion in lesions.chosenLesions(case) if isFirst and case.isSeries else ():
                if lesion.outline:
                    widenWindow(case.views[0], lesion.outline)
            overlay = views.mainProjection(case) if reply.document["searched"] else overlay
            if overlay in (entry["name"] for entry in case.maps):
                views.showOverlay(case, overlay)
        return case.results

    def acceptCandidate(self, case: Case, name: str) -> str:
        """Confirm a candidate as a lesion, and return its new name. Analyze again afterwards."""
        return lesions.acceptCandidate(case, name)

    def removeLesion(self, case: Case, name: str) -> None:
        """Dismiss a candidate or delete a mark. An outline that was drawn is kept, but left out."""
        lesions.removeLesion(case, name)

    @asTask
    def writeReport(self, case: Case, out: str | Path) -> Steps[Path]:
        """Write what `breastcad analyze` writes into the folder `out`. The result is the report's path."""
        exam = yield from self._request(case)
        with folders.clearedIfCancelled(out) as folder:
            return (yield from self.worker.run(Jobs.report, exam, folder, survey=case.survey))

    @asTask
    def exportDicom(self, case: Case, out: str | Path, sources: Sequence[str | Path] = ()) -> Steps[Path]:
        """Export into a new folder inside `out`, which is the result.

        `sources` are the exam's DICOM files or folder, needed if the case came from a saved scene.
        """
        if sources:
            self.exams.link(case, sources)
        exam = yield from self._request(case)
        if not case.description["has_dicom"]:
            raise InputError(
                "DICOM export refers to the exam's own DICOM files. They were not found, or the exam "
                "in the scene differs from them or is under a transform."
            )
        with TemporaryDirectory(dir=self.worker.folder, ignore_cleanup_errors=True) as scratch:
            yield from self.worker.run(Jobs.export_dicom, exam, Path(scratch, "dicom"))
            return folders.deliver(Path(scratch, "dicom"), Path(out, "BreastCAD-DICOM"))

    def show(self, case: Case | None, lesionName: str | None = None) -> None:
        """Make the case the panel's, and show its exam and results, close up on a lesion."""
        abandoned = state.parameters().case
        state.parameters().setCase(case)
        if abandoned and abandoned != case and not (abandoned.examNodes or abandoned.resultNodes):
            removeNodes([abandoned.node])
        if case and case.examNodes:
            views.showCase(case)
            views.showLesion(case, lesionName or next(iter(case.measured), ""))
        else:
            # Images that no case uses were put there by the user.
            views.withdraw(keepImages=not (abandoned and abandoned.examNodes and views.isShown(abandoned)))

    def showLesion(self, case: Case, name: str) -> None:
        """Jump to the lesion, and plot its first curve."""
        views.showLesion(case, name)

    def _inspect(self, case: Case) -> Steps[Case]:
        before = case.examNodes, case.backdropFrame
        yield from self.exams.prepare(case)
        if (case.examNodes, case.backdropFrame) != before:
            if state.parameters().case == case:
                self.show(case)
            if case.isSeries:
                fitWindow(case.views[0])
        return case

    def _open(self, request: CaseRequest) -> Steps[Case]:
        if not request.inputs:
            raise InputError("No exam is given. Name its folder or files.")
        load_modality(request.modality).settings().updated(request.settings)
        previous, case = state.parameters().case, state.addCase(request.modality)
        try:
            case.settings = _changed(case, dict(request.settings))
            self.exams.link(case, request.inputs)
            self.show(case)
            try:
                yield from self._inspect(case)
            except InputError:
                # The marks may tell which images are meant, as of two sagittal slabs.
                if not (request.marks and (choice := (yield from self.worker.run(Jobs.settle, request)))):
                    raise
                self.setSettings(case, **choice)
                yield from self._inspect(case)
            if request.model:
                self.setModel(case, request.model)
            if request.marks:
                yield from self._addMarks(case, request.marks)
        except GeneratorExit:
            frames.removeExam(case.inputNodes())
            state.parameters().setCase(previous if previous in state.cases() else None)
            raise
        for name, findings in request.lesion_settings.items():
            self.setFindings(case, name, **findings)
        return case

    def _addMarks(self, case: Case, marks: Sequence[Mark]) -> Steps[None]:
        check_marks(case.modality, marks)
        exam = yield from self.exams.prepare(case)
        marks = [
            replace(mark, path=Path(mark.path).absolute()) if isinstance(mark, MaskFile) else mark
            for _, mark in with_views(marks, len(case.viewNodes))
        ]
        for mark in (yield from self.worker.run(Jobs.marks_in_files, exam.asking(marks=marks))):
            lesions.addMark(case, mark)
        if state.parameters().case == case:
            views.showMarks(case)
            if case.isSeries:
                views.frame(case, lesions.chosenLesions(case)[-1:])

    def _request(self, case: Case, onlyLesion: str | None = None) -> Steps[Handover]:
        """The case as the worker takes it."""
        nipples.follow(case)
        exam = yield from self.exams.prepare(case)
        lesions.followLesions(case)
        chosen = [lesion for lesion in lesions.chosenLesions(case) if onlyLesion in (None, lesion.name)]
        if not chosen and any(not lesion.isEmpty for lesion in lesions.allLesions(case)):
            raise InputError("Every lesion is left out. Tick one first.")
        for view, volume in enumerate(case.views):
            checkOnePatient(volume, case.segmentation(view))
        names = {lesion.name for lesion in chosen}
        return exam.asking(
            marks=[lesions.markForWorker(case, lesion) for lesion in chosen],
            lesion_settings={name: values for name, values in case.findings.items() if name in names},
            model=case.model,
            covariates=case.covariates,
            prevalence=case.prevalence,
        )

    def _onSceneClosing(self, *event: object) -> None:
        self.cancel("Cancelled, because the scene was closed.")
        self.worker.stop()
        self.exams.forgetFiles()


def _remember(case: Case, **usual: Any) -> None:
    parameters = state.parameters()
    parameters.usual |= {case.modalityName: parameters.usual.get(case.modalityName, {}) | usual}


def _changed(case: Case, changes: dict[str, Any]) -> dict[str, Any]:
    """Checked settings that differ from their defaults, with paths that hold wherever the worker runs."""
    case.modality.settings().updated(case.settings | changes)
    # Each on its own, since what one setting implies for another must not outlast it.
    parsed = {name: case.options[name].parse(value) for name, value in (case.settings | changes).items()}
    return {
        name: value.absolute() if isinstance(value, Path) else value
        for name, value in parsed.items()
        if value != case.options[name].default
    }
