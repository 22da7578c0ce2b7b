"""What every benchmark shares. Each `bench_NAME.py` here defines `run() -> Iterator[Row]`."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    """The peer's time for the same work in the same run; None if there is none or it is not installed."""
    target_ratio: float | None = None
    """The least `peer_seconds / seconds` that meets the target."""
    note: str = ""
    """Accuracy beside the peer's, peak memory, or why the peer did not run."""


def best_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of `repeats` runs, which is the one least disturbed by other work."""
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        job()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)
