"""Whether two visits may be compared: one patient, measured in one way."""

from collections.abc import Sequence
from typing import Any

from ..case.contract import Modality
from ..case.results import measuring_warnings
from ..case.visit import Visit
from ..core.errors import InputError
from ..core.formatting import format_number
from ..core.options import options_of
from ..core.scores import ScoringContext
from ..scoring.method import DEFINITIONS, changes_any, method_conflict
from .registration import register

IDENTITY_DETAIL_MM = 6.0
LEAST_IDENTITY_CORRELATION = 0.7
"""Above all that different patients reached; see docs/validation.md."""
ACQUISITION_TOLERANCE = 0.25


def check_one_patient(earlier: Visit, later: Visit, *, is_confirmed: bool) -> str:
    """Why these are taken for one patient's visits. Raises InputError if nothing shows that they are."""
    if earlier.document["synthetic"] != later.document["synthetic"]:
        raise InputError("One visit is simulated and the other is real, so they are different patients.")
    checks = {earlier.patient_check, later.patient_check}
    if None not in checks and len(checks) == 1:
        return "The patient IDs of the two exams agree."
    if is_confirmed:
        reader = "The reader" if None in checks else "The patient IDs differ, but the reader"
        return f"{reader} confirmed that this is one patient."
    if None not in checks:
        raise InputError(
            "The visits are of different patients: their patient IDs differ. "
            "If one patient has both IDs, confirm it with “Same patient”."
        )
    if register(earlier, later, IDENTITY_DETAIL_MM)[1] >= LEAST_IDENTITY_CORRELATION:
        return "The pattern of glands and vessels is the same in both exams."
    reason = "The results do not both come from DICOM files with a patient ID"
    if earlier.shows_whole_exam and later.shows_whole_exam:
        reason = "Their anatomy does not match closely, and the results do not both record a patient ID"
    raise InputError(
        f"The visits may be of different patients. {reason}. If you know better, confirm with “Same patient”."
    )


def check_one_method(
    modality: Modality[Any, Any], visits: Sequence[Visit], keys: Sequence[str]
) -> dict[str, str]:
    """Refuse settings that change any of the features `keys`.

    Returns the reasons for those that differ by release or by the frames of the exams, by key.
    """
    if not all(visit.lesions for visit in visits):
        return {}
    first, second = (_context(visit).method for visit in visits)
    settings = [visit.document["settings"] for visit in visits]
    conflicts = [method_conflict(modality.name, first | {DEFINITIONS: 0}, second | {DEFINITIONS: 0}, keys)]
    for name, option in options_of(modality.settings).items():
        one, other = (stored.get(name, option.default) for stored in settings)
        if option.role == "processing" and one != other and changes_any(option.changes, keys):
            conflicts.append(f"{option.quoted} = {one}, not {other}")
    if conflict := next(filter(None, conflicts), ""):
        raise InputError(
            f"The earlier visit was measured with {conflict}, so the visits cannot be compared. "
            "Analyse both visits with the same settings."
        )
    reason = "Two releases measured it in different ways. Analyse the older visit again."
    withheld = {key: reason for key in keys if method_conflict(modality.name, first, second, [key])}
    if axis := modality.frame_axis:
        values = ([each for each in stored[axis.setting] if each > 0] for stored in settings)
        if unlike := [f"{a:.0f} and {b:.0f}" for a, b in zip(*values, strict=False) if _differ(a, b)]:
            reason = f"It depends on the frames, which differ: {unlike[0]} {axis.unit}."
            withheld |= {key: reason for key in keys if not key.startswith("shape.")}
    return withheld


def visit_warnings(earlier: Visit, later: Visit) -> list[str]:
    """What may distort the changes: differences between the visits, then their own warnings."""
    visits = {"Earlier": earlier, "Later": later}
    first, second = (_context(visit).acquisition if visit.lesions else {} for visit in visits.values())
    warnings = [
        f"The exams differ in {name.replace('_', ' ')}, {format_number(one)} and {format_number(other)}, "
        "which can change the measurements by itself."
        for name, one in first.items()
        if isinstance(one, float) and isinstance(other := second.get(name), float) and _differ(one, other)
    ]
    if earlier.document["versions"]["breastcad"] != later.document["versions"]["breastcad"]:
        warnings.append(
            "Two releases analysed the visits. Outlines found from a click or a box can differ between them."
        )
    if earlier.document["case_id"] == later.document["case_id"]:
        warnings.append("Both exams start with the very same image, so they may be one exam analysed twice.")
    for title, visit in visits.items():
        own = measuring_warnings(visit.document["warnings"], visit.lesions.values())
        warnings += [f"{title} visit: {warning}" for warning in own]
    return warnings


def _context(visit: Visit) -> ScoringContext:
    return next(iter(visit.lesions.values())).context


def _differ(one: float, other: float) -> bool:
    return abs(one - other) > ACQUISITION_TOLERANCE * min(abs(one), abs(other))
