"""What a reader is told without a trained model: the curve type, suggested findings and the Kaiser score."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from ..case.measurement import Assessment, Descriptor
from .settings import DceSettings
from .timeline import LEAST_ENHANCEMENT_PERCENT, PLATEAU_PERCENT

Features = Mapping[str, float | None]

CURVE_TYPES = ("persistent", "plateau", "washout")
EARLY_KEY = "dce.worst.early_enhancement_percent"
LATE_CHANGE_KEY = "dce.worst.late_change_percent"
FINDINGS: dict[str, tuple[object, ...]] = {
    "root_sign": (False, True),
    "margin": ("circumscribed", "irregular"),
    "internal_enhancement": ("homogeneous", "heterogeneous"),
    "oedema": (False, True),
}
EVIDENCE = "Suggested from the outline and the subtraction. The rules were checked on simulations only."


def kaiser_scores(curve: str | None, settings: DceSettings) -> list[int]:
    """Every Kaiser score that is still possible, rising.

    Parameters
    ----------
    curve : str or None
        "persistent", "plateau" or "washout"; None if unknown.
    settings : DceSettings
        The findings that the reader has stated so far.
    """
    return sorted(set(_outcomes(curve, vars(settings)).values()))


def assess(features: Features, settings: DceSettings) -> list[Assessment]:
    """The curve type and the Kaiser score."""
    initial, change = features.get(EARLY_KEY), features.get(LATE_CHANGE_KEY)
    if initial is None or change is None:
        reason = "The exam gives no curve that could show washout."
        unknown = Assessment("curve_type", "Curve type", "not measured", reason, complete=False)
        return [unknown, _kaiser_assessment(None, features, settings)]
    if max(initial, (100 + initial) * (1 + change / 100) - 100) < LEAST_ENHANCEMENT_PERCENT:
        reason = f"The lesion enhances by less than {LEAST_ENHANCEMENT_PERCENT}%."
        return [
            Assessment("curve_type", "Curve type", "not enhancing", reason),
            Assessment("kaiser_score", "Kaiser score", "not applicable", reason, complete=False),
        ]
    speed = "slow" if initial < 50 else "medium" if initial <= 100 else "rapid"
    # Rounded onto the limit of a plateau, a change would seem to contradict its curve type.
    shown = f"{change:+.1f}" if abs(round(change)) == PLATEAU_PERCENT else f"{round(change):+}"
    explanation = (
        f"The worst curve has {speed} initial enhancement ({initial:.0f}%); "
        f"its signal then changes by {shown}% to the last frame."
    )
    curve = "plateau" if abs(change) <= PLATEAU_PERCENT else "persistent" if change > 0 else "washout"
    measured = Assessment("curve_type", "Curve type", curve, explanation)
    return [measured, _kaiser_assessment(curve, features, settings)]


def suggest_findings(features: Features) -> list[Descriptor]:
    """Mass or non-mass, shape, margin and internal enhancement, from the `dce.pattern.` features."""
    pattern: dict[str, Any] = {key.removeprefix("dce.pattern."): value for key, value in features.items()}
    if pattern.get("heterogeneity") is None or pattern.get("roughness") is None:
        return []
    spiculated = pattern["spicule_share"] > 0.045
    mass = pattern["ellipsoid_overlap"] > 0.82 or (spiculated and pattern["solidity"] > 0.8)
    terms = {"lesion_type": "mass" if mass else "non-mass"}
    # A reader who has called it non-mass has no use for a shape or a margin.
    if mass and features.get("shape.irregularity") is not None:
        regular = not spiculated and pattern["ellipsoid_overlap"] > 0.86
        terms["shape"] = "irregular" if not regular else "round" if pattern["axis_ratio"] > 0.75 else "oval"
        rough = pattern["roughness"] > 0.085
        terms["margin"] = "spiculated" if spiculated else "irregular" if rough else "circumscribed"
    uneven = "heterogeneous" if pattern["heterogeneity"] > 0.18 else "homogeneous"
    terms["internal_enhancement"] = "rim" if mass and pattern["centre_ratio"] < 0.6 else uneven
    return [Descriptor(key, term, evidence=EVIDENCE) for key, term in terms.items()]


def _kaiser_assessment(curve: str | None, features: Features, settings: DceSettings) -> Assessment:
    outcomes = _outcomes(curve, vars(settings))
    scores = set(outcomes.values())
    if len(scores) == 1:
        (score,) = scores
        category = "2/3" if score < 5 else "4" if score < 8 else "5"
        return Assessment("kaiser_score", "Kaiser score", str(score), f"Suggests BI-RADS {category}.")
    # A finding matters if two outcomes differ in it alone.
    deciding = [
        name.replace("_", " ")
        for place, name in enumerate(["curve_type", *FINDINGS])
        if len({(case[:place], case[place + 1 :], score) for case, score in outcomes.items()})
        > len({(case[:place], case[place + 1 :]) for case in outcomes})
    ]
    prompt = f"Still needed: {', '.join(deciding)}. The score can be {_either(scores)}"
    suggested = {each.key: vars(settings)[each.key] or each.term for each in suggest_findings(features)}
    if (narrowed := set(_outcomes(curve, vars(settings) | suggested).values())) < scores:
        prompt += f"; with the suggested findings, {_either(narrowed)}"
    return Assessment("kaiser_score", "Kaiser score", "incomplete", f"{prompt}.", complete=False)


def _outcomes(curve: str | None, stated: Mapping[str, Any]) -> dict[tuple[object, ...], int]:
    if stated["margin"] == "spiculated":
        stated = {**stated, "root_sign": True}
    findings = [options if stated[name] is None else (stated[name],) for name, options in FINDINGS.items()]
    return {case: _score(*case) for case in product([curve] if curve else CURVE_TYPES, *findings)}


def _score(curve: object, root_sign: object, margin: object, internal: object, oedema: object) -> int:
    if root_sign:
        if curve == "persistent":
            return 6
        return (10 if oedema else 7) if curve == "plateau" else (11 if oedema else 9)
    if curve == "washout":
        return 4 if internal == "homogeneous" else 8
    if curve == "plateau":
        return 5 if margin == "irregular" else 2
    return 3 if margin == "irregular" else 1


def _either(scores: set[int]) -> str:
    *others, last = map(str, sorted(scores))
    return " or ".join(filter(None, [", ".join(others), last]))
