"""The whole panel: it watches the scene, and has each section show what the scene now says."""

import qt
import slicer

from BreastCADLogic.core.errors import InputError

from .. import RESOURCES
from ..scene import cursor, frames, lesions, markups, nipples, results, saving, state, views
from ..scene.logic import Logic
from ..scene.nodes import Node
from ..scene.state import Case
from .analysis_section import AnalysisSection
from .cohort_section import CohortSection, EvaluationSection
from .comparison_section import ComparisonSection
from .controls import NOTICE_STYLE, SizeKeeper, reveal
from .exam_section import ExamSection
from .lesion_section import LesionSection
from .result_section import ResultSection
from .runner import Runner

REFRESH_DELAY_MS = 60
"""Gathers the many events of one brush stroke or one loaded scene."""


class Panel(slicer.util.VTKObservationMixin):
    """It keeps watching while another module is open, so that Segment Editor's strokes mark results stale."""

    def __init__(self, logic: Logic) -> None:
        super().__init__()
        self.logic = logic
        self.widget = slicer.util.loadUI(str(RESOURCES / "UI" / "BreastCAD.ui"))
        tabs = slicer.util.findChild(self.widget, "tabs")
        for title in ("Compare", "Cohort"):
            tabs.addTab(slicer.util.loadUI(str(RESOURCES / "UI" / f"{title}.ui")), title)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        tabs.setCornerWidget(self.ui.modalityBox)
        self.ui.strangerLabel.styleSheet = self.ui.staleLabel.styleSheet = NOTICE_STYLE
        self._sizeKeeper = SizeKeeper()
        self._sizeKeeper.keep(self.widget)
        self.showsStranger = False
        """Whether the views have gone on to an image that may be another patient's."""
        self.lesions: list[lesions.SceneLesion] = []
        """The current case's, as of the last refresh."""
        self.selected = ""
        """The name of the lesion whose findings and result are shown."""
        self._case: Case | None = None
        self._isResultNew = False
        self._tags: dict[Node, int] = {}
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.interval = REFRESH_DELAY_MS
        self._timer.connect("timeout()", self.refresh)
        self.runner = Runner(logic, self.ui, self.refresh)
        self.exam, self.lesion = ExamSection(self), LesionSection(self)
        self.analysis, self.cohort = AnalysisSection(self), CohortSection(self)
        self.sections = [self.exam, self.lesion, self.analysis, ResultSection(self)]
        self.sections += [self.cohort, EvaluationSection(self), ComparisonSection(self)]

        scene, interaction = slicer.mrmlScene, markups.interactionNode()
        changes = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndCloseEvent, scene.EndImportEvent
        for event in changes:
            self.addObserver(scene, event, self.refreshSoon)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self.lesion.onMouseMode)
        if crosshair := views.crosshair():
            self.addObserver(crosshair, crosshair.CursorPositionModifiedEvent, self._onCursorMoved)
        self.refresh()

    @property
    def isSettled(self) -> bool:
        """Whether no work or refresh is under way."""
        return self.runner.isIdle and not self._timer.isActive()

    def close(self) -> None:
        self.removeObservers()
        self._watchOnly(set())
        self._timer.stop()
        self.runner.timer.stop()

    def refreshSoon(self, *event: object) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            self.refreshSoon()
            return
        self.lesion.finishPlacing()
        if (case := state.parameters().case) != self._case:
            self._case, self.selected = case, ""
            self.foldSteps()
        self.lesions, sceneProblem = [], ""
        try:
            self._followScene(case)
            state.checkFormat()
        except InputError as problem:
            sceneProblem = str(problem)
        for section in self.sections:
            section.refresh(case)
        self.runner.show(sceneProblem, shownElsewhere=case.problem if case else "")
        watched = {state.parameters().node, *views.allLayers()}
        for each in state.cases():
            watched.update(each.inputNodes(), filter(None, map(frames.proxyOf, each.examNodes)))
        self._watchOnly(watched)
        if self._isResultNew and not self._timer.isActive():
            self._isResultNew = False
            reveal(self.widget, self.ui.dicomButton)

    def foldSteps(self) -> None:
        """Once there is a result, the steps that led to it make room for it."""
        hasResults = bool(self._case and self._case.results and not self._case.problem)
        self.ui.examSection.collapsed = hasResults
        if hasResults:
            self.ui.settingsSection.collapsed, self.ui.resultSection.collapsed = True, False
            self._isResultNew = True
            self.refreshSoon()

    def _followScene(self, case: Case | None) -> None:
        saving.keepNamesApart()
        # Any module can put another image in the views, as the DICOM module does with each that it loads.
        wasStranger, self.showsStranger = self.showsStranger, bool(case and views.showsStranger(case))
        if self.showsStranger and not wasStranger:
            views.withdraw(keepImages=True)
            self.ui.examSection.collapsed = False
        elif wasStranger and case and views.isShown(case):
            views.showMarks(case)
            views.showCharts(case, self.selected)
        views.followLayers(case)
        for each in state.cases():
            lesions.followLesions(each)
            nipples.follow(each)
            results.markIfStale(each)
        if case:
            self.lesions = lesions.allLesions(case)
            lesions.drawEllipses(case)

    def _watchOnly(self, nodes: set[Node]) -> None:
        """With tags of its own, because Slicer's mixin would keep every deleted exam in memory."""
        for node in self._tags.keys() - nodes:
            node.RemoveObserver(self._tags.pop(node))
        for node in nodes - self._tags.keys():
            self._tags[node] = node.AddObserver("AnyEvent", self.refreshSoon)

    def _onCursorMoved(self, *event: object) -> None:
        if self._case:
            cursor.followCursor(self._case)
