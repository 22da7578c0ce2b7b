"""The module's jobs on several cases, on top of those on one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from BreastCADLogic.comparison import Comparison, ComparisonSettings
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.learning.settings import EvaluationSettings, TrainingSettings
from BreastCADLogic.scoring.model_file import load_model
from BreastCADLogic.worker.jobs import Jobs
from BreastCADLogic.worker.process import Steps

from . import folders, results, state, validation
from .case_logic import CaseLogic
from .state import Case
from .task import asTask

Summary = dict[str, Any]


class Logic(CaseLogic):
    """Everything that the panel can do."""

    @asTask
    def addToCohort(
        self, case: Case, lesionName: str, sheet: str | Path, *, patientId: str, malignant: bool
    ) -> Steps[int]:
        """Copy an analysed lesion beside the sheet and give it a row. The result is the number of rows."""
        sheet, patientId = Path(sheet).absolute(), patientId.strip()
        if results.staleReason(case) or lesionName not in case.analyzed.get("outlines", ()):
            raise InputError(f"Analyze {lesionName} as it now is before adding it to a cohort.")
        if not patientId:
            raise InputError("Give the patient's study code: validation keeps each patient on one side.")
        caseId = folders.entryId(sheet, case.modalityName, case.results["case_id"], lesionName, patientId)
        exam = yield from self._request(case, lesionName)
        with folders.newEntry(sheet, caseId) as (folder, rowFile):
            copy = yield from self.worker.run(Jobs.copy, exam, folder, list(case.companions))
            yield from self.worker.run(Jobs.write_row, rowFile, caseId, patientId, int(malignant), copy)
            rowCount = folders.mergeRow(sheet, rowFile)
        state.parameters().sheet = str(sheet)
        return rowCount

    @asTask
    def runCohort(self, modality: str, sheet: str | Path, **options: Any) -> Steps[Summary]:
        """Measure every case of the sheet. `options` are those of the library's `run_cohort`.

        The result holds `features`, `measured`, `reused`, `failures` and `notes`.
        """
        return self._runCohort(modality, Path(sheet).absolute(), options)

    @asTask
    def train(self, modality: str, sheet: str | Path, **settings: Any) -> Steps[Summary]:
        """Measure what is new in the sheet, then train and validate. `settings` are `TrainingSettings`.

        The result holds the model's `file`, `auc`, `auc_ci`, `roc` and `tables`, as does `evaluate`'s.
        """
        chosen = TrainingSettings().updated(settings)
        columns = [*chosen.covariates.split(","), *chosen.categorical.split(",")]
        chosen = replace(chosen, test=chosen.test and chosen.test.absolute())
        return self._study(modality, Path(sheet).absolute(), chosen, columns)

    @asTask
    def evaluate(
        self, modality: str, sheet: str | Path, models: Sequence[str | Path], **settings: Any
    ) -> Steps[Summary]:
        """Measure what is new in the sheet, then judge models on it. `settings` are `EvaluationSettings`."""
        chosen, sources = EvaluationSettings().updated(settings), list(map(folders.modelSource, models))
        columns = [name for source in sources for name in load_model(source).covariates]
        return self._study(modality, Path(sheet).absolute(), chosen, columns, sources)

    @asTask
    def compare(
        self, earlier: Case | str | Path, later: Case | str | Path, out: str | Path, **settings: Any
    ) -> Steps[Comparison]:
        """Write what `breastcad compare` writes. Each visit is an analysed case, or a folder of results."""
        chosen = ComparisonSettings().updated(settings)
        if earlier == later:
            raise InputError("Choose two different visits.")
        with TemporaryDirectory(dir=self.worker.folder, ignore_cleanup_errors=True) as scratch:
            before = yield from self._resultsFolder(earlier, Path(scratch, "earlier"))
            after = yield from self._resultsFolder(later, Path(scratch, "later"))
            with folders.clearedIfCancelled(out) as folder:
                return (yield from self.worker.run(Jobs.compare, before, after, folder, chosen))

    @asTask
    def installWeights(self, folder: str | Path | None = None) -> Steps[Path]:
        """Install the pretrained weights from a folder, or else download them without asking."""
        return self.worker.run(Jobs.install_weights, Path(folder).absolute() if folder else None)

    @asTask
    def openCohortCase(self, caseId: str) -> Steps[Case]:
        """Open a case of the cohort that was last run, with its marks."""
        if not (cohort := state.parameters().cohort):
            raise InputError("No cohort has been run in this scene.")
        options = {name: cohort["options"].get(name) for name in ("settings", "positive_label")}
        sheet = Path(cohort["sheet"])
        request = yield from self.worker.run(Jobs.cohort_case, cohort["modality"], sheet, caseId, **options)
        return (yield from self._open(request))

    def _resultsFolder(self, visit: Case | str | Path, scratch: Path) -> Steps[Path]:
        if not isinstance(visit, Case):
            return Path(visit).absolute()
        if not visit.results or results.staleReason(visit):
            raise InputError(f"Analyze {visit.name} as it now is before comparing it.")
        exam = yield from self._request(visit)
        yield from self.worker.run(Jobs.report, exam, scratch, survey=True, html=False)
        return scratch

    def _study(
        self,
        modality: str,
        sheet: Path,
        settings: TrainingSettings | EvaluationSettings,
        columns: list[str],
        models: Sequence[str] = (),
    ) -> Steps[Summary]:
        """Run the cohort with the sheet's `columns`, then train or evaluate into a new folder."""
        kind = "model" if isinstance(settings, TrainingSettings) else "evaluation"
        options = {name: getattr(settings, name, None) for name in ("positive_label", "workers")}
        columns = [name.strip() for name in columns + settings.subgroups.split(",") if name.strip()]
        table = Path((yield from self._runCohort(modality, sheet, options, columns))["features"])
        # The feature table's labels are plain words, whatever the sheet's were.
        settings = replace(settings, positive_label=None)
        # Never over an earlier model: saved results name theirs by its path.
        with folders.clearedIfCancelled(folders.unusedPath(folders.beside(sheet, kind))) as out:
            summary = yield from self.worker.run(Jobs.study, table, models, out, settings)
        validation.load(out, modality=modality, sheet=str(sheet), summary=summary)
        return state.parameters().training

    def _runCohort(
        self, modality: str, sheet: Path, options: dict[str, Any], columns: Sequence[str] = ()
    ) -> Steps[Summary]:
        # With the method of the panel's cases, so that a model trained here can score them.
        options = {"settings": state.parameters().usual.get(modality, {}).get("settings", {})} | options
        with folders.clearedIfCancelled(folders.beside(sheet, "results")) as out:
            summary = yield from self.worker.run(Jobs.run_cohort, modality, sheet, out, options, columns)
        parameters = state.parameters()
        parameters.sheet = str(sheet)
        parameters.cohort = {**summary, "modality": modality, "sheet": str(sheet), "options": options}
        return parameters.cohort
