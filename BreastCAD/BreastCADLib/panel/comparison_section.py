"""The Compare tab: two visits of one patient, from the scene or from folders of results."""

from pathlib import Path
from typing import Any

from BreastCADLogic.case.result_files import read_results
from BreastCADLogic.comparison import Comparison, ComparisonSettings
from BreastCADLogic.core.options import options_of

from ..scene import folders, results
from ..scene.packages import installPackages
from ..scene.state import Case, cases
from .controls import Widget, openInBrowser, setChoices, setText
from .section import Section
from .wording import comparisonText


class ComparisonSection(Section):
    def setUp(self) -> None:
        self._boxes = self.ui.earlierBox, self.ui.laterBox
        self._browsed: dict[str, Case | Path] = {}
        self._visits: list[Case | Path] = []
        self._settings: dict[str, Any] = {}
        self._compared: object = None
        """The `_inputs` of the comparison in `_folder`, which `_text` sums up."""
        self._folder, self._text = Path(), ""
        self._form = self.addForm(self.ui.comparisonHolder, self._settings.__setitem__)
        for box in self._boxes:
            box.connect("activated(int)", self.panel.refreshSoon)

    def refresh(self, case: Case | None) -> None:
        ui = self.ui
        analysed = {each.node.GetID(): each for each in cases() if each.node.GetParameter("results")}
        offered = analysed | self._browsed
        choices = {"": "Choose an analysed case"} | {key: each.name for key, each in offered.items()}
        for box in self._boxes:
            setChoices(box, choices, box.currentData)
        visits = [offered[box.currentData] for box in self._boxes if box.currentData]
        if visits != self._visits:  # What the reader vouched for was said of another pair.
            self._visits = visits
            self._settings.clear()
        self._form.setOptions(list(options_of(ComparisonSettings).values()), visits)
        self._form.show(self._settings)
        self.enable(ui.compareButton, (visits[1:], "Choose both visits first."))
        holds = self._compared == self._inputs() and self._folder.exists()
        setText(ui.comparisonLabel, self._text if holds else "")
        for button in (ui.comparisonReportButton, ui.saveComparisonButton):
            self.enable(button, (holds, "Compare two visits first."))

    def onEarlierFolderButton(self) -> None:
        self._browse(self.ui.earlierBox, "The earlier visit's results")

    def onLaterFolderButton(self) -> None:
        self._browse(self.ui.laterBox, "The later visit's results")

    def onCompareButton(self) -> None:
        self.checkTyping()
        installPackages()
        (earlier, later), inputs = self._visits, self._inputs()
        out = folders.unusedPath(self.logic.worker.folder / "comparison")

        def show(comparison: Comparison) -> None:
            self._compared, self._folder, self._text = inputs, out, comparisonText(comparison)

        self.runner.run(lambda: self.logic.compare(earlier, later, out, **self._settings), show)

    def onComparisonReportButton(self) -> None:
        openInBrowser(self._folder / "report.html")

    def onSaveComparisonButton(self) -> None:
        if folder := self.askForFolder("Save the comparison in"):
            target = folders.deliver(self._folder, Path(folder, "BreastCAD-comparison"))
            self.runner.tell(f"Saved in {target}.")

    def _inputs(self) -> object:
        """Changes whenever a comparison no longer holds."""
        own = [(case.analyzed, results.staleReason(case)) for case in self._visits if isinstance(case, Case)]
        return self._visits, own, dict(self._settings)

    def _browse(self, box: Widget, title: str) -> None:
        if folder := self.askForFolder(title):
            read_results(Path(folder))
            self._browsed[folder] = Path(folder)
            setChoices(box, {folder: ""}, folder)  # The refresh lists the others again.
