"""Marking lesions, and the list that jumps to them."""

from functools import partial
from pathlib import Path

import slicer

from BreastCADLogic.case.finding import LOCATION
from BreastCADLogic.case.marks import MaskFile

from ..scene import lesions, markups, nipples, results, segments, views
from ..scene.lesions import SceneLesion
from ..scene.nodes import Node, isInScene, plainName
from ..scene.state import Case, parameters
from . import wording
from .controls import chosenNode, nodeChoices, setChoices, setRows, setText, silenced, ticked
from .section import Section

MARK_WORDS = {"seed": "click", "box": "box", "ellipse": "ellipse"}


class LesionSection(Section):
    def setUp(self) -> None:
        self._names: list[str] = []
        self._placing: tuple[Case, Node] | None = None
        self._placedIn = 0
        self._markButtons = {kind: getattr(self.ui, f"{kind}Button") for kind in MARK_WORDS}
        for kind, button in self._markButtons.items():
            self.on(button, "clicked()", partial(self._togglePlacing, kind))
        for signal in ("currentRowChanged(int)", "itemClicked(QListWidgetItem*)"):
            self.on(self.ui.lesionList, signal, self._onSelected)
        self.ui.viewBox.connect("activated(int)", self.panel.refreshSoon)

    def refresh(self, case: Case | None) -> None:
        ui, panel, viewCount = self.ui, self.panel, len(case.viewNodes) if case else 0
        placedKind = self._placing and self._placing[1].GetAttribute(markups.KIND_ATTRIBUTE)
        for kind, button in self._markButtons.items():
            button.visible, button.checked = kind in parameters().modality.marks, kind == placedKind
        setText(ui.hintLabel, self._markButtons[placedKind].whatsThis if placedKind else "")
        ui.nippleButton.visible = bool(case and nipples.SETTING in case.options)
        for button in (*self._markButtons.values(), ui.editorButton, ui.importButton, ui.nippleButton):
            self.enable(button, (viewCount, "Pick an exam first."))

        self._names = list(dict.fromkeys(each.name for each in panel.lesions))
        leftOut = case.leftOut if case else []
        if panel.selected not in self._names:
            panel.selected = next((name for name in self._names if name not in leftOut), "")
        measured = {} if case is None or results.staleReason(case) else case.measured
        texts = []
        for name in self._names:
            how = ", ".join(_how(each, viewCount) for each in panel.lesions if each.name == name)
            texts.append(f"{name} — {wording.rowText(measured.get(name)) or how}")
        setRows(ui.lesionList, texts, [name not in leftOut for name in self._names])
        with silenced(ui.lesionList):
            ui.lesionList.currentRow = self._names.index(panel.selected) if panel.selected else -1
        isCandidate = ui.acceptButton.visible = any(each.isCandidate for each in self._selectedParts)
        ui.removeButton.text = "Dismiss" if isCandidate else "Remove"
        for button in (ui.acceptButton, ui.removeButton):
            self.enable(button, (panel.selected, "Select a lesion first."))

        titles = {str(view): f"View {view + 1}" for view in range(viewCount)}
        setChoices(ui.viewBox, titles, ui.viewBox.currentData)
        ui.viewBox.visible, own, offered = viewCount > 1, None, []
        if case and viewCount:
            own = case.segmentation(self._view)
            offered = lesions.segmentationChoices(case, self._view) + markups.drawnByUser()
        setChoices(ui.segmentationBox, {"": "None"} | nodeChoices(offered), own and own.GetID())
        ui.segmentationRow.visible = viewCount > 1 or any(each is not own for each in offered)
        ui.segmentationRow.enabled = not self.runner.blocker

    def onMouseMode(self, *event: object) -> None:
        """The mouse is still over the view that was clicked; by the next refresh it may have left."""
        if self._placing and isInScene(self._placing[0].node):
            self._placedIn = views.viewUnderCursor(self._placing[0])
        self.panel.refreshSoon()

    def finishPlacing(self) -> None:
        if self._placing is None or (markups.isPlacing() and isInScene(self._placing[1])):
            return
        (case, markup), self._placing = self._placing, None
        if isInScene(markup) and isInScene(case.node) and markups.isPlaced(markup):
            lesions.attachMarkup(case, markup, self._placedIn)
            self.panel.selected = plainName(markup)
            views.showMarks(parameters().case or case)
        else:
            markups.removeMarkup(markup)

    def onEditorButton(self) -> None:
        case, view = self.case, self._view
        self.showSlices()
        own = (each.segmentId for each in self._selectedParts if each.view == view)
        segmentId = next(own, "") or lesions.addEmptySegment(case, view)
        views.showMarks(case)
        settings = segments.pointEditorAt(case.segmentation(view), case.views[view])
        if slicer.app.layoutManager():  # Without a main window there is no module to go to.
            slicer.util.selectModule("SegmentEditor")
        settings.SetSelectedSegmentID(segmentId)  # When it is first opened, it selects the first.

    def onImportButton(self) -> None:
        case, view = self.case, self._view
        if path := self.askForFile("Choose a file of outlines or marks"):
            self.showSlices()
            self.runner.run(lambda: self.logic.addMarks(case, [MaskFile(Path(path), view=view)]))

    def onAcceptButton(self) -> None:
        self.panel.selected = self.logic.acceptCandidate(self.case, self.panel.selected)
        self.panel.analysis.measureAgain()

    def onRemoveButton(self) -> None:
        self.logic.removeLesion(self.case, self.panel.selected)
        if any(each.isCandidate for each in self._selectedParts):
            self.panel.analysis.measureAgain()

    def onLesionList(self) -> None:
        chosen = ticked(self.ui.lesionList, self._names)
        self.case.leftOut = [name for name in self._names if name not in chosen]

    def onSegmentationBox(self) -> None:
        case, node, view = self.case, chosenNode(self.ui.segmentationBox), self._view
        if node and node.IsA("vtkMRMLMarkupsNode"):
            self.runner.run(lambda: self.logic.addMarkups(case, node, view))
        else:
            self.logic.setSegmentation(case, node, view)

    def onNippleButton(self) -> None:
        self.showSlices()
        points, lesion = nipples.ensurePoints(self.case), self.case.measured.get(self.panel.selected)
        side = lesion.facts.get(LOCATION, "").partition(" ")[0] if lesion else ""
        if own := [ras for label, ras in markups.placedPoints(points) if label.startswith((side, "Nipple"))]:
            views.jumpTo(self.case, own[0])
            self.runner.tell("Drag the pink point onto the nipple, then press Analyze.")
        else:
            markups.startPlacing(points)
            self.runner.tell("Click on the nipple, then press Analyze.")

    @property
    def _selectedParts(self) -> list[SceneLesion]:
        """The selected lesion in each view, as of the last refresh."""
        return [each for each in self.panel.lesions if each.name == self.panel.selected]

    @property
    def _view(self) -> int:
        return max(self.ui.viewBox.currentIndex, 0)

    def _togglePlacing(self, kind: str) -> None:
        wasPlacing = self._placing is not None
        markups.interactionNode().SwitchToViewTransformMode()
        self.finishPlacing()
        if not wasPlacing:
            self.showSlices()
            markups.startPlacing(markup := markups.addMarkup(kind, MARK_WORDS[kind]))
            self._placing = self.case, markup

    def _onSelected(self) -> None:
        if self.ui.lesionList.currentRow >= 0:
            self.panel.selected = self._names[self.ui.lesionList.currentRow]
            self.showSlices()
            views.showLesion(self.case, self.panel.selected)


def _how(lesion: SceneLesion, viewCount: int) -> str:
    drawn = "found" if lesion.isCandidate else "outline" if lesion.mask else "empty"
    how = "off the image" if lesion.problem else MARK_WORDS[lesion.mark.kind] if lesion.mark else drawn
    return f"{how} in view {lesion.view + 1}" if viewCount > 1 else how
