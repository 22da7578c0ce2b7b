"""The selected lesion's score, findings and rules, what the views show, and the exports."""

from html import escape
from pathlib import Path
from typing import Any

import qt

from BreastCADLogic.case.finding import finding_text

from ..scene import cursor, folders, layouts, results, views
from ..scene.packages import installPackages
from ..scene.state import Case
from . import wording
from .controls import chosenNode, openInBrowser, setChoices, setText, silenced
from .forms import FindingsForm
from .section import Section


class ResultSection(Section):
    def setUp(self) -> None:
        self._findings = self.addForm(self.ui.findingsHolder, self._setFinding, FindingsForm)
        self._suggested: dict[str, str] = {}
        self.ui.opacitySlider.connect(
            "valueChanged(int)", lambda percent: views.setOpacity(self.case, percent / 100)
        )

    def refresh(self, case: Case | None) -> None:
        ui, name = self.ui, self.panel.selected
        document, lesion = (case.results, case.measured.get(name)) if case else ({}, None)
        stale = results.staleReason(case) if case else ""
        ui.resultSection.visible = not self.panel.showsStranger
        setText(ui.staleLabel, f"Out of date. {stale} Press Analyze again." if stale else "")
        warnings = wording.warningsOf(lesion, document)
        setText(ui.scoreLabel, wording.scoreText(lesion, document, len(warnings)))
        setText(ui.rulesLabel, wording.rulesText(lesion) if lesion else "")
        setText(ui.warningsLabel, wording.notices(warnings))
        setText(ui.detailsLabel, wording.detailsText(lesion, document) if lesion else "")
        ui.detailsSection.visible = lesion is not None
        ui.scoreLabel.enabled = ui.rulesLabel.enabled = ui.detailsLabel.enabled = not stale

        suggestions = [each for each in lesion.descriptors if each.suggested] if lesion and not stale else []
        self._suggested = {each.key: each.term for each in suggestions}
        self._findings.setOptions(case.optionsFor("lesion") if case and name else [])
        if case:
            self._findings.showFindings(case.settings | case.findings.get(name, {}), self._suggested)
        evidence = "\n".join(dict.fromkeys(each.evidence for each in suggestions))
        ui.suggestionsButton.visible = bool(suggestions)
        ui.suggestionsButton.whatsThis = f"<p>{escape(evidence)}</p>"
        self.enable(ui.suggestionsButton)

        ui.displayRows.visible = bool(case and case.examNodes)
        if case and case.examNodes:
            self._refreshDisplay(case, name)
        needs = (not stale, "Analyze again first."), (document, "Analyze first.")
        self.enable(ui.copyButton, *needs, (lesion, "Select a measured lesion first."))
        self.enable(ui.reportButton, *needs)
        hasDicom = case and case.origin.get("has_dicom")
        self.enable(ui.dicomButton, *needs, (hasDicom, "Only an exam from DICOM can be exported to it."))

    def _refreshDisplay(self, case: Case, lesionName: str) -> None:
        ui, overlay, chart = self.ui, views.shownOverlay(case), layouts.shownChart()
        titles = {
            each["name"]: each["title"] + (f" ({each['unit']})" if each["unit"] else "")
            for each in sorted(case.maps, key=lambda each: not each["headline"])
        }
        setChoices(ui.overlayBox, {"": "No map"} | titles, overlay)
        ui.overlayBox.enabled, ui.opacitySlider.enabled = bool(titles), bool(overlay)
        with silenced(ui.opacitySlider):
            ui.opacitySlider.value = round(100 * views.opacity(case))
        charts = results.charts(case, lesionName)
        plots = {each.GetID(): each.GetName().removeprefix(f"{lesionName}: ") for each in charts}
        plots |= {cursor.TITLE: cursor.TITLE} if case.isSeries else {}
        shown = chart and (cursor.TITLE if chart is cursor.cursorChart(case) else chart.GetID())
        setChoices(ui.plotBox, {"": "No plot"} | plots, shown)
        ui.plotBox.enabled = bool(plots)

    def _setFinding(self, name: str, value: Any) -> None:
        self.logic.setFindings(self.case, self.panel.selected, **{name: value})

    def onSuggestionsButton(self) -> None:
        self.logic.setFindings(self.case, self.panel.selected, **self._suggested)
        if results.staleReason(self.case):  # Non-mass enhancement is measured in another way.
            self.panel.analysis.measureAgain()

    def onCopyButton(self) -> None:
        qt.QApplication.clipboard().setText(finding_text(self.case.measured[self.panel.selected]))
        self.runner.tell("The finding is on the clipboard.")

    def onOverlayBox(self) -> None:
        self.showSlices()
        views.showOverlay(self.case, self.ui.overlayBox.currentData)

    def onPlotBox(self) -> None:
        isCursor = self.ui.plotBox.currentData == cursor.TITLE
        chart = cursor.cursorChart(self.case, create=True) if isCursor else chosenNode(self.ui.plotBox)
        views.layOut(self.case, withResults=True)
        layouts.showChart(chart)

    def onReportButton(self) -> None:
        def show(path: Path) -> None:
            self.runner.tell(f"The report is {path}.")
            openInBrowser(path)

        installPackages()
        if folder := self.askForFolder("Choose where the report's folder goes"):
            # A new folder each time, so that one patient's report never replaces another's.
            case, out = self.case, folders.unusedPath(Path(folder, "BreastCAD-report"))
            self.runner.run(lambda: self.logic.writeReport(case, out), show)

    def onDicomButton(self) -> None:
        case, sources = self.case, []
        if not self.logic.exams.hasFiles(case):
            title = "Open the exam's DICOM again: the export refers to it"
            if not (sources := self.askForExam(title, isFolder=case.isSeries)):
                return
        if folder := self.askForFolder("Choose where the export's folder goes"):
            done = "Exported to {}. Like the exam, these files name the patient."
            self.runner.run(
                lambda: self.logic.exportDicom(case, folder, sources),
                lambda path: self.runner.tell(done.format(path)),
            )
