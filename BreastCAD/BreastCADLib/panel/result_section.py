"""The selected lesion's score, findings and rules, what the views show, and the exports."""

from pathlib import Path
from typing import Any

import qt

from ..scene import cohorts, cursor, layouts, results, views
from ..scene.packages import installPackages
from ..scene.state import Case
from . import wording
from .controls import (
    NOTICE_STYLE,
    chosenNode,
    enable,
    nodeChoices,
    openInBrowser,
    setChoices,
    setText,
    silenced,
)
from .section import Section

_CURSOR = "cursor"


class ResultSection(Section):
    def connect(self) -> None:
        ui = self.ui
        ui.staleLabel.styleSheet = NOTICE_STYLE
        self.on(ui.overlayBox, "activated(int)", self._onOverlay)
        ui.opacitySlider.connect(
            "valueChanged(int)", lambda percent: views.setOpacity(self.case, percent / 100)
        )
        self.on(ui.plotBox, "activated(int)", self._onPlot)
        self.on(ui.tableBox, "activated(int)", self._onTable)
        self.on(ui.reportButton, "clicked()", self._onReport)
        self.on(ui.dicomButton, "clicked()", self._onDicom)

    def refresh(self, case: Case | None) -> None:
        ui, name = self.ui, self.panel.lesion.selected
        document = case.results if case else {}
        lesion = next((each for each in results.lesionResults(document) if each.name == name), None)
        stale = results.staleReason(case) if case else ""
        setText(ui.staleLabel, f"Out of date. {stale} Press Analyze again." if stale else "")
        warnings = [text for text in document.get("warnings", ()) if case and _isNew(text, case, document)]
        setText(ui.scoreLabel, wording.scoreText(lesion, warnings) if lesion else "")
        setText(ui.rulesLabel, wording.rulesText(lesion) if lesion else "")
        setText(ui.detailsLabel, wording.detailsText(lesion, document) if lesion else "")
        ui.detailsSection.visible = lesion is not None
        ui.scoreLabel.enabled = ui.rulesLabel.enabled = ui.detailsLabel.enabled = not stale
        self.showForm(ui.findingsHolder, case if name else None, ("lesion",), self._onFinding)
        if case and self.form:
            self.form.show(case.settings | case.findings.get(name, {}))

        ui.displayRows.visible = bool(case and case.examNodes)
        if case and case.examNodes:
            self._refreshDisplay(case, document, name)
        missing = self.runner.blocker or (
            "Analyze again first." if stale else "" if document else "Analyze first."
        )
        enable(ui.reportButton, missing, "Write the report, the features and the maps into a new folder.")
        if not missing and case and not case.origin.get("has_dicom"):
            missing = "Only an exam that came from DICOM can be exported to it."
        enable(
            ui.dicomButton,
            missing,
            "Write the outlines as a DICOM segmentation, and the results as a structured report.",
        )

    def _refreshDisplay(self, case: Case, document: dict[str, Any], lesionName: str) -> None:
        ui = self.ui
        titles = {
            each["name"]: each["title"] + (f" ({each['unit']})" if each["unit"] else "")
            for each in document.get("maps", ())
        }
        overlay, opacity = views.shownOverlay(case)
        setChoices(ui.overlayBox, [("None", ""), *((title, name) for name, title in titles.items())], overlay)
        ui.overlayBox.enabled, ui.opacitySlider.enabled = bool(titles), bool(overlay)
        with silenced(ui.opacitySlider):
            ui.opacitySlider.value = round(100 * opacity)
        plots = [("None", ""), *nodeChoices(results.charts(case, lesionName))]
        plots += [(cursor.TITLE, _CURSOR)] * bool(case.modality.frame_axis)
        chart, table = layouts.shownChart(), layouts.shownTable()
        setChoices(
            ui.plotBox, plots, chart and (_CURSOR if chart is cursor.cursorChart(case) else chart.GetID())
        )
        tables = [
            (role.capitalize(), node.GetID())
            for role in ("features", "scores")
            if (node := results.table(case, role))
        ]
        setChoices(ui.tableBox, [("None", ""), *tables], table and table.GetID())
        ui.plotBox.enabled, ui.tableBox.enabled = len(plots) > 1, bool(tables)

    def _onFinding(self, name: str, value: Any) -> None:
        self.logic.setFindings(self.case, self.panel.lesion.selected, **{name: value})

    def _onOverlay(self) -> None:
        name = self.ui.overlayBox.currentData
        wasAside = views.isProjection(self.case, views.shownOverlay(self.case)[0])
        if not views.isShown(self.case):
            self.logic.show(self.case, self.panel.lesion.selected)
        elif wasAside:
            self.logic.showLesion(self.case, self.panel.lesion.selected)
        views.showOverlay(self.case, name)

    def _onPlot(self) -> None:
        isCursor = self.ui.plotBox.currentData == _CURSOR
        chart = cursor.cursorChart(self.case, create=True) if isCursor else chosenNode(self.ui.plotBox)
        self._makeRoom()
        layouts.showChart(chart)

    def _onTable(self) -> None:
        table = chosenNode(self.ui.tableBox)
        self._makeRoom()
        layouts.showTable(table)

    def _makeRoom(self) -> None:
        views.layOut(self.case, withResults=True)

    def _onReport(self) -> None:
        case = self.case
        installPackages()
        if folder := qt.QFileDialog.getExistingDirectory(
            self.panel.widget, "Choose where the report's folder goes"
        ):
            # A new folder each time, so that one patient's report never replaces another's.
            out = cohorts.unusedPath(Path(folder) / "BreastCAD-report")
            self.runner.run(lambda: self.logic.writeReport(case, out), self._onReportWritten)

    def _onReportWritten(self, path: Path) -> None:
        self.runner.tell(f"The report is {path}.")
        openInBrowser(path)

    def _onDicom(self) -> None:
        case, parent = self.case, self.panel.widget
        sources = []
        if not self.logic.exams.hasFiles(case):
            title = "Open the exam's DICOM again: the export refers to it"
            if case.modality.frame_axis:
                sources = [qt.QFileDialog.getExistingDirectory(parent, title)]
            else:
                sources = list(qt.QFileDialog.getOpenFileNames(parent, title))
            if not any(sources):
                return
        if folder := qt.QFileDialog.getExistingDirectory(parent, "Choose where the export's folder goes"):
            self.runner.run(
                lambda: self.logic.exportDicom(case, folder, sources),
                lambda path: self.runner.tell(
                    f"Exported to {path}. Like the exam, these files name the patient."
                ),
            )


def _isNew(warning: str, case: Case, document: dict[str, Any]) -> bool:
    """Whether neither the exam's section nor a lesion shows it."""
    prefixes = tuple(f"{lesion['name']}: " for lesion in document["lesions"])
    return warning not in case.description.get("warnings", ()) and not warning.startswith(prefixes)
