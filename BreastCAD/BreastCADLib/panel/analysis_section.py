"""The model, the advanced settings and the Analyze button."""

from pathlib import Path

import qt

from BreastCADLogic.modalities import load_modality

from ..scene.state import Case, parameters
from .controls import enable, setChoices, setText
from .section import Section


class AnalysisSection(Section):
    def connect(self) -> None:
        self.on(
            self.ui.modelBox,
            "activated(int)",
            lambda: self.logic.setModel(self.case, self.ui.modelBox.currentData or None),
        )
        self.on(self.ui.modelButton, "clicked()", self._onBrowseModel)
        self.on(
            self.ui.surveyBox, "clicked()", lambda: setattr(self.case, "survey", self.ui.surveyBox.checked)
        )
        self.on(self.ui.analyzeButton, "clicked()", self.analyze)

    def refresh(self, case: Case | None) -> None:
        ui, modality, training = self.ui, load_modality(parameters().modalityName), parameters().training
        usual = (
            "Shipped with BreastCAD" if modality.shipped_models else "None: measurements and published rules"
        )
        models = {"": usual} | {name: name for name in modality.shipped_models if modality.shipped_models[1:]}
        files = [training["file"]] if training.get("modality") == modality.name else []
        files += [case.model] if case and case.model else []
        models |= {path: "/".join(Path(path).parts[-2:]) for path in files}
        setChoices(ui.modelBox, [(text, key) for key, text in models.items()], case.model if case else "")
        ui.modelBox.enabled = ui.modelButton.enabled = ui.advancedHolder.enabled = ui.surveyBox.enabled = (
            bool(case) and not self.runner.blocker
        )
        ui.surveyBox.visible, ui.surveyBox.checked = bool(modality.survey), case.survey if case else True
        self.showForm(ui.advancedHolder, case, ("method", "processing"), self.panel.exam.onSetting)
        if case and self.form:
            self.form.show(case.settings)
        missing = self.missing(case)
        enable(ui.analyzeButton, self.runner.blocker or missing, "Measure and score every ticked lesion.")
        setText(ui.missingLabel, "" if self.runner.blocker else missing)

    def missing(self, case: Case | None) -> str:
        """What stands between the case and its analysis."""
        if case is None:
            return "Pick or open an exam first."
        for form in (self.panel.exam.form, self.form):
            if form and form.invalid:
                return f"Correct “{form.options[next(iter(form.invalid))].title}” first."
        # While the exam is being checked again, the problem may be about to go.
        if case.problem and self.runner.isIdle:
            return "The exam cannot be used yet: see the message above."
        if not case.examNodes:
            return "The exam is not in the scene. Open it first."
        chosen = [
            lesion for lesion in self.panel.lesions if not lesion.isEmpty and lesion.name not in case.leftOut
        ]
        return next(
            (lesion.problem for lesion in chosen if lesion.problem), "" if chosen else "Mark a lesion first."
        )

    def analyze(self) -> None:
        case = self.case
        for form in filter(None, (self.panel.exam.form, self.form)):
            form.finishTyping()
        if not self.missing(case):
            self.runner.run(lambda: self.logic.analyze(case), lambda _: self._onAnalyzed(case))

    def _onAnalyzed(self, case: Case) -> None:
        if self.panel.lesion.selected:
            self.logic.showLesion(case, self.panel.lesion.selected)
        self.panel.reveal(self.ui.scoreLabel)

    def _onBrowseModel(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(
            self.panel.widget, "Choose a model", "", "BreastCAD model (*.json)"
        ):
            self.logic.setModel(self.case, path)
