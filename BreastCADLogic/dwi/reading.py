"""Reads a diffusion exam from DICOM, 4D files, or one file per volume, without the scanner's own maps."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError
from ..files.dicom.inventory import NOT_SIGNAL, Inventory, Series, is_near, volume_count
from ..files.dicom.slices import Slice
from ..files.mri import read_mri
from ..imaging.image import Image
from .b_values import (
    ASK_FOR_B_VALUES,
    SILENT_AT_ZERO,
    b_value_of,
    file_b_values,
    group_shells,
    read_bval,
    recorded_b_values,
)
from .exam import DwiExam

if TYPE_CHECKING:
    from .settings import DwiSettings

SAME_ECHO_SHARE = 0.02
SHORTEST_DIFFUSION_REPETITION_MS = 500
COMPUTED_TYPES = r"E?ADC.*|FA|FA[_ ].*|COLFA|EXP|TENSOR.*|.*ANISO.*|CALC.*|SYNTH.*|COMPUTED.*|CDWI"
COMPUTED_NAMES = r"[de]?adc|apparent|fa|exp|calc\w*|synth\w*|comput\w*|[cs]dwi"
TRACE_WORDS = {"TRACEW", "TRACE", "ISOTROPIC"}
MOST_RISE = 1.25
"""Mean signal may exceed that of a lower b-value by this factor, for noise and motion."""


class NoDiffusionError(InputError):
    """The export holds no diffusion exam."""


def read_dwi(paths: Sequence[Path] | Inventory, settings: "DwiSettings") -> DwiExam:
    """Read a diffusion exam, with one frame for each b-value.

    Parameters
    ----------
    paths
        DICOM folders, zips and files, or the inventory that another reader took of them; or volume files.
    settings
        Those that describe the exam, such as `b_values` and `series`, replace what the files say.
    """
    typed, lists = settings.b_values, []
    if not isinstance(paths, Inventory):
        # Converters write these beside the image, and a glob hands them all over.
        paths = [path for path in map(Path, paths) if path.suffix.lower() not in (".bvec", ".json")]
        lists = [path for path in paths if path.suffix.lower() in (".bval", ".bvals", ".txt")]
        paths = [path for path in paths if path not in lists]
    volumes = read_mri(
        paths,
        lambda found: (
            _asked_series(found, settings.series) if settings.series else _best_series(found, typed)
        ),
        _sort_keys,
        slab=settings.slab,
        # b-values typed out of order were matched to the files as the user saw them.
        keep_order=typed is None or list(typed) != sorted(typed),
    )
    if firsts := volumes.firsts:
        echo_times_ms = [image.echo_time_ms for image in firsts]
        if not is_near(min(echo_times_ms), max(echo_times_ms), SAME_ECHO_SHARE):
            raise InputError(
                f"The echo times run from {min(echo_times_ms):g} to {max(echo_times_ms):g} ms, so T2 decay "
                "would be mistaken for diffusion. Choose series of one echo time with “Series numbers”."
            )
        if not settings.series:
            volumes.check_philips_scale()
        volumes = volumes.select(sorted(range(len(firsts)), key=lambda index: firsts[index].stored_place))
    if typed is not None:
        b_values, source = np.array(typed), "are as given"
    elif firsts := volumes.firsts:
        b_values, source = recorded_b_values(volumes.headers)
        # The scanner's averages over directions serve only where the directions themselves are absent.
        kept: list[int] = []
        for members in group_shells(b_values).values():
            kept += [index for index in members if not _is_trace(firsts[index])] or members
        if left_out := len(firsts) - len(kept):
            volumes.remarks.append(f"{left_out} trace images made by the scanner were left out.")
        volumes, b_values = volumes.select(sorted(kept)), b_values[sorted(kept)]
    elif len(lists) == len(volumes.files) == 1:
        b_values, source = read_bval(lists[0]), "come from the list given with the image"
    else:
        b_values = np.concatenate([file_b_values(file) for file in volumes.files])
        source = "come from the header or the .bval file"
    if len(b_values) != len(volumes.frames):
        raise InputError(
            f"The exam has {len(volumes.frames)} volumes but {len(b_values)} b-values. {ASK_FOR_B_VALUES}"
        )

    shells = group_shells(b_values)
    frames = [_geometric_mean(volumes.select(members).frames) for members in shells.values()]
    _check_decay(frames, list(shells))
    notes = [*volumes.notes(), f"b-values {source}."]
    if combined := [f"{len(members)} at b = {b:g}" for b, members in shells.items() if len(members) > 1]:
        notes.append(f"Repeats and directions were combined by their geometric mean: {', '.join(combined)}.")
    return DwiExam(
        frames=frames,
        b_values=np.array(list(shells)),
        found={"b_values": list(shells)},
        acquisition=volumes.acquisition() | {"b_values": ", ".join(f"{b:g}" for b in shells)},
        notes=notes,
        warnings=volumes.warnings(),
        synthetic=volumes.synthetic or settings.synthetic,
        sources=volumes.select([members[0] for members in shells.values()]).sources(),
    )


def _geometric_mean(images: Sequence[Image]) -> Image:
    """The trace-weighted image: its decay is the mean of the decays along each direction."""
    if len(images) == 1:
        return images[0]
    with np.errstate(divide="ignore"):
        log_sum = sum(np.log(image.voxels.clip(min=0), dtype=np.float32) for image in images)
    return Image(np.exp(log_sum / len(images)), images[0].grid)


def _check_decay(frames: Sequence[Image], b_values: Sequence[float]) -> None:
    """Refuse b-values under which the signal rises: they belong to other volumes."""
    means = np.array([np.nan_to_num(each.voxels[:, ::2, ::2], posinf=0, neginf=0).mean() for each in frames])
    risen = means > MOST_RISE * np.minimum.accumulate(means) + 0.05 * abs(means[0])
    if brighter := int(risen.argmax()):
        raise InputError(
            f"The image at b = {b_values[brighter]:g} is brighter than that at "
            f"b = {b_values[int(means[:brighter].argmin())]:g}, so the b-values do not match the volumes. "
            + ASK_FOR_B_VALUES
        )


def _sort_keys(slices: list[Slice]) -> np.ndarray:
    """The b-value first: Philips numbers the images of each position in an order of its own."""
    return np.array([(b_value_of(image)[0], _is_trace(image), *image.stored_place) for image in slices])


def _is_trace(image: Slice) -> bool:
    return (
        "TRACE" in image.image_type
        or "ISOTROPIC" in (image.text("DiffusionDirectionality"), image.text("Siemens directionality"))
        or image.text("Philips direction") == "I"
    )


def _asked_series(inventory: Inventory, numbers: Sequence[float]) -> list[Series]:
    acquired = [series for series in inventory.only(numbers) if not _is_computed(series)]
    if computed := set(numbers) - {series.number for series in acquired}:
        raise InputError(
            f"Series {min(computed):g} was computed by the scanner, not acquired. {inventory.contents()}"
        )
    return acquired


def _best_series(inventory: Inventory, typed_b_values: Sequence[float] | None) -> list[Series]:
    """The series with most b-values; series of one b-value each count together."""

    def merit(exam: list[Series]) -> tuple[int, ...]:
        shell_count, count = len(_shells(exam)), volume_count(exam)
        has_directions = not any(series.words & TRACE_WORDS for series in exam)
        fits_typed = count == len(typed_b_values or ())
        return shell_count > 1, all(map(_is_acquired, exam)), fits_typed, shell_count, has_directions, count

    by_number: dict[tuple[object, ...], list[Series]] = {}
    for series in inventory.series:
        is_rapid = series.first.number("RepetitionTime") < SHORTEST_DIFFUSION_REPETITION_MS
        if not _is_computed(series) and (not is_rapid or "DIFFUSION" in series.words):
            key = (series.number, series.first.text("SeriesInstanceUID"), series.first.shape)
            by_number.setdefault(key, []).append(series)
    exams: list[list[Series]] = []
    singles: list[list[Series]] = []
    for parts in by_number.values():
        is_unlabelled = not _shells(parts) and not parts[0].first.is_made_by(*SILENT_AT_ZERO)
        if len(_shells(parts)) > 1 or (is_unlabelled and volume_count(parts) > 1):
            exams.append(parts)
        elif joined := next((group for group in singles if _is_same_protocol(group[0], parts[0])), None):
            joined += parts
        else:
            singles.append(parts)
    if not (
        best := max((exam for exam in exams + singles if volume_count(exam) > 1), key=merit, default=None)
    ):
        raise NoDiffusionError(
            f"No acquired diffusion series with several b-values was found. {inventory.contents()} "
            "Give the original series, or choose it with “Series numbers”."
        )
    if typed_b_values is None and not _shells(best):
        raise NoDiffusionError(f"The series record no b-values. {ASK_FOR_B_VALUES}")
    return best


def _is_computed(series: Series) -> bool:
    is_typed = any(word in NOT_SIGNAL or re.fullmatch(COMPUTED_TYPES, word) for word in series.words)
    # A protocol's name may list the maps that it makes, so the name counts only for derived images.
    return is_typed or (not _is_acquired(series) and series.is_described_as(COMPUTED_NAMES))


def _is_acquired(series: Series) -> bool:
    return "DERIVED" not in series.words or bool(series.words & TRACE_WORDS)


def _is_same_protocol(first: Series, second: Series) -> bool:
    return first.repeats(second, SAME_ECHO_SHARE) and _is_acquired(first) == _is_acquired(second)


def _shells(exam: list[Series]) -> set[int]:
    b_values = {b_value_of(image)[0] for series in exam for image in series.slices}
    shells = {round(b) for b in b_values if math.isfinite(b)}
    return shells | {0} if shells and not all(map(math.isfinite, b_values)) else shells
