"""Rebuilds the shipped mammography models, and the figures on their cards, from CBIS-DDSM's masses."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...case.feature_rows import RowIdentity
from ...case.results import LesionResult
from ...core.feature import keys_of
from ...core.progress import Progress, part_of
from ...learning.settings import TrainingSettings
from ...learning.training import train_table
from ...mammography.catalogue import PREFIX, PRETRAINED
from ...mammography.measure import OWN_FEATURES
from ...mammography.modality import EMBEDDED_MODEL, FUSED_MODEL, PAPER_MODEL
from ...scoring.model import Model
from ...scoring.terms import LESION, NORMAL, TISSUE
from ..recipe import Card, Recipe, table_of
from ..terms import Readings, build_term_model
from .cards import WHOLE_BREAST, card_figures
from .views import measure_mass, measure_normal_tissue, measure_whole_films, read_views

ORIGIN = (
    "CBIS-DDSM (Sawyer-Lee et al. 2016), training split: masses on scanned film from the United States, "
    "at reduced resolution."
)
# The published fifty add nothing to these, and need a distinct mass.
_AROUND_OUTLINE = [
    f"{PREFIX}{family}.*" for family in ("outline", "convergence", "strands", "density", "profile")
]
_OWN_KEYS = [each.key for each in OWN_FEATURES if each.key.startswith(PREFIX) and each.trainable]
MASSES_WITHHELD = 0.024
MODELS = (
    TrainingSettings(
        name=FUSED_MODEL, origin=ORIGIN, include=",".join([*_AROUND_OUTLINE, "*.dinov2.*"]), workers=1
    ),
    TrainingSettings(name=EMBEDDED_MODEL, origin=ORIGIN, include=",".join(_AROUND_OUTLINE), workers=1),
    TrainingSettings(name=PAPER_MODEL, origin=ORIGIN, protocol="buchbinder", workers=1),
)
TERM_KEYS = {FUSED_MODEL: [*_OWN_KEYS, *keys_of(PRETRAINED)], EMBEDDED_MODEL: _OWN_KEYS}
# Today's term for each of the readers' words, the most suspicious first. A lobulated mass is now called oval.
_TERMS = {
    "shape": ("shape", {"IRREGULAR": "irregular", "LOBULATED": "oval", "OVAL": "oval", "ROUND": "round"}),
    "margin": (
        "margins",
        {
            "SPICULATED": "spiculated",
            "ILL_DEFINED": "indistinct",
            "MICROLOBULATED": "microlobulated",
            "OBSCURED": "obscured",
            "CIRCUMSCRIBED": "circumscribed",
        },
    ),
}


def _build(sheet: Path, out: Path, progress: Progress) -> Iterator[tuple[Model, Card]]:
    views, masses = read_views(sheet), []
    for done, (_, view) in enumerate(views.iterrows()):
        progress(0.5 * done / len(views), "Measuring the masses")
        masses.append(measure_mass(view))
    progress(0.5, "Measuring normal tissue")
    normal = list(measure_normal_tissue(views, np.random.default_rng(0)))
    normal += measure_whole_films(views, sheet.with_name("originals"), np.random.default_rng(0))
    yield from train_models(views, masses, normal, out, part_of(progress, 0.7, 1))


def train_models(
    views: pd.DataFrame,
    masses: Sequence[LesionResult],
    normal: Sequence[tuple[str, LesionResult]],
    out: Path,
    progress: Progress,
) -> Iterator[tuple[Model, Card]]:
    table = table_of(zip(map(_identity, views.to_dict("records")), masses, strict=True))
    readings = readings_of(views, masses, normal)
    for done, settings in enumerate(MODELS):
        training = train_table(
            table, settings, part_of(progress, done / len(MODELS), (done + 1) / len(MODELS))
        )
        card = card_figures(training)
        if keys := TERM_KEYS.get(settings.name):
            card |= build_term_model(settings.name, keys, readings, out)
        yield training.model, card


def _identity(view: dict) -> RowIdentity:
    """The views of a breast with one mass are one lesion; others cannot be paired."""
    lesion = WHOLE_BREAST + view["side"] if view["masses_on_film"] == 1 else view["case_id"]
    birads = "" if pd.isna(view["birads"]) else int(view["birads"])
    return RowIdentity(
        view["case_id"], view["patient_id"], lesion, int(view["label"] == "malignant"), {"birads": birads}
    )


def readings_of(
    views: pd.DataFrame, masses: Sequence[LesionResult], normal: Sequence[tuple[str, LesionResult]]
) -> Readings:
    normal = [(patient, mark) for patient, mark in normal if not mark.unscorable]
    terms = {TISSUE: np.repeat([LESION, NORMAL], [len(masses), len(normal)])}
    for key, (column, words) in _TERMS.items():
        read = [
            next((words[word] for word in words if word in text), "") for text in views[column].fillna("")
        ]
        terms[key] = np.array(read + [""] * len(normal))
    features = pd.DataFrame([mark.features for mark in (*masses, *(mark for _, mark in normal))], dtype=float)
    patients = pd.factorize(np.array([*views["patient_id"], *(patient for patient, _ in normal)]))[0]
    return Readings(
        features, patients, terms, np.array([*views["label"], *["ellipse"] * len(normal)]), MASSES_WITHHELD
    )


RECIPE = Recipe("cbis-ddsm-masses", _build, needs_weights=True)
