"""A lesion's result in a radiologist's words, the same in the report, the command and the panel."""

from collections.abc import Mapping

from ..core.formatting import format_measurement, format_percent
from ..core.scores import Score
from ..features.catalogue import MAX_DIAMETER
from ..modalities import catalogue_of, load_modality
from .measurement import Descriptor
from .results import LesionResult

LOCATION = "Location"
"""The fact that says where a lesion lies, starting with its side."""


def finding_text(lesion: LesionResult) -> str:
    """A paragraph to paste: location, type, size, descriptors, rules and probability."""
    terms = {each.key: each for each in lesion.descriptors}
    kind = terms.pop("lesion_type", None)
    what = f"{kind.term}{' (suggested)' * kind.suggested}" if kind else "lesion"
    what = what.replace("non-mass", "non-mass enhancement")
    if size := size_text(lesion):
        what = f"{size} {what}"
    what += ", found by the computer and not confirmed" * lesion.candidate
    sentences = [f"{lesion.facts[LOCATION]}: {what}" if LOCATION in lesion.facts else what]
    if stated := [_described(each) for each in terms.values() if not each.suggested]:
        sentences.append(", ".join(stated))
    if suggested := [_described(each) for each in terms.values() if each.suggested]:
        sentences.append(f"Suggested by the computer: {', '.join(suggested)}")
    sentences += [f"{each.title}: {each.value}" for each in lesion.assessments if each.complete]
    if lesion.scores:
        sentences.append(score_text(lesion.scores[0]))
    elif lesion.scores_withheld:
        sentences.append("No probability can be given, which does not mean that it is benign")
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def size_text(lesion: LesionResult) -> str:
    """The largest diameter; empty where the pixel size is unknown."""
    diameter_mm = lesion.features.get(MAX_DIAMETER.key)
    return "" if diameter_mm is None else format_measurement(diameter_mm, "mm")


def score_text(score: Score) -> str:
    what = "Synthetic score from a model of phantoms" if score.synthetic else "Probability of malignancy"
    band = f", in the range of BI-RADS {score.category}" if score.category else ""
    probability, prevalence = format_percent(score.probability), format_percent(score.prevalence)
    return f"{what} {probability} at a prevalence of {prevalence}{band}"


def main_measurements(lesion: LesionResult) -> dict[str, str]:
    """The headline features that were measured, as text by title, each with its interval if it has one."""
    shown = {}
    for key, feature in catalogue_of(lesion.context.modality).items():
        value = lesion.features.get(key)
        low, high = [lesion.features.get(name) for name in feature.interval] or (None, None)
        if feature.headline and value is not None and low is not None and high is not None:
            shown[feature.title] = format_measurement(value, feature.unit, (low, high))
        elif feature.headline:
            parts = [format_measurement(value, feature.unit)] if value is not None else []
            parts += [f"at least {format_measurement(low, feature.unit)}"] if low is not None else []
            shown |= {feature.title: ", ".join(parts)} if parts else {}
    return shown | headline_facts(lesion.context.modality, lesion.facts)


def headline_facts(modality: str, facts: Mapping[str, str]) -> dict[str, str]:
    """Those that are shown with the main measurements."""
    titles = load_modality(modality).headline_facts
    return {title: fact for title, fact in facts.items() if title.startswith(titles)}


def omissions(modality: str, omitted: Mapping[str, str], *, main: bool = False) -> dict[str, list[str]]:
    """The titles of what was not measured, by reason. With `main`, of the main measurements alone."""
    titles: dict[str, list[str]] = {}
    for key, reason in omitted.items():
        feature = catalogue_of(modality).get(key)
        if not main or (feature and feature.headline):
            unlisted = f"the {key.removeprefix('maps.')} map" if key.startswith("maps.") else key
            titles.setdefault(reason, []).append(feature.title if feature else unlisted)
    return titles


def _described(descriptor: Descriptor) -> str:
    return f"{descriptor.key.replace('_', ' ')} {descriptor.term}"
