"""Puts the chosen phases in order, and lets their images show which are copies or on another scale."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...files.dicom.inventory import Series
from ...files.mri import MriVolumes
from ...files.names import are_numbered, natural_key
from ..timing.arrival import CLEAR_RISE, coarse_sample, find_arrival
from ..timing.dicom import phase_sort_keys
from .series import check_is_copy

STEADY_GAINS = (0.8, 1.3)
"""From one phase to the next, the part of the tissue that gains least changes by a factor between these."""
LEAST_MEDIAN_GAIN = 0.8
STEADY_NOISE_GAINS = (0.96, 1.08)
"""The same for the noise in the air. Two real exams gave 1.01 to 1.05, since the heart's ghosts enhance."""
CONTRAST_KEYWORDS = ("ScanOptions", "ScanningSequence", "SliceThickness", "FlipAngle")


def in_known_order(volumes: MriVolumes, inputs: Sequence[Path]) -> MriVolumes:
    """For an exam without a clock. Numbers must order its phases, or else the folders that the user gave."""
    firsts = volumes.firsts
    folders = [Path(image.file.path, image.file.member).parent for image in firsts]
    if len({bool(image.numbers("SeriesNumber")) for image in firsts}) > 1:
        given = [[folder.is_relative_to(path) for path in inputs] for folder in folders]
        is_known = len(set(map(tuple, given))) == len(firsts) or (
            len(set(folders)) == len(firsts) and are_numbered(folders)
        )
        places = [(np.argmax(own), natural_key(folder)) for own, folder in zip(given, folders, strict=True)]
        volumes = volumes.select(sorted(range(len(firsts)), key=places.__getitem__))
    elif len({image.series_number for image in firsts}) == 1:
        is_known = len(np.unique(np.nan_to_num(phase_sort_keys(firsts)), axis=0)) == len(firsts)
    else:
        series = list({image.series_number: image for image in firsts}.values())
        is_known = (
            len({image.number("SeriesNumber", 0) for image in series}) > 1
            or len(inputs) == len(series)
            or (len(set(folders)) == len(series) and are_numbered(set(folders)))
        )
    if not is_known:
        raise InputError(
            f"The headers hold neither times nor numbers that order the {len(firsts)} phases. "
            "Give the folder of each phase, in time order, and the “Frame times”."
        )
    return volumes


def without_redated_copies(volumes: MriVolumes) -> MriVolumes:
    """For phases in time order. A copy with times of its own alternates with them, or repeats their end."""
    numbers, count = [image.series_number for image in volumes.firsts], len(volumes.frames)
    voxels = [each[::4] for each in volumes.voxels]
    for start in (0, 1) if count >= 6 and count % 2 == 0 else ():
        if max(numbers[start::2]) < min(numbers[1 - start :: 2]):
            check_is_copy(*(slices[len(slices) // 2] for slices in volumes.headers[:2]))
            return volumes.select(range(start, count, 2))
    for length in range(2, count // 2 + 1):
        own = count - length
        if (
            numbers[own - 1] != numbers[own]
            and all(map(np.array_equal, voxels[own - length : own], voxels[own:]))
            and not np.array_equal(voxels[own], voxels[-1])
        ):
            return volumes.select(range(own))
    return volumes


def on_one_scale(volumes: MriVolumes) -> MriVolumes:
    """Drops series at either end whose header and signal differ from the rest, and refuses others."""
    volumes.check_philips_scale()
    firsts, voxels = volumes.firsts, volumes.voxels
    kinds = [(Series([image]).words, *map(image.values.get, CONTRAST_KEYWORDS)) for image in firsts]
    usual = max(reversed(kinds), key=kinds.count)
    start, stop = kinds.index(usual), len(kinds) - kinds[::-1].index(usual)
    kept = range(len(kinds))
    for index, (earlier, later) in enumerate(pairwise(firsts), 1):
        if earlier.series_number == later.series_number or index not in kept:
            continue
        pair = coarse_sample(voxels[index - 1 : index + 1])
        gains, is_odd = _gains(*pair), kinds[index - 1] != kinds[index]
        if is_odd or volumes.lacks_philips_scale:
            is_steady = STEADY_GAINS[0] <= gains.min() <= STEADY_GAINS[1]
        else:
            is_steady = np.median(gains) >= LEAST_MEDIAN_GAIN
        if is_steady and not (volumes.lacks_philips_scale and _noise_differs(*pair)):
            continue
        if is_odd and index <= start and find_arrival(voxels[index:stop]).rise >= CLEAR_RISE:
            kept = range(index, kept.stop)
        elif is_odd and index >= stop:
            kept = range(kept.start, index)
        else:
            raise InputError(
                f"Series {earlier.series_number} and {later.series_number} differ in signal where nothing "
                "enhances, as after another gain, filter or fat suppression, so enhancement would be wrong. "
                "Export the phases and the scan before contrast as they were acquired, with their private "
                "attributes, or choose them with “Series numbers”."
            )
    return volumes.select(kept)


def _gains(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The median ratio of signal in each of 4 x 4 columns through the slices that is rich in tissue."""
    tissue = (first + second >= (first + second).mean() / 2) & (first > 0)
    _, rows, columns = np.nonzero(tissue)
    blocks = 4 * (4 * rows // first.shape[1]) + 4 * columns // first.shape[2]
    ratios = second[tissue] / first[tissue]
    counts = np.bincount(blocks, minlength=1)
    return np.array(
        [np.median(ratios[blocks == block]) for block in np.flatnonzero(counts > counts.max() / 2)] or [1]
    )


def _noise_differs(first: np.ndarray, second: np.ndarray) -> bool:
    """Air does not enhance, so it shows a small change of scale. False if it is cropped or blanked."""
    both = first + second
    air = both <= np.percentile(both, 25)
    if not (both[air].mean() < both.mean() / 3 and np.median(first[air]) > 0):
        return False
    gain, chance = second[air].sum() / first[air].sum(), 2 / np.sqrt(air.sum())
    return not STEADY_NOISE_GAINS[0] - chance <= gain <= STEADY_NOISE_GAINS[1] + chance
