"""Writes `features.csv`, for one case and for a cohort."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from ..files.tables.csv_writing import write_csv
from .finding import LOCATION
from .results import LesionResult, measuring_warnings

FORMAT_VERSION = 1
LABEL_WORDS = {0: "benign", 1: "malignant", None: ""}


@dataclass(frozen=True)
class RowIdentity:
    case_id: str
    patient_id: str
    lesion: str
    label: int | None = None
    carried: Mapping[str, object] = field(default_factory=dict)
    """Columns of the cohort's sheet that go along, such as `birads`."""


def write_feature_rows(path: Path, rows: Iterable[tuple[RowIdentity, LesionResult]]) -> None:
    """Rows wait on disk until all their columns are known, so that no cohort is held in memory."""
    scored = False
    described_by: dict[str, object] = {}
    feature_keys: dict[str, object] = {}
    with TemporaryFile("w+", encoding="utf-8", dir=Path(path).parent) as waiting:
        for identity, lesion in rows:
            description = _meta(lesion) | dict(identity.carried)
            scored |= bool(lesion.scores)
            described_by |= description
            feature_keys |= lesion.features
            first_cells = {
                "case_id": identity.case_id,
                "patient_id": identity.patient_id,
                "lesion": identity.lesion,
                "label": LABEL_WORDS[identity.label],
                "probability": lesion.scores[0].probability if lesion.scores else None,
            }
            print(json.dumps(first_cells | description | lesion.features, default=float), file=waiting)
        columns = ["case_id", "patient_id", "lesion", "label", *["probability"] * scored]
        columns += sorted(described_by, key=lambda name: not name.startswith("meta."))
        waiting.seek(0)
        write_csv(path, [*columns, *feature_keys], map(json.loads, waiting))


def probability_caveats(synthetic_model: bool, prevalence: float) -> dict[str, object]:
    """The columns that go with a probability in every table."""
    return {"meta.model_data": "synthetic" if synthetic_model else "real", "meta.prevalence": prevalence}


def _meta(lesion: LesionResult) -> dict[str, object]:
    context = lesion.context
    meta: dict[str, object] = {
        "meta.format_version": FORMAT_VERSION,
        "meta.modality": context.modality,
        "meta.lesion_type": context.lesion_type,
        "meta.settings": json.dumps(context.method, sort_keys=True),
        "meta.acquisition": json.dumps(context.acquisition, sort_keys=True),
        "meta.data": "synthetic" if context.synthetic else "real",
        "meta.marked_by": "computer" if lesion.candidate else "reader",
        "meta.unscorable": lesion.unscorable,
        "meta.doubt": lesion.doubt,
        "meta.warnings": " ".join(measuring_warnings(lesion.warnings, [lesion])),
    }
    if LOCATION in lesion.facts:
        meta["meta.location"] = lesion.facts[LOCATION]
    if lesion.fingerprint:
        meta["meta.fingerprint"] = lesion.fingerprint
    if lesion.descriptors:
        meta["meta.suggested"] = " ".join(each.key for each in lesion.descriptors if each.suggested)
        meta |= {f"descriptor.{each.key}": each.term for each in lesion.descriptors}
    for score in lesion.scores[:1]:
        meta |= {"meta.model": score.model, **probability_caveats(score.synthetic, score.prevalence)}
    return meta
