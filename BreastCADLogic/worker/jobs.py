"""What the Slicer module asks of the worker. Whatever Slicer does not bundle is imported by its job."""

import dataclasses
import secrets
import shutil
from collections.abc import Mapping, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

import numpy as np

from .. import comparison, learning
from ..case.analysis import analyze_exam, read_exam, settings_of
from ..case.exam import Exam
from ..case.lesions import locate_lesions, marks_in
from ..case.marks import Mark, MaskFile, Outline
from ..case.request import CaseRequest
from ..case.result_files import plain_json, result_to_json
from ..comparison import Comparison, ComparisonSettings
from ..core.errors import ChoiceNeededError, InputError
from ..core.progress import Progress, part_of
from ..features.pretrained import weights
from ..files.marks.masks import write_segmentation
from ..files.volumes.images import write_frames
from ..imaging.alignment import align_mask
from ..imaging.grid import Grid
from ..learning import EvaluationSettings, TrainingSettings
from ..modalities import load_modality
from .handover import Analysis, CohortRun, Description, Handover, grid_to_json, write_pictures
from .matching import scene_order


class Jobs:
    """Keeps the last exam that it read."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._key: object = None
        self._exam: Exam | None = None
        self._reading = ""
        self._helper = futures.ThreadPoolExecutor(1)

    def inspect(self, case: Handover) -> tuple[Description, str]:
        """What the reader found, and a word that changes whenever the exam is read anew."""
        exam, modality = self._read(case), load_modality(case.request.modality)
        description = Description(
            found=plain_json(exam.found),
            acquisition=plain_json(exam.acquisition),
            notes=exam.notes,
            warnings=exam.warnings,
            synthetic=bool(exam.synthetic),
            grids=[grid_to_json(frame.grid) for frame in exam.frames[: modality.view_count(exam)]],
            frame_count=len(exam.frames),
            backdrop=int(modality.backdrop(exam)) if modality.backdrop else 0,
            order=None,
            has_dicom=bool(exam.sources),
        )
        return description, self._reading

    def order(self, case: Handover, samples: list[np.ndarray], grid: Grid | None) -> list[int] | None:
        return scene_order(samples, grid, self._read(case).frames)

    def frames(self, case: Handover, *, reverse_slices: bool) -> list[np.ndarray]:
        return [pixels[:: -1 if reverse_slices else 1] for pixels in self._read(case).stored_frames()]

    def settle(self, request: CaseRequest) -> dict[str, Any]:
        """The settings that the marks decide, such as which of two slabs is read."""
        try:
            read_exam(dataclasses.replace(request, marks=()))
        except ChoiceNeededError as undecided:
            found = read_exam(request).found
            return {name: found[name] for name in undecided.choices[0]}
        return {}

    def marks_in_files(self, case: Handover) -> list[Mark]:
        """The request's marks, with the outlines, points, boxes or ellipses of each file in its place."""
        request, exam = self._prepared(case)
        modality = load_modality(request.modality)
        return [own for mark in request.marks for own in marks_in(mark, modality, exam, [])]

    def analyze(self, case: Handover, *, survey: bool) -> Analysis:
        request, exam = self._prepared(case)
        result = analyze_exam(exam, request, part_of(self._progress, 0.1, 1), survey=survey)
        outlines = [
            Outline(mask, name=lesion.name, view=view)
            for lesion in result.lesions
            for view, mask in lesion.masks.items()
        ]
        return Analysis(result_to_json(result), [part.image for part in result.maps], outlines)

    def report(self, case: Handover, out: Path, *, survey: bool, html: bool = True) -> Path:
        from ..jobs import REPORT_FILE, run_case

        request, exam = self._prepared(case)
        run_case(request, out, report=html, survey=survey, exam=exam, progress=self._progress)
        return out / REPORT_FILE

    def export_dicom(self, case: Handover, folder: Path) -> None:
        from ..export.dicom import export_dicom

        request, exam = self._prepared(case)
        result = analyze_exam(exam, request, part_of(self._progress, 0, 0.5), survey=False)
        self._progress(0.5, "Exporting DICOM")
        export_dicom(result, exam, folder)

    def phantom(self, modality: str, folder: Path, seed: int, malignant: bool) -> CaseRequest:
        self._progress(0, "Making the phantom")
        folder.mkdir(exist_ok=True)
        return load_modality(modality).write_phantom(folder, seed, malignant)

    def copy(self, case: Handover, folder: Path, temporary_files: Sequence[str]) -> CaseRequest:
        """Write one lesion's pixels and marks without any header, and the files of the settings named."""
        request, exam = self._prepared(case)
        modality, marks = load_modality(request.modality), list(request.marks)
        if len(marks) != modality.view_count(exam):
            raise InputError(f"Mark {marks[0].name} in every view before adding it to a cohort.")
        self._progress(0.3, "Copying the exam")
        folder.mkdir(parents=True)
        if modality.frame_axis:
            inputs = [folder / "exam.nrrd"]
            write_frames(exam.frames, inputs[0], synthetic=exam.synthetic)
        else:
            inputs = write_pictures(exam.stored_frames(), folder, exam.synthetic)
        # A cohort's row holds one kind of mark.
        if any(mark.kind == "mask" or mark.kind != marks[0].kind for mark in marks):
            for index, lesion in enumerate(locate_lesions(modality, exam, marks, settings_of(request))):
                path = folder / f"lesion{lesion.view + 1}.seg.nrrd"
                write_segmentation({lesion.name: lesion.mask}, path)
                marks[index] = MaskFile(path, name=lesion.name, view=lesion.view)
        settings = {**request.settings, **exam.found}
        for name in temporary_files:
            settings[name] = Path(shutil.copy(settings[name], folder / f"{name}.nrrd"))
        return dataclasses.replace(request, inputs=inputs, marks=marks, settings=settings)

    def write_row(self, path: Path, case_id: str, patient_id: str, label: int, request: CaseRequest) -> None:
        from ..cohort.sheet import CohortCase, write_cases

        row = CohortCase(case_id, patient_id, label, request, carried={"modality": request.modality})
        write_cases(path, [row])

    def cohort_case(self, modality: str, sheet: Path, case_id: str, **options: Any) -> CaseRequest:
        from ..cohort.sheet import read_cases

        for case in read_cases(modality, sheet, **options):
            if case.case_id == case_id:
                return case.request
        raise InputError(f"{sheet.name} has no case {case_id} any more. Run the cohort again.")

    def run_cohort(
        self, modality: str, sheet: Path, out: Path, options: Mapping[str, Any], columns: Sequence[str]
    ) -> CohortRun:
        """Those of `columns` that the sheet has go into the feature table."""
        from ..cohort.run import run_cohort
        from ..files.tables.sheet import read_sheet

        notes: list[str] = []
        if columns:
            kept = filter(read_sheet(sheet, ("case_id", "image")).heading, columns)
            options = {"keep": list(kept), **options}
        run = run_cohort(modality, sheet, out, progress=self._progress, announce=notes.append, **options)
        return CohortRun(
            features=str(run.features),
            measured=run.measured,
            reused=run.reused,
            failures=run.failures,
            warnings=run.warnings,
            notes=notes,
        )

    def study(
        self, table: Path, models: Sequence[str], out: Path, settings: TrainingSettings | EvaluationSettings
    ) -> list[str]:
        """Train, or evaluate `models`. Replies with the main results, a sentence each."""
        if isinstance(settings, TrainingSettings):
            return learning.summary_lines(learning.train([table], out, settings, self._progress).validation)
        evaluation = learning.evaluate([table], models, out, settings, self._progress)
        return learning.summary_lines(evaluation.validation)

    def compare(self, earlier: Path, later: Path, out: Path, settings: ComparisonSettings) -> Comparison:
        return comparison.compare(earlier, later, out, settings, self._progress)

    def install_weights(self, folder: Path | None) -> Path:
        return weights.download(folder, self._progress)

    def _read(self, case: Handover) -> Exam:
        """A new exam is prepared for analysis while the scene loads it and the user marks it."""
        request, origin = case.request, case.origin
        key = request.modality, list(request.inputs), reading_settings(request), case.token
        if self._exam is None or key != self._key:
            self._progress(0, "Reading the exam")
            self._wait_for_helper()
            self._exam = None  # Two exams need not fit in memory.
            exam = read_exam(request)
            exam.synthetic |= origin.get("synthetic", False)
            if "notes" in origin:
                exam.acquisition, exam.notes = exam.acquisition | origin["acquisition"], origin["notes"]
            exam.warnings = list(dict.fromkeys(origin.get("warnings", []) + exam.warnings))
            self._exam, self._key, self._reading = exam, key, secrets.token_hex()
            if prepare := load_modality(request.modality).prepare:
                self._helper.submit(prepare, exam, settings_of(request))  # An analysis meets any error anew.
        return self._exam

    def _prepared(self, case: Handover) -> tuple[CaseRequest, Exam]:
        """The request with its outlines on the exam's grids, and the exam."""
        exam = self._read(case)
        self._wait_for_helper()
        grids = [frame.grid for frame in exam.frames]
        marks = [
            dataclasses.replace(mark, mask=align_mask(mark.mask, grids[mark.view or 0], mark.name))
            if isinstance(mark, Outline)
            else mark
            for mark in case.request.marks
        ]
        return dataclasses.replace(case.request, marks=marks), exam

    def _wait_for_helper(self) -> None:
        self._helper.submit(lambda: None).result()


def reading_settings(request: CaseRequest) -> dict[str, Any]:
    """The settings that a reader looks at. No other is worth reading the exam again for."""
    settings = settings_of(request)
    choices = {name: getattr(settings, name, None) for name in ("series", "synthetic")}
    return settings.recorded("exam") | choices
