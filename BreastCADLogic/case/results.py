"""The result of a case."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..core.scores import Score, ScoringContext
from ..imaging.mask import Mask
from ..imaging.parameter_map import ParameterMap
from .measurement import Assessment, Descriptor, Plot


@dataclass(kw_only=True, eq=False)
class LesionResult:
    """One lesion's masks, features and score. `omitted` says, by key, why a feature has no value."""

    name: str
    candidate: bool = False
    """The computer found it, and no reader has accepted it."""
    context: ScoringContext
    findings: dict[str, Any]
    """The settings of role "lesion"."""
    features: dict[str, float | None]
    """With several views, the mean over those in which each was measured."""
    omitted: dict[str, str]
    facts: dict[str, str]
    """Results in words, by title, such as its location."""
    assessments: list[Assessment]
    """The outcomes of published rules, such as the curve type."""
    descriptors: list[Descriptor] = field(default_factory=list)
    unscorable: str = ""
    """Why no model may score it."""
    doubt: str = ""
    """Why it failed the input check. The shipped models then give no score, and others a warning."""
    fingerprint: str = ""
    """In a cohort, the `image_fingerprint` of its exam, by which training finds copies."""
    warnings: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    scores_withheld: dict[str, str] = field(default_factory=dict)
    """Why a model gave no score, by its name."""
    plots: list[Plot]
    view_features: list[dict[str, float | None]] = field(default_factory=list)
    """Each view's own features, where there are several."""
    masks: dict[int, Mask]
    """By view."""


@dataclass(kw_only=True, eq=False)
class CaseResult:
    """What `analyze` returns: the lesions, the maps, and how the exam was read."""

    case_id: str
    """A digest of some pixels: it keeps one exam's lesions together in tables and names nobody."""
    modality: str
    lesions: list[LesionResult]
    searched: bool = False
    """Nothing was marked, so the lesions are candidates, most suspicious first. There may be none."""
    maps: list[ParameterMap]
    settings: dict[str, Any]
    """All settings as used, with what the reader found filled in."""
    facts: dict[str, str]
    landmarks: dict[str, list[float]] = field(default_factory=dict)
    """Points of the anatomy in LPS mm, by name, such as "Left nipple"."""
    omitted: dict[str, str]
    """Whole-exam maps that could not be made."""
    notes: list[str]
    """Choices and assumptions, such as which series were read."""
    warnings: list[str]
    synthetic: bool


def measuring_warnings(warnings: Iterable[str], lesions: Iterable[LesionResult]) -> list[str]:
    """Those of `warnings` that hold whichever model scores the lesions."""
    of_models: list[str] = []
    for lesion in lesions:
        of_models += lesion.scores_withheld.values()
        of_models += (text for score in lesion.scores for text in score.warnings)
    return [warning for warning in warnings if not warning.endswith(tuple(of_models))]
