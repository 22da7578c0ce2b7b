"""Uses a modality's term models: withholds the score where there is no lesion, and suggests descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.feature import Feature
from ..features.pretrained.weights import is_pretrained
from ..scoring.terms import TISSUE, TermModel, shipped_term_model
from .measurement import Descriptor, LesionMeasurement


@dataclass(frozen=True)
class TermReader:
    embedded_model: str
    fused_model: str
    pictures: str
    """What the models learnt from, such as "mammograms"."""
    no_lesion: str
    """The sentence for a mark on normal tissue."""

    @property
    def feature(self) -> Feature:
        return Feature(
            f"{self.embedded_model}.quality.lesion_likeness",
            "Likeness to a lesion",
            "",
            "Below 0, the mark looks like normal tissue. Its scale differs between releases.",
            "quality",
            own_definition=True,
            trainable=False,
        )

    def _model(self, features: Mapping[str, float | None]) -> TermModel:
        fused = any(map(is_pretrained, features))
        return shipped_term_model(self.fused_model if fused else self.embedded_model)

    def check(self, measured: LesionMeasurement, *, unfamiliar: bool = False) -> str:
        """Add `feature`, and return why the shipped models cannot judge this mark, if they cannot."""
        model = self._model(measured.features)
        if (values := model.values(measured.features)) is None:
            measured.omit([self.feature.key], "Too few features were measured.")
            return ""
        lesion, normal = model.questions[TISSUE].scores(model.inputs(values))
        reasons = [self.no_lesion] * int(normal >= lesion)
        if unfamiliar or model.unfamiliar(values):
            reasons.append(f"The picture here is unlike the {self.pictures} that the models learnt from.")
            measured.omit([self.feature.key], reasons[-1])
        else:
            measured.add({self.feature.key: lesion - normal})
        return " ".join(reasons)

    def suggest(self, features: Mapping[str, float | None]) -> list[Descriptor]:
        """For a mark that passed the check, each likeliest term that agreed well enough with readers."""
        model = self._model(features)
        if (features.get(self.feature.key) or 0) <= 0 or (values := model.values(features)) is None:
            return []
        suggested = []
        for key, question in model.questions.items():
            term = question.terms[question.scores(model.inputs(values)).argmax()]
            if kappa := question.kappas.get(term):
                evidence = f"Out of fold, this term agreed with readers with a kappa of {kappa:.2f}."
                suggested.append(Descriptor(key, term, evidence=evidence))
        return suggested
