"""Intervals for proportions."""

import math

Z_95 = 1.959963984540054


def wilson_interval(hits: float, count: float) -> list[float]:
    """The 95% score interval of `hits` in `count`."""
    centre = hits + Z_95**2 / 2
    half_width = Z_95 * math.sqrt(hits * (count - hits) / count + Z_95**2 / 4)
    return [min(max((centre + side * half_width) / (count + Z_95**2), 0.0), 1.0) for side in (-1, 1)]
