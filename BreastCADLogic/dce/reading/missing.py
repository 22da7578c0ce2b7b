"""Times the phases by their headers, once nothing in the export suggests that a phase is missing.

Headers seldom say so outright, and without the baseline or first phase a curve is plausible but wrong.
"""

import math
import re
from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...files.dicom.inventory import Inventory, Series, is_near, series_title
from ...files.dicom.loading import load_volumes
from ...files.dicom.slices import Slice
from ...files.dicom.stack import stack_series
from ...files.mri import MriVolumes
from ..timing.arrival import CLEAR_RISE, Arrival, find_arrival, precedes_contrast
from ..timing.dicom import phase_sort_keys, read_clock, temporal_position, time_stamp
from ..timing.frame_times import ASK_FOR_TIMES, LONGEST_WAIT_S, FrameTimes, checked_arrival, clock_times
from .series import (
    LONGEST_ULTRAFAST_FRAME_S,
    NOT_DYNAMIC,
    OTHER_NAMES,
    may_be_dynamic,
    protocols_of,
    without_copies,
)

ARM_TO_BREAST_S = 15
SHORTEST_ARRIVAL_S = 30
"""A phase that starts this long after the injection holds contrast."""
LONGEST_PAUSE_S = 300
MOST_ULTRAFAST_VOXELS = 30_000_000
POST_NAMES = r"post(?!.*pre)|\+ ?c|c ?\+|ph ?\d|pass"
SUBTRACTION = {"SUB", "SUBTRACTION"}


def checked_times(volumes: MriVolumes, inventory: Inventory) -> FrameTimes:
    """The times of DICOM phases that are in time order."""
    if not (clock := read_clock(volumes.headers)):
        raise InputError(
            f"The headers hold no times that tell the {len(volumes.frames)} phases apart. {ASK_FOR_TIMES}"
        )
    arrival = checked_arrival(volumes.voxels)
    steps = np.diff(positions := list(map(temporal_position, volumes.firsts)))
    if (steps >= 1).all() and 1 in steps and (steps > 1).any():
        raise InputError(
            f"The scanner's phase {positions[(steps > 1).argmax()] + 1:g} is missing. Export it too. "
            f"To do without it: {ASK_FOR_TIMES}"
        )
    if (first := arrival.first_enhanced) and not clock.fits_injection(first):
        used = {image for slices in volumes.headers for image in slices}
        unused = replace(inventory, series=[each for each in inventory.series if each.first not in used])
        _check_baseline(inventory, volumes, arrival)
        _check_unused_baseline(unused, volumes)
        if shown := _ultrafast_arrival(unused, *volumes.firsts[first - 1 : first + 1]):
            injection_s = clock.starts_s[first - 1] + shown[0] - ARM_TO_BREAST_S
            clock = replace(clock, injection_s=injection_s, injection_shown_by=shown[1])
        else:
            _check_first_phase(inventory, volumes.firsts, clock.starts_s, first)
    return clock_times(clock, arrival)


def _check_baseline(inventory: Inventory, volumes: MriVolumes, arrival: Arrival) -> None:
    """Refuse a first phase that a header puts after contrast. Faint signs count only if little enhances."""
    phase, (first, second, *_) = Series(volumes.headers[0]), volumes.firsts
    own, later = (min(image.number("InstanceNumber") for image in slices) for slices in volumes.headers[:2])
    is_named_apart = first.text("SeriesDescription") != second.text("SeriesDescription")
    start_s, others = time_stamp(first)[0], filter(may_be_dynamic, _alike(inventory, first))
    is_after_contrast = (
        temporal_position(first) > 1
        or (first.series_number == second.series_number and own > later - own >= len(phase.slices))
        or (is_named_apart and phase.is_described_as(r"^(?!.*pre).*(post|1st pass)"))
        or SHORTEST_ARRIVAL_S < start_s - first.time_of_day_s("ContrastBolusStartTime") < LONGEST_WAIT_S
    )
    may_be = (
        phase.is_described_as(POST_NAMES)
        or first.text("ContrastBolusAgent").casefold() not in ("", "no", "none")
        or any(0 < time_stamp(other.first)[0] < start_s for other in others)
    )
    if (is_after_contrast and arrival.first_enhanced == 1) or (may_be and arrival.rise < CLEAR_RISE):
        raise InputError(
            f"The headers suggest that the first phase, in series {phase.number}, already follows the "
            "injection, so the scan before contrast seems to be missing or of another protocol. Export it "
            f"too, or choose it with “Series numbers”. If the first phase is that scan: {ASK_FOR_TIMES}"
        )


def _check_unused_baseline(unused: Inventory, volumes: MriVolumes) -> None:
    """Refuse a first phase that has enhanced since a scan whose header kept it out of the exam."""
    first = volumes.firsts[0]
    for other in filter(may_be_dynamic, unused.series):
        if (
            (other.slice_count, *other.first.shape) == volumes.frames[0].grid.shape
            and 0 < time_stamp(first)[0] - time_stamp(other.first)[0] < LONGEST_WAIT_S + LONGEST_PAUSE_S
            # Scans for a T1 map are meant to show the lesion otherwise.
            and is_near(other.first.number("FlipAngle"), first.number("FlipAngle"), 0.25)
        ):
            try:
                (earlier,) = load_volumes(stack_series([other], unused, phase_sort_keys)[1][:1])
            except InputError:
                continue  # A fault in a series that is not needed must not stop the exam.
            if precedes_contrast(earlier, volumes.voxels):
                raise InputError(
                    f"The first phase, in series {first.series_number}, has already enhanced since series "
                    f"{other.number}, which seems to be the scan before contrast but differs in TR, TE, flip "
                    "angle, fat suppression, name or geometry. If its signal is comparable, choose it with "
                    f"the phases in “Series numbers”. If the first phase precedes contrast: {ASK_FOR_TIMES}"
                )


def _ultrafast_arrival(unused: Inventory, before: Slice, after: Slice) -> tuple[float, str] | None:
    """If ultrafast frames lie between two phases: seconds from the first to contrast, and their series."""
    title = ""
    for protocol in protocols_of(sorted(unused.series, key=may_be_dynamic, reverse=True)):
        protocol = without_copies(protocol)[0]
        probes = [[image] for series in protocol for image in series.middle_slices]
        common = read_clock([[before], [after], *probes]) if len(probes) > 2 else None
        if common is None or common.source == "TriggerTime":
            continue
        gap_s, *since_s = common.starts_s[1:] - common.starts_s[0]
        between_s = np.sort([time_s for time_s in since_s if 0 < time_s < gap_s])
        is_ultrafast = len(between_s) > 2 and np.median(np.diff(between_s)) <= LONGEST_ULTRAFAST_FRAME_S
        if not is_ultrafast or not (may_be_dynamic(protocol[0]) or protocol[0].words & SUBTRACTION):
            continue
        title = series_title(series.number for series in protocol)
        grid, stacked = stack_series(protocol, unused, phase_sort_keys)
        step = 1 + len(stacked) * math.prod(grid.shape) // MOST_ULTRAFAST_VOXELS
        own = read_clock([[before], *(slices[:1] for slices in stacked)])
        if own and may_be_dynamic(protocol[0]):
            since_s = own.starts_s[1:] - own.starts_s[0]
            order = [index for index in np.argsort(since_s) if since_s[index] < gap_s]
            frames = load_volumes([stacked[index][::step] for index in order])
            if frames and (arrived := find_arrival(frames).first_enhanced):
                return since_s[order[arrived]], title
    if title:
        raise InputError(
            f"The ultrafast frames of {title} lie between the phases, but do not show when contrast "
            f"arrived. {ASK_FOR_TIMES}"
        )
    return None


def _check_first_phase(
    inventory: Inventory, firsts: list[Slice], starts_s: np.ndarray, enhanced: int
) -> None:
    """Without the first phase after contrast, an assumed injection would make all times early.

    A pause for the injection is usual, so a gap in time before the `enhanced` phase needs a second sign.
    """
    gap_s, *later_s = np.diff(starts_s[enhanced - 1 :])
    if not later_s or gap_s < 1.75 * (interval_s := min(later_s)):
        return
    before, after, then, *_ = phases = firsts[enhanced - 1 :]
    spans = _counted_spans(phases)
    # Other scans take series numbers too, so a skipped one says least.
    is_series_number_explained = (
        1 in (spans.get("description"), spans.get("temporal position"))
        or gap_s > spans.get("series number", 0) * interval_s + LONGEST_PAUSE_S
        or any(
            series.number == 2 * after.series_number - then.series_number
            and (series.words & NOT_DYNAMIC or len(protocols_of([series, Series([after])])) > 1)
            for series in inventory.series
        )
    )
    signs = [
        f"the {name} skips it too"
        for name, span in spans.items()
        if 1 < span < gap_s / interval_s + 0.25
        and not (name == "series number" and is_series_number_explained)
    ]
    is_one_series = before.series_number == after.series_number
    if is_one_series and len(firsts) < before.number("NumberOfTemporalPositions"):
        signs.append("the scanner counted more phases")
    missed_s = sum(time_stamp(before)) + gap_s - interval_s
    for other in _alike(inventory, before):
        if any(abs(sum(time_stamp(image)) - missed_s) < interval_s / 4 for image in other.middle_slices):
            if other.words & SUBTRACTION or other.is_described_as(OTHER_NAMES):
                signs.append(f"series {other.number} has a subtraction of that time")
            elif may_be_dynamic(other):
                signs.append(f"series {other.number} has a scan with another header of that time")
    is_counted = spans or len({image.number("SeriesNumber", 0) for image in phases}) > 1
    if signs or (not is_counted and abs(gap_s / interval_s - 2) < 0.05):
        raise InputError(
            f"The first phase after contrast seems to be missing: a gap of {gap_s:.0f} s precedes phase "
            f"{enhanced + 1}, in series {after.series_number}, while later ones are {interval_s:.0f} s "
            f"apart, and {signs[0] if signs else 'nothing counts them'}. Export that phase too. "
            f"If none is missing: {ASK_FOR_TIMES}"
        )


def _counted_spans(phases: list[Slice]) -> dict[str, int]:
    """For each number that counts these phases, how many of its usual steps lie between the first two."""
    counters = [
        ("acquisition number", [image.number("AcquisitionNumber", 0) for image in phases]),
        ("instance number", [image.number("InstanceNumber", 0) for image in phases]),
        ("temporal position", np.nan_to_num(list(map(temporal_position, phases))).tolist()),
        ("series number", [image.number("SeriesNumber", 0) for image in phases]),
    ]
    # As in "dyn pre", "dyn 1st pass", "dyn 2nd pass".
    baseline, *later = (list(map(int, re.findall(r"\d+", each.text("SeriesDescription")))) for each in phases)
    for place, counts in enumerate(zip(*later, strict=False)):
        if (np.diff(counts) == 1).all():
            start = baseline[place] if len(baseline) == len(later[0]) else 0
            counters.append(("description", [start, *counts]))
    steps = ((name, np.diff(counts)) for name, counts in counters)
    return {name: math.ceil(own[0] / own[1:].min()) for name, own in steps if own.min() > 0}


def _alike(inventory: Inventory, image: Slice) -> list[Series]:
    """The other series of its plane."""
    own = Series([image])
    return [each for each in inventory.series if each.number != own.number and each.shares_plane_with(own)]
