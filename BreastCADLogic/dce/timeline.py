"""Which frame plays which part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..case.measurement import PlotLine
from ..core.errors import NotMeasurableError

TIME_LABEL = "Time from injection (s)"
SUBTRACTION_S = 60.0
INITIAL_S = 90.0
SER_EARLY_S = 150.0
SER_LATE_S = 450.0
LATEST_FIRST_FRAME_S = 200.0
LEAST_LAST_FRAME_S = 220.0
"""Washout takes minutes to show, and is counted from a peak within the first three."""
PLATEAU_PERCENT = 10
LEAST_ENHANCEMENT_PERCENT = 20
"""Below this at its peak a lesion does not enhance, and no rule or shipped model is meant for it."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """Frames are numbered from 0 in code and from 1 in text."""

    times_s: np.ndarray

    @cached_property
    def first_post(self) -> int:
        """The first post-contrast frame, and so the number of pre-contrast ones."""
        return int(np.count_nonzero(self.times_s <= 0))

    @cached_property
    def post_frames(self) -> range:
        return range(self.first_post, len(self.times_s))

    @cached_property
    def post_times_s(self) -> np.ndarray:
        return self.times_s[self.first_post :]

    @cached_property
    def last(self) -> int:
        return len(self.times_s) - 1

    @cached_property
    def backdrop(self) -> int:
        """The frame that lesions are shown and drawn on."""
        return self.nearest(SUBTRACTION_S) if self.post_times_s.size else self.last

    @cached_property
    def curve_type_frames(self) -> tuple[int, int]:
        """The initial and the last frame. Raises `NotMeasurableError` if they cannot show washout."""
        initial = self._early_of_two(INITIAL_S)
        first_s, last_s = self.post_times_s[[0, -1]]
        if last_s < LEAST_LAST_FRAME_S:
            raise NotMeasurableError(f"The last frame, at {last_s:.0f} s, is too early to show washout.")
        if first_s > LATEST_FIRST_FRAME_S:
            raise NotMeasurableError(
                f"The first post-contrast frame, at {first_s:.0f} s, is too late to show washout."
            )
        return initial, self.last

    @cached_property
    def ser_frames(self) -> tuple[int, int]:
        early = self._early_of_two(SER_EARLY_S)
        return early, max(self.nearest(SER_LATE_S), early + 1)

    @cached_property
    def pe_early_frame(self) -> int:
        return self.ser_frames[0] if self.post_times_s.size > 1 else self.nearest(SER_EARLY_S)

    def nearest(self, time_s: float) -> int:
        """The post-contrast frame nearest to a time; the earlier of two equally near."""
        self.require_post(1)
        return self.first_post + int(np.abs(self.post_times_s - time_s).argmin())

    def require_pre(self) -> None:
        if not self.first_post:
            raise NotMeasurableError(
                "Enhancement needs a pre-contrast frame, and every frame time is above 0 s."
            )

    def require_post(self, count: int) -> None:
        if self.post_times_s.size < count:
            needed = "a post-contrast frame" if count == 1 else f"{count} post-contrast frames"
            raise NotMeasurableError(f"It needs {needed}; the exam has {self.post_times_s.size}.")

    def line(self, title: str, values: np.ndarray) -> PlotLine:
        """A curve that ends at the last frame, from 0 at injection: the scan before it may be long before."""
        return PlotLine(
            title, [0.0, *self.post_times_s.tolist()], [0.0, *values[-len(self.post_times_s) :].tolist()]
        )

    def name(self, frame: int) -> str:
        return f"frame {frame + 1} ({self.times_s[frame]:.0f} s)"

    def _early_of_two(self, time_s: float) -> int:
        self.require_post(2)
        return min(self.nearest(time_s), self.last - 1)
