"""Frame times: seconds from injection to the middle of each acquisition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core.errors import InputError
from .arrival import Arrival, find_arrival

ASK_FOR_TIMES = (
    "Give the “Frame times”: seconds from injection to the middle of each frame, at most 0 before contrast."
)
NOTHING_ENHANCES = (
    "Little or nothing enhances after the first frame. Check that it was acquired before contrast."
)
DAY_S = 86_400
SHORTEST_FRAME_S = 0.5
SHORTEST_EXAM_S = 15
LONGEST_EXAM_S = 4 * 3600
LONGEST_ARRIVAL_S = 120
"""Contrast shows in the breast well within this time of the injection."""
LONGEST_WAIT_S = 600
"""From injection to the next frame, if other scans come between."""


@dataclass(frozen=True, eq=False)
class Clock:
    """What headers say of when the frames were acquired."""

    source: str
    starts_s: np.ndarray
    """From any origin, in the order in which the frames are stored."""
    durations_s: np.ndarray | None = None
    """NaN where unknown."""
    injection_s: float | None = None
    injection_shown_by: str = ""
    """The ultrafast series from which the injection time was estimated; empty if it was recorded."""

    def middles_s(self) -> tuple[np.ndarray, str]:
        """The middle of each frame, if they are in time order, and a note on how long one lasts."""
        gaps_s, recorded_s = np.diff(self.starts_s), self.durations_s
        if gaps_s.min() < SHORTEST_FRAME_S or not SHORTEST_EXAM_S <= gaps_s.sum() <= LONGEST_EXAM_S:
            raise InputError(
                f"{self.source} puts the frames at {_listed(self.starts_s - self.starts_s[0])} s, "
                f"which cannot be their times. {ASK_FOR_TIMES}"
            )
        # Some scanners record the length of the whole series, which the next frame's start gives away.
        longest_s = 1.05 * np.r_[gaps_s, gaps_s.max()]
        if recorded_s is not None and ((recorded_s >= SHORTEST_FRAME_S) & (recorded_s <= longest_s)).all():
            note = f"A frame lasts {np.median(recorded_s):.4g} s, as recorded."
            return self.starts_s + recorded_s / 2, note
        if len(gaps_s) == 1:
            raise InputError(f"The two frames do not record how long each took. {ASK_FOR_TIMES}")
        note = f"A frame is taken to last {gaps_s.min():.4g} s, the shortest interval between two."
        return self.starts_s + gaps_s.min() / 2, note

    def fits_injection(self, first_enhanced: int | None) -> bool:
        """Whether the injection time agrees with the first frame that enhances, if any does."""
        if self.injection_s is None:
            return False
        middles_s = self.middles_s()[0]
        earliest_s = middles_s[0]
        if first_enhanced:
            start_s = self.starts_s[first_enhanced]
            last_baseline_s = min(middles_s[first_enhanced - 1], start_s - LONGEST_ARRIVAL_S)
            earliest_s = max(earliest_s, last_baseline_s, start_s - LONGEST_WAIT_S)
        return earliest_s <= self.injection_s < middles_s[first_enhanced or -1]


@dataclass(frozen=True, eq=False)
class FrameTimes:
    times_s: np.ndarray
    """Rising."""
    injection: Literal["given", "recorded", "assumed"]
    notes: list[str]
    warnings: list[str]


def given_times(times_s: Sequence[float], frames: Sequence[np.ndarray], note: str) -> FrameTimes:
    """Times that already count from injection, checked against the images."""
    listed = _listed(times := np.array(times_s, float))
    if len(times) != len(frames):
        raise InputError(
            f"The exam has {len(frames)} frames but {len(times)} times ({listed}). {ASK_FOR_TIMES}"
        )
    if (np.diff(times) <= 0).any():
        raise InputError(f"The frame times must rise, but are {listed}. Give frames and times in time order.")
    if not times[0] <= 0 < times[-1]:
        missing = "before" if times[0] > 0 else "after"
        raise InputError(f"The times {listed} leave no frame {missing} contrast. {ASK_FOR_TIMES}")
    if not SHORTEST_EXAM_S <= times[-1] <= LONGEST_EXAM_S:
        unit = "milliseconds" if times[-1] > LONGEST_EXAM_S else "minutes or frame numbers"
        raise InputError(f"The times {listed} look like {unit}, not seconds. {ASK_FOR_TIMES}")
    arrival = checked_arrival(frames)
    first, clear, doubt = arrival.first_enhanced, arrival.first_clearly_enhanced, ""
    if first is None or clear is None:
        doubt = NOTHING_ENHANCES
    elif times[clear] <= 0:
        doubt = (
            f"Frame {clear + 1} has already enhanced, but its time ({times[clear]:g} s) puts it before "
            "contrast, which lowers all enhancement."
        )
    elif times[first - 1] >= LONGEST_ARRIVAL_S / 2:
        doubt = f"Nothing has enhanced by frame {first}, {times[first - 1]:g} s after the stated injection."
    if doubt and arrival.is_widespread:
        raise InputError(f"{doubt} {ASK_FOR_TIMES}")
    return FrameTimes(times, "given", [note], [doubt] * bool(doubt))


def clock_times(clock: Clock, arrival: Arrival) -> FrameTimes:
    """Times from a scanner's clock, for frames in time order. The images decide which precede contrast."""
    first = arrival.first_enhanced
    is_timed = clock.fits_injection(first)
    if arrival.restart:
        raise InputError(
            f"Frame {arrival.restart + 1} looks like the scan before contrast again, so the phases from "
            "there on are a copy or another run. Leave them out, or choose with “Series numbers”."
        )
    if not is_timed and (first is None or arrival.starts_bright):
        cause = "Nothing enhances from the first frame to a later one"
        if first:
            cause = "What enhances is already bright in the first frame, and fades or gains little after it"
        raise InputError(
            f"{cause}, so the injection cannot be placed. Check that the scan before contrast is included. "
            + ASK_FOR_TIMES
        )
    middles_s, duration_note = clock.middles_s()
    injection_s, note = clock.injection_s or 0, "The injection time is the recorded ContrastBolusStartTime."
    if not is_timed and first:
        injection_s, reason = clock.starts_s[first], "The recorded injection time does not fit the images"
        reason = "No injection time is recorded" if clock.injection_s is None else reason
        note = f"{reason}: it is assumed at the start of frame {first + 1}, the first that enhances."
    elif clock.injection_shown_by:
        note = f"The injection is timed from the arrival of contrast in {clock.injection_shown_by}."
    return FrameTimes(
        (middles_s - injection_s).round(3),
        "recorded" if is_timed and not clock.injection_shown_by else "assumed",
        [f"Frame times come from {clock.source}. {duration_note}", note],
        [NOTHING_ENHANCES] * (first is None),
    )


def checked_arrival(frames: Sequence[np.ndarray]) -> Arrival:
    arrival = find_arrival(frames)
    if arrival.starts_enhanced:
        raise InputError(
            "The first frame is brighter than a later one, so it is not the scan before contrast, or the "
            "later one is a subtraction. Give only acquired frames, in time order, starting before contrast."
        )
    return arrival


def across_midnight(times_of_day_s: np.ndarray) -> np.ndarray:
    """Times of one exam on a clock that runs past midnight. Dates cannot help: anonymisers flatten them."""
    return times_of_day_s + DAY_S * (times_of_day_s < times_of_day_s.max() - DAY_S / 2)


def _listed(times_s: np.ndarray) -> str:
    return ", ".join(f"{time:g}" for time in times_s[:8]) + (", ..." if len(times_s) > 8 else "")
