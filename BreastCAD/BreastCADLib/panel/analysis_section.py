"""The model, what it needs to know, the advanced settings and the Analyze button."""

from dataclasses import dataclass, replace
from functools import cache

import slicer

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.options import Option, Options, option, options_of
from BreastCADLogic.features.pretrained import weights
from BreastCADLogic.scoring.model_file import load_model

from ..scene import lesions, markups, results, views
from ..scene.packages import installDownloader
from ..scene.state import Case, parameters
from .controls import setChoices, setText
from .section import MODEL_FILES, Section
from .wording import modelTitle


@dataclass(frozen=True, kw_only=True)
class _Scoring(Options):
    prevalence: float | None = option(
        None,
        "exam",
        "Prevalence (%)",
        "How many of such lesions are malignant where you work. Empty: as among the model's own cases.",
        bounds=(0.1, 99.9),
    )
    covariate: float | None = option(None, "exam", "Covariate", "The model needs it of each patient.")


PREVALENCE, COVARIATE = options_of(_Scoring).values()


class AnalysisSection(Section):
    def setUp(self) -> None:
        self._prevalence = self.addForm(self.ui.prevalenceHolder, self._setPrevalence)
        self._covariates = self.addForm(self.ui.covariateHolder, self._setCovariate)
        self._advanced = self.addForm(self.ui.advancedHolder, self.panel.exam.setSetting)
        self.forms += self.panel.exam.forms
        self.ui.weightsFolderButton.whatsThis += f" {weights.FILE} of {weights.NAME}."

    def refresh(self, case: Case | None) -> None:
        ui, modality, training = self.ui, parameters().modality, parameters().training
        shipped, model = modality.shipped_models, case.model if case else None
        trained = training["file"] if training.get("modality") == modality.name else None
        offered = filter(None, [*(shipped if shipped[1:] else ()), trained, model])
        usual = "Shipped with BreastCAD" if shipped else "None: measurements and published rules"
        setChoices(ui.modelBox, {"": usual} | {each: modelTitle(each) for each in offered}, model)
        for control in (ui.modelBox, ui.modelButton, ui.prevalenceHolder, ui.surveyBox, ui.advancedHolder):
            control.enabled = bool(case) and not self.runner.blocker
        ui.surveyBox.visible, ui.surveyBox.checked = bool(modality.survey), case.survey if case else True
        ui.weightsRow.visible = bool(case and "pretrained" in case.options and not weights.installed())
        self.enable(ui.downloadButton)
        self.enable(ui.weightsFolderButton)

        self._prevalence.setOptions([PREVALENCE], case)
        self._prevalence.show({"prevalence": case and case.prevalence and 100 * case.prevalence})
        try:
            self._covariates.setOptions(_covariatesOf(model) if model else [], case)
        except InputError:  # Analyze says what is wrong with the file.
            self._covariates.setOptions([], case)
        self._covariates.show(case.covariates if case else {})
        self._advanced.setOptions(case.optionsFor("method", "processing") if case else [], case)
        self._advanced.show(case.settings if case else {})

        ui.analyzeButton.text, ui.analyzeButton.whatsThis = (
            ("Find lesions", "List what enhances most suspiciously.")
            if self._isSearch
            else ("Analyze", "Measure and score every ticked lesion.")
        )
        missing = self._missing(case)
        self.enable(ui.analyzeButton, (not missing, missing))
        setText(ui.missingLabel, "" if self.runner.blocker else missing)

    def onAnalyzeButton(self) -> None:
        markups.interactionNode().SwitchToViewTransformMode()
        for form in self.forms:
            form.finishTyping()
        if not self._missing(self.case):
            self._analyze(self.case)

    def search(self, case: Case) -> None:
        """Show the candidates of an exam that has just been opened, where the modality can find any."""
        if case.modality.detect and not (case.results or lesions.allLesions(case)):
            self._analyze(case)

    def measureAgain(self) -> None:
        """After a verdict on a candidate, since some figures, such as the total extent, span all lesions."""
        if lesions.chosenLesions(self.case):
            self._analyze(self.case)
        else:
            results.clear(self.case)
            self.logic.show(self.case)

    def onModelBox(self) -> None:
        self.logic.setModel(self.case, self.ui.modelBox.currentData)

    def onModelButton(self) -> None:
        if path := self.askForFile("Choose a model", MODEL_FILES):
            self.logic.setModel(self.case, path)

    def onSurveyBox(self) -> None:
        self.case.survey = self.ui.surveyBox.checked

    def onDownloadButton(self) -> None:
        if slicer.util.confirmOkCancelDisplay(weights.CONSENT, "BreastCAD"):
            installDownloader()
            self._installWeights(None)

    def onWeightsFolderButton(self) -> None:
        if folder := self.askForFolder("The folder of the weights"):
            self._installWeights(folder)

    @property
    def _isSearch(self) -> bool:
        return bool(parameters().modality.detect) and all(lesion.isEmpty for lesion in self.panel.lesions)

    def _missing(self, case: Case | None) -> str:
        """What stands between the case and its analysis."""
        if case is None:
            return "Pick or open an exam first."
        if invalid := [option for form in self.forms for option in form.invalid]:
            return f"Correct “{invalid[0].title}” first."
        # While the exam is being checked again, the problem may be about to go.
        if case.problem and self.runner.isIdle:
            return "The exam cannot be used yet: see the message above."
        if not case.examNodes:
            return "The exam is not in the scene. Open it first."
        chosen = [each for each in self.panel.lesions if not each.isEmpty and each.name not in case.leftOut]
        unmarked = "" if chosen or self._isSearch else "Mark or tick a lesion first."
        return next((lesion.problem for lesion in chosen if lesion.problem), unmarked)

    def _analyze(self, case: Case) -> None:
        def showResult(document: object) -> None:
            if self.panel.selected in case.measured and not views.showsProjection(case):
                views.showLesion(case, self.panel.selected)
            self.panel.foldSteps()

        self.runner.run(lambda: self.logic.analyze(case), showResult)

    def _installWeights(self, folder: str | None) -> None:
        done = "The pretrained weights are installed. Analyze again to use them."
        self.runner.run(lambda: self.logic.installWeights(folder), lambda _: self.runner.tell(done))

    def _setCovariate(self, name: str, value: str | float | None) -> None:
        stated = self.case.covariates | {name: value}
        self.case.covariates = {key: each for key, each in stated.items() if each is not None}

    def _setPrevalence(self, name: str, percent: float | None) -> None:
        self.case.prevalence = percent and percent / 100


@cache
def _covariatesOf(model: str) -> list[Option]:
    fields = []
    for name, levels in load_model(model).covariates.items():
        field = replace(COVARIATE, name=name, title=name.capitalize())
        fields.append(replace(field, kind="choice", choices=tuple(levels)) if levels else field)
    return fields
