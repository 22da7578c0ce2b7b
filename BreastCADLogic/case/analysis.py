"""Analysing a case. The library, the command, cohorts and the Slicer module all come through here."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import ChoiceNeededError, InputError
from ..core.progress import Progress, part_of, silent
from ..core.scores import ScoringContext
from ..imaging.parameter_map import ParameterMap
from ..modalities import load_modality
from ..scoring.model_file import Model
from .contract import Modality
from .exam import Exam, Lesion
from .lesions import check_marks, holds_marks, locate_lesions
from .marks import Outline
from .measurement import Measurement
from .merging import merge_maps, merge_views
from .multiparametric import add_companions, assessments_of
from .pyradiomics import add_extra_features, check_parameter_file
from .request import CaseRequest
from .results import CaseResult, LesionResult
from .scores import apply_models, choose_models
from .settings import Settings

CANDIDATES_FOUND = (
    "The computer found these candidates, and no reader has confirmed them. "
    "They are listed most suspicious first. Other lesions may be present."
)
NONE_FOUND = (
    "The computer found no candidate. That does not rule out a lesion: small, faint and "
    "non-enhancing ones are missed. Read the images, and mark any lesion that you see."
)
_Measured = tuple[LesionResult, list[ParameterMap]]


def analyze(request: CaseRequest, progress: Progress = silent, *, survey: bool = True) -> CaseResult:
    """Read, segment, measure and score a case, without writing anything.

    Parameters
    ----------
    request
        A DCE exam without marks is searched for candidates.
    progress
        Called with the share done, from 0 to 1, and the name of the step.
    survey
        False leaves out the whole-exam maps. No feature or score depends on them.

    Returns
    -------
    CaseResult
        Each lesion's mask, features and score, or the reason for none, and the maps.

    Raises
    ------
    InputError
        If the exam, a mark, a setting or the model cannot be used. The message names the cause.
    """
    exam = read_for_analysis(request, progress)
    return analyze_exam(exam, request, part_of(progress, 0.3, 1), survey=survey)


def read_for_analysis(request: CaseRequest, progress: Progress = silent) -> Exam:
    """`read_exam`, after refusing the marks and models that can be refused without the pixels."""
    check_marks(load_modality(request.modality), request.marks)
    check_parameter_file(settings_of(request))
    _models_of(request)
    progress(0, "Reading the exam")
    return read_exam(request)


def settings_of(request: CaseRequest) -> Settings:
    return load_modality(request.modality).settings().updated(request.settings)


def read_exam(request: CaseRequest) -> Exam:
    """Read a request's files, so that `analyze_exam` can try several marks or settings on them.

    Parameters
    ----------
    request
        Where the files hold several series that would do, its marks choose the one that they lie on.

    Returns
    -------
    Exam
        The modality's own kind, such as `DceExam`. Each of its `frames` is an `Image`.
    """
    if not request.inputs:
        raise InputError("No exam is given. Name its folder or files.")
    modality, settings = load_modality(request.modality), settings_of(request)
    try:
        exam = modality.read([Path(path) for path in request.inputs], settings)
    except ChoiceNeededError as undecided:
        for choice in undecided.choices if request.marks else ():
            exam = read_exam(dataclasses.replace(request, settings={**request.settings, **choice}))
            if holds_marks(modality, exam, request.marks):
                exam.found |= choice
                return exam
        raise
    exam.synthetic |= settings.synthetic
    return exam


def analyze_exam(
    exam: Exam, request: CaseRequest, progress: Progress = silent, *, survey: bool = True
) -> CaseResult:
    """`analyze` on an exam that is already read.

    Parameters
    ----------
    exam
        From `read_exam`, or a phantom's.
    request
        Its marks, settings and model are used. Its inputs are not looked at.
    progress, survey
        As for `analyze`.
    """
    models = _models_of(request)
    result = measure_exam(exam, request, progress, survey=survey)
    for lesion in result.lesions:
        apply_models(lesion, models, request.covariates)
        result.warnings += [f"{lesion.name}: {warning}" for warning in lesion.warnings]
    return result


def _models_of(request: CaseRequest) -> list[Model]:
    modality, settings = load_modality(request.modality), settings_of(request)
    return choose_models(modality, request.model, settings, request.prevalence, request.covariates)


def measure_exam(
    exam: Exam, request: CaseRequest, progress: Progress = silent, *, survey: bool = True
) -> CaseResult:
    """Everything but the scores."""
    modality, settings = load_modality(request.modality), settings_of(request)
    progress(0, "Finding the lesions")
    notes, warnings, candidates = list(exam.notes), list(exam.warnings), {}
    if request.marks:
        lesions = locate_lesions(modality, exam, request.marks, settings)
    else:
        check_marks(modality, request.marks)
        # What a reader says of one lesion must not spread over all that the computer finds.
        without_findings = settings.updated(dict.fromkeys(settings.recorded("lesion")))
        if settings != without_findings:
            warnings.append("The reader's findings are not used, since they name no candidate.")
            settings = without_findings
        candidates = _candidates(modality, exam, settings)
        lesions = list(candidates)
        notes.append(CANDIDATES_FOUND if lesions else NONE_FOUND)
    names = list(dict.fromkeys(lesion.name for lesion in lesions))
    if unknown := sorted(set(request.lesion_settings) - set(names)):
        known = ", ".join(names) or "none"
        raise InputError(f"Findings are given for {unknown[0]!r}, but the lesions are {known}.")

    results, lesion_maps = [], []
    for position, name in enumerate(names):
        progress(0.2 + 0.5 * position / len(names), f"Measuring {name}")
        views = [lesion for lesion in lesions if lesion.name == name]
        own_settings = settings.updated(request.lesion_settings.get(name, {}))
        is_measured = candidates and own_settings == settings
        result, maps = candidates[views[0]] if is_measured else _measure(modality, exam, views, own_settings)
        results.append(dataclasses.replace(result, name=name))
        lesion_maps += maps

    summary = modality.summarize(exam, lesions, settings) if modality.summarize else Measurement()
    whole = Measurement()
    if survey and modality.survey:
        progress(0.7, "Mapping the whole exam")
        whole = modality.survey(exam, lesions, settings)
    return CaseResult(
        case_id=_digest(exam),
        modality=modality.name,
        lesions=results,
        searched=not request.marks,
        maps=merge_maps(whole.maps, lesion_maps, exam),
        settings=settings.recorded() | exam.found,
        facts=summary.facts | whole.facts,
        landmarks=summary.landmarks,
        omitted=whole.omitted,
        notes=notes,
        warnings=warnings + whole.warnings,
        synthetic=exam.synthetic,
    )


def _candidates(modality: Modality[Any, Any], exam: Exam, settings: Settings) -> dict[Lesion, _Measured]:
    """What the modality finds, measured, and named in the order of the shipped model's probability.

    The order is the same whatever model is chosen, so a name means one lesion in every result.
    """
    assert modality.detect
    found, probability, models = {}, {}, choose_models(modality, None, settings)
    for mask in modality.detect(exam, settings):
        limits.LESION_BOX_VOXELS.check(mask.voxels.size, "A candidate")
        lesion = Lesion("A candidate", mask, Outline(mask, candidate=True))
        found[lesion] = _measure(modality, exam, [lesion], settings)
        scored = dataclasses.replace(found[lesion][0], warnings=[], scores=[], scores_withheld={})
        apply_models(scored, models)
        if scored.scores:
            probability[lesion] = scored.scores[0].probability
    # A withheld score is no sign of a benign lesion, so those without one stay in the order found.
    by_score = iter(sorted(probability, key=probability.__getitem__, reverse=True))
    ranked = enumerate((next(by_score) if lesion in probability else lesion for lesion in found), 1)
    return {dataclasses.replace(lesion, name=f"Candidate {rank}"): found[lesion] for rank, lesion in ranked}


def _measure(
    modality: Modality[Any, Any], exam: Exam, views: Sequence[Lesion], settings: Settings
) -> _Measured:
    by_view, maps = {}, []
    for lesion in views:
        measured = by_view[lesion.view] = modality.measure(exam, lesion, settings)
        measured.warnings += lesion.warnings
        add_extra_features(measured, modality, exam, lesion, settings)
        add_companions(measured, modality, exam, lesion.mask)
        maps += [dataclasses.replace(part, view=lesion.view) for part in measured.maps]
    merged, findings = merge_views(by_view), settings.recorded("lesion")
    result = LesionResult(
        name=views[0].name,
        candidate=any(lesion.mark.candidate for lesion in views),
        context=ScoringContext(
            modality=modality.name,
            lesion_type=(findings["lesion_type"] or "mass") if "lesion_type" in findings else "",
            method=settings.method() | merged.method,
            acquisition=exam.acquisition,
            synthetic=exam.synthetic,
        ),
        findings=findings,
        features=merged.features,
        omitted=merged.omitted,
        facts=merged.facts,
        assessments=assessments_of(modality, merged.features, settings),
        descriptors=modality.findings(merged.features, settings),
        unscorable=merged.unscorable,
        doubt=merged.doubt,
        warnings=merged.warnings,
        plots=merged.plots,
        view_features=[measured.features for measured in by_view.values()] if len(by_view) > 1 else [],
        masks={lesion.view: lesion.mask for lesion in views},
    )
    return result, maps


def _digest(exam: Exam) -> str:
    voxels = exam.frames[0].voxels
    sample = voxels[tuple(slice(None, None, size // 64 + 1) for size in voxels.shape)]
    return "case-" + hashlib.sha256(sample.astype("<f4").tobytes()).hexdigest()[:10]
