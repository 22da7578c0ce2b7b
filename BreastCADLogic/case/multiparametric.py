"""One case from several sequences: each lesion is carried onto the others that its export holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..modalities import load_modality
from .contract import Companion, Modality
from .exam import Exam, Lesion
from .marks import Outline
from .measurement import Assessment, LesionMeasurement
from .settings import Settings

_read: WeakKeyDictionary[Exam, dict[str, Exam | str | None]] = WeakKeyDictionary()


def add_companions(measured: LesionMeasurement, modality: Modality[Any, Any], exam: Exam, mask: Mask) -> None:
    """Add what each other sequence in the exam's export shows of one lesion, or why it shows nothing."""
    for companion in modality.companions:
        with measured.attempt(companion.features.values()):
            if other := _companion_exam(exam, companion.modality):
                _add_companion(measured, companion, exam, other, mask)


def assessments_of(
    modality: Modality[Any, Any], features: Mapping[str, float | None], settings: Settings
) -> list[Assessment]:
    """The outcome of every published rule: the modality's own, then those of its companions."""
    assessments = modality.assess(features, settings) if modality.assess else []
    for companion in modality.companions:
        theirs = {key: features.get(own) for key, own in companion.features.items()}
        if any(theirs.values()):
            other = load_modality(companion.modality)
            assessments += assessments_of(other, theirs, other.settings())
    return assessments


def _companion_exam(exam: Exam, name: str) -> Exam | None:
    """Read once for all lesions. A sequence that cannot be read costs the case only its own values."""
    known, inventory = _read.setdefault(exam, {}), getattr(exam, "inventory", None)
    if inventory and name not in known:
        other = load_modality(name)
        assert other.read_beside, f"{name} cannot accompany another modality"
        try:
            known[name] = other.read_beside(inventory, exam.frames[0].grid)
        except InputError as reason:
            known[name] = f"{other.title} could not be read. {reason}"
    if isinstance(found := known.get(name), str):
        raise NotMeasurableError(found)
    return found


def _add_companion(
    measured: LesionMeasurement, companion: Companion, exam: Exam, other: Exam, mask: Mask
) -> None:
    from ..imaging.matching import carry_mask, resampled

    modality = load_modality(companion.modality)
    try:
        carried, shift_mm = carry_mask(mask, exam.frames[0], [other.frames[0], modality.view_image(other, 0)])
    except NotMeasurableError as reason:
        raise NotMeasurableError(f"{modality.title}: {reason}") from None
    there = modality.measure(other, Lesion("", carried, Outline(carried)), modality.settings())
    left, back, up = shift_mm
    moved = f"{np.linalg.norm(shift_mm):.1f} mm (L {left:+.1f}, P {back:+.1f}, S {up:+.1f})"
    measured.facts[modality.title] = (
        f"The outline was moved by {moved} to fit, and holds {carried.count} voxels"
    )
    measured.facts |= {title: there.facts[title] for title in companion.facts if title in there.facts}
    measured.warnings += [f"{modality.title}: {warning}" for warning in other.warnings]
    if there.unscorable:
        raise NotMeasurableError(f"{modality.title}: {there.unscorable}")
    for key, own in companion.features.items():
        if (value := there.features.get(key)) is None:
            measured.omit([own], there.omitted[key])
        else:
            measured.add({own: value})

    # Back on the lesion's own voxels, the map can be laid over the images that it was outlined on.
    grid = mask.grid.crop(mask.window)
    for part in there.maps:
        if part.name == companion.map_name:
            known = np.isfinite(part.image.voxels)
            total, weight = (
                resampled(Image(values, part.image.grid), grid, shift_mm)
                for values in (np.where(known, part.image.voxels, 0), known)
            )
            values = total / np.where(mask.voxels & (weight > 0.05), weight, np.nan)
            measured.maps.append(dataclasses.replace(part, image=Image(values.astype(np.float32), grid)))
