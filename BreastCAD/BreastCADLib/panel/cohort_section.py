"""The Cohort tab: build or pick a sheet, measure it, train or evaluate, and review."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.formatting import format_percent
from BreastCADLogic.core.options import options_of
from BreastCADLogic.learning.settings import EvaluationSettings, TrainingSettings
from BreastCADLogic.scoring.model_file import load_model

from ..scene import layouts, results, validation
from ..scene.packages import installPackages
from ..scene.state import Case, parameters
from ..scene.task import Task
from . import wording
from .controls import chosenNode, nodeChoices, openInBrowser, setChoices, setRows, setText, ticked
from .section import MODEL_FILES, Section

PATHOLOGIES = {"": "Choose the proven diagnosis", "benign": "Benign", "malignant": "Malignant"}


class CohortSection(Section):
    def setUp(self) -> None:
        ui = self.ui
        self._reviewed: dict[str, str] = {}
        self._typedFor: tuple[Case | None, str] = (None, "")
        setChoices(ui.pathologyBox, PATHOLOGIES, "")
        protocol, *others = options_of(TrainingSettings).values()
        self.addForm(ui.protocolHolder, self._setSetting).setOptions([protocol])
        self.addForm(ui.trainingHolder, self._setSetting).setOptions(others)
        ui.reviewList.connect("itemDoubleClicked(QListWidgetItem*)", lambda: ui.openCaseButton.click())
        ui.reviewList.connect("currentRowChanged(int)", self.panel.refreshSoon)
        ui.patientEdit.connect("textChanged(QString)", self.panel.refreshSoon)
        ui.pathologyBox.connect("activated(int)", self.panel.refreshSoon)

    def refresh(self, case: Case | None) -> None:
        ui, state = self.ui, parameters()
        ui.sheetEdit.text = state.sheet
        self._refreshAdding(case, self.panel.selected)
        for form in self.forms:
            form.show(state.trainingSettings)
        self.enable(ui.runButton, _needOfSheet())
        self.enable(ui.trainButton, _needOfSheet())

        # What was run on another sheet or modality would be taken for this one's.
        cohort, training = (
            each if (each.get("sheet"), each.get("modality")) == (state.sheet, state.modalityName) else {}
            for each in (state.cohort, state.training)
        )
        setText(ui.cohortLabel, wording.cohortText(cohort, training))
        tables, shown = validation.tableNodes() if training else [], layouts.shownTable()
        setChoices(ui.validationBox, nodeChoices(tables), shown and shown.GetID())
        ui.validationBox.enabled = bool(tables)
        self.enable(ui.validationReportButton, (training, "Train or evaluate a model first."))
        needOfModel = training.get("file"), "Train or recalibrate a model first."
        self.enable(ui.useModelButton, needOfModel, (case, "Open an exam in the Case tab first."))

        self._reviewed = {caseId: f"failed: {reason}" for caseId, reason in cohort.get("failures", ())}
        for caseId, pathology, score in validation.misjudged(training):
            self._reviewed.setdefault(caseId, f"{pathology}, scored {format_percent(score)}")
        for caseId, _, warning in cohort.get("warnings", ()):
            self._reviewed.setdefault(caseId, f"warning: {warning}")
        setRows(ui.reviewList, [f"{caseId} — {text}" for caseId, text in self._reviewed.items()])
        ui.reviewLabel.visible = ui.openCaseButton.visible = bool(self._reviewed)
        self.enable(ui.openCaseButton, (ui.reviewList.currentRow >= 0, "Select a case first."))

    def _refreshAdding(self, case: Case | None, name: str) -> None:
        ui = self.ui
        # One patient's code, or one lesion's diagnosis, must not be carried to the next.
        if case != self._typedFor[0]:
            ui.patientEdit.text = ""
        if (case, name) != self._typedFor:
            ui.pathologyBox.setCurrentIndex(0)
        self._typedFor = case, name
        isAnalyzed = case and name in case.analyzed.get("outlines", ()) and not results.staleReason(case)
        ui.addButton.text = f"Add {name or 'the current lesion'} to the sheet".replace("&", "&&")
        self.enable(
            ui.addButton,
            (parameters().sheet, "Start a new sheet, or open one, first."),
            (isAnalyzed, "Analyze a lesion in the Case tab first."),
            (ui.patientEdit.text.strip(), "Give the patient's code first."),
            (ui.pathologyBox.currentData, "Choose the pathology first."),
        )

    def _setSetting(self, name: str, value: Any) -> None:
        parameters().trainingSettings |= {name: value}

    def runStudy(self, method: Callable[..., Task[dict[str, Any]]], *given: Any, **settings: Any) -> None:
        """On the sheet. Fold away what would hide the progress bar, and then what would hide the result."""
        installPackages()
        ui, state = self.ui, parameters()
        ui.trainingAdvancedSection.collapsed = ui.evaluationAdvancedSection.collapsed = True

        def showResult(result: dict[str, Any]) -> None:
            ui.validationSection.collapsed = False
            if "auc" in result:
                ui.sheetSection.collapsed = ui.trainSection.collapsed = ui.evaluationSection.collapsed = True

        self.runner.run(lambda: method(state.modalityName, state.sheet, *given, **settings), showResult)

    def onOpenSheetButton(self) -> None:
        if path := self.askForFile("Open a sheet of cases", "Sheets (*.csv *.tsv *.txt *.xlsx)"):
            parameters().sheet = path

    def onNewSheetButton(self) -> None:
        path = qt.QFileDialog.getSaveFileName(self.panel.widget, "Start a sheet", "cases.csv", "CSV (*.csv)")
        if path:
            parameters().sheet = path if path.lower().endswith(".csv") else f"{path}.csv"
            if Path(parameters().sheet).exists():
                self.runner.tell("That sheet exists and is kept: lesions will be added to it.")

    def onAddButton(self) -> None:
        case, name, sheet, code = self.case, self.panel.selected, parameters().sheet, self.ui.patientEdit.text
        malignant = self.ui.pathologyBox.currentData == "malignant"
        installPackages()
        self.runner.run(
            lambda: self.logic.addToCohort(case, name, sheet, patientId=code, malignant=malignant),
            lambda rowCount: self.runner.tell(f"{name} was added. Lesions in the sheet: {rowCount}."),
        )

    def onRunButton(self) -> None:
        options = {name: parameters().trainingSettings.get(name) for name in ("positive_label", "workers")}
        self.runStudy(self.logic.runCohort, **options)

    def onTrainButton(self) -> None:
        self.checkTyping()
        self.runStudy(self.logic.train, **parameters().trainingSettings)

    def onValidationBox(self) -> None:
        validation.show(chosenNode(self.ui.validationBox))

    def onValidationReportButton(self) -> None:
        training = parameters().training
        openInBrowser(training.get("report") or Path(training["file"]).with_name("report.html"))

    def onUseModelButton(self) -> None:
        self.logic.setModel(self.case, parameters().training["file"])
        self.logic.show(self.case)
        self.ui.tabs.currentIndex = 0
        self.panel.analysis.onAnalyzeButton()

    def onOpenCaseButton(self) -> None:
        caseId = list(self._reviewed)[self.ui.reviewList.currentRow]
        self.ui.tabs.currentIndex = 0
        self.runner.run(lambda: self.logic.openCohortCase(caseId))


class EvaluationSection(Section):
    """Judges finished models on the sheet. The results appear where a training's do."""

    def setUp(self) -> None:
        self._settings: dict[str, Any] = {}
        self._files: dict[str, str] = {}
        """The modality of each model file that was added, by its path."""
        self._ticked: list[str] = []
        """In the order in which they were ticked, as the first is the one judged in full."""
        recalibrate, *others = options_of(EvaluationSettings).values()
        self.addForm(self.ui.evaluationHolder, self._settings.__setitem__).setOptions([recalibrate])
        self.addForm(self.ui.evaluationAdvancedHolder, self._settings.__setitem__).setOptions(others)

    def refresh(self, case: Case | None) -> None:
        modality = parameters().modality
        files = [path for path, own in self._files.items() if own in (modality.name, "")]
        self._listed = [*modality.shipped_models, *files]
        self._ticked = [model for model in self._ticked if model in self._listed]
        first = self._ticked[0] if self._ticked[1:] else None
        titles = [wording.modelTitle(model) + " (first)" * (model == first) for model in self._listed]
        setRows(self.ui.evaluatedList, titles, [model in self._ticked for model in self._listed])
        for form in self.forms:
            form.show(self._settings)
        needOfModel = self._ticked, "Tick a model, or add one, first."
        self.enable(self.ui.evaluateButton, _needOfSheet(), needOfModel)

    def onEvaluatedList(self) -> None:
        now = ticked(self.ui.evaluatedList, self._listed)
        self._ticked = [model for model in dict.fromkeys(self._ticked + now) if model in now]

    def onAddModelButton(self) -> None:
        if path := self.askForFile("Add a model", MODEL_FILES):
            model, modality = load_model(path), parameters().modalityName
            if model.modality not in (modality, ""):
                raise InputError(f"The model {model.name} is for {model.modality}, not {modality}.")
            self._files[path], self._ticked = model.modality, list(dict.fromkeys([*self._ticked, path]))

    def onEvaluateButton(self) -> None:
        self.checkTyping()
        self.panel.cohort.runStudy(self.logic.evaluate, self._ticked, **self._settings)


def _needOfSheet() -> tuple[bool, str]:
    return Path(parameters().sheet).is_file(), "Open a sheet, or add lesions to a new one, first."
