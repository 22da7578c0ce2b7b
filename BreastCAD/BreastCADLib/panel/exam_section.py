"""Picking the exam, and checking what was found in it."""

from typing import Any

import slicer

from BreastCADLogic.modalities import load_modality, modality_names

from ..scene import frames
from ..scene.nodes import Node, patientOf
from ..scene.state import Case, caseOf, cases, parameters
from . import wording
from .controls import chosenNode, nodeChoices, setChoices, setRows, setText, ticked
from .section import Section


def phantomSeed(modality: str) -> int:
    return sum(case.modalityName == modality for case in cases())


class ExamSection(Section):
    def setUp(self) -> None:
        self._others: list[Node] = []
        self._played: tuple[Case | None, Node | None] = None, None
        self._form = self.addForm(self.ui.examHolder, self.setSetting)
        self.ui.allFactsBox.connect("clicked()", self.panel.refresh)

    def refresh(self, case: Case | None) -> None:
        ui, modality = self.ui, parameters().modality
        titles = {name: load_modality(name).title for name in modality_names()}
        setChoices(ui.modalityBox, titles, modality.name)
        ui.examSection.text = f"1. Exam: {case.name}".replace("&", "&&") if case else "1. Exam"
        ui.strangerRows.visible = self.panel.showsStranger
        self._showFrameToolbar(case)
        nodes, choices = case.examNodes if case else [], frames.examChoices(modality)
        choices += [node for node in nodes[:1] if node not in choices]
        prompt = "Choose an exam in the scene" if choices else "No exam yet: open one below"
        if case and not nodes and self.logic.exams.hasFiles(case):
            prompt = "The files that were opened"
        setChoices(ui.examBox, {"": prompt} | nodeChoices(choices), nodes[0].GetID() if nodes else "")
        ui.modalityBox.enabled = ui.examBox.enabled = ui.moreList.enabled = self.runner.isIdle
        ui.examHolder.enabled = not self.runner.blocker
        for button in (ui.openFolderButton, ui.openFilesButton, ui.phantomButton):
            self.enable(button)
        ui.openFolderButton.visible = bool(modality.frame_axis)

        volumes = [node for node in choices if case and nodes and _mayJoin(node, case)]
        canJoin = bool(nodes) and nodes[0] in volumes and not nodes[0].GetAttribute(frames.MODALITY_ATTRIBUTE)
        others = self._others = [node for node in volumes if canJoin and node is not nodes[0]]
        title = "Its later frames:" if modality.frame_axis else "Other views of the same lesions:"
        setText(ui.moreLabel, title if others else "")
        setRows(ui.moreList, [node.GetName() for node in others], [node in nodes for node in others])

        setText(ui.foundLabel, wording.examText(case) if case else "")
        options, axis = case.optionsFor("exam") if case else [], modality.frame_axis
        options.sort(key=lambda option: not (axis and option.name == axis.setting))
        values = case.description.get("found", {}) | case.settings | case.companions if case else {}
        unknown = [each.name for each in options[1:] if values.get(each.name) is None]
        folded = [] if case and case.problem else unknown
        pictures = [node for node in volumes if node not in nodes and not axis]
        self._form.setOptions(options, case)
        self._form.show(values, hidden=() if ui.allFactsBox.checked else folded, volumes=pictures)
        ui.allFactsBox.visible = bool(folded)

    def setSetting(self, name: str, value: Any) -> None:
        case = self.case
        self.logic.setSettings(case, **{name: value})
        self.runner.run(lambda: self.logic.inspect(case), isCheck=True)

    def openPhantom(self, modality: str) -> None:
        """A modality's first is malignant. Then they alternate, so that a cohort can be built from them."""
        seed = phantomSeed(modality)
        truth = "benign" if seed % 2 else "malignant"
        self.runner.run(
            lambda: self.logic.openPhantom(modality, seed=seed, malignant=truth == "malignant"),
            lambda _: self.runner.tell(f"This phantom was simulated as {truth}."),
        )

    def onPhantomButton(self) -> None:
        self.openPhantom(parameters().modalityName)

    def onShowCaseButton(self) -> None:
        self.logic.show(self.case)

    def onModalityBox(self) -> None:
        if (name := self.ui.modalityBox.currentData) != parameters().modalityName:
            own = (case for case in cases()[::-1] if case.modalityName == name and case.examNodes)
            self.logic.show(next(own, None))
            parameters().modalityName = name

    def onExamBox(self) -> None:
        node, modality = chosenNode(self.ui.examBox), parameters().modalityName
        known = node and caseOf(modality, node)
        if node is None or (known and known.description):
            self.logic.show(known)
        else:
            nodes = known.examNodes if known else [node]
            self.runner.run(
                lambda: self.logic.useNodes(modality, nodes), self.panel.analysis.search, isCheck=True
            )

    def onMoreList(self) -> None:
        nodes = [self.case.examNodes[0], *ticked(self.ui.moreList, self._others)]
        self.runner.run(lambda: self.logic.useNodes(parameters().modalityName, nodes), isCheck=True)

    def onOpenFolderButton(self) -> None:
        self._open(self.askForExam("Open the exam's folder", isFolder=True))

    def onOpenFilesButton(self) -> None:
        self._open(self.askForExam("Open the exam's files", isFolder=False))

    def _open(self, paths: list[str]) -> None:
        if paths:
            modality = parameters().modalityName
            self.runner.run(lambda: self.logic.openExam(modality, paths), self.panel.analysis.search)

    def _showFrameToolbar(self, case: Case | None) -> None:
        """Slicer shows it only for sequences that it loads, and would leave it on the last patient's."""
        browser = _browserOf(case)
        if (case, browser) != self._played:
            self._played = case, browser
            if browser:
                slicer.modules.sequences.showSequenceBrowser(browser)
            elif any(map(_browserOf, cases())):
                slicer.modules.sequences.setToolBarVisible(False)


def _browserOf(case: Case | None) -> Node | None:
    return frames.browserOf(case.examNodes[0]) if case and case.examNodes else None


def _mayJoin(node: Node, case: Case) -> bool:
    """One frame or picture that is not known to be another patient's, nor was opened for another case."""
    image = node.IsA("vtkMRMLVolumeNode") and node.GetImageData()
    if not image or (case.isSeries and image.GetNumberOfScalarComponents() > 1):
        return False
    if node in case.images or node.GetNodeReference("case") is case.node:
        return True
    patients = {patientOf(node), patientOf(frames.shownVolume(case.examNodes[0]))} - {0}
    return len(patients) < 2 and not node.GetAttribute(frames.MODALITY_ATTRIBUTE)
