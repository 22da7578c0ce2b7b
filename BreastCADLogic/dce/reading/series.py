"""Picks the phases of the dynamic exam out of a whole export."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, groupby

import numpy as np

from ...core.errors import InputError
from ...files.dicom.inventory import NOT_SIGNAL, Inventory, Series, is_near, volume_count
from ...files.dicom.loading import load_volumes
from ...files.dicom.slices import Slice
from ..timing.dicom import time_stamp

LONGEST_T1_REPETITION_MS = 1000
LONGEST_ULTRAFAST_FRAME_S = 30
NOT_DYNAMIC = NOT_SIGNAL | {"DIFFUSION", "ADC", "PE1", "PE2", "SER", "MPR", "REFORMATTED", "T1 MAP"}
OTHER_NAMES = r"sub|subs|subtract\w*|subtrakt\w*|mip|scout|locali[sz]er|survey"
PROCESSED_NAMES = r"reg|regist\w*|moco|motion.?corr\w*|copy"
FAT_SUPPRESSION = {"FS", "SFS", "WE", "FSA_GEMS", "FSI_GEMS", "FSL_GEMS", "FSP_GEMS", "FSS_GEMS"}
DIXON_KINDS = {
    "water": ({"W", "WATER"}, "w|water"),
    "fat": ({"F", "FAT"}, "f|fat"),
    "in phase": ({"IP", "IN_PHASE"}, "(?<=_)in|ip|in.?phase"),
    "opposed": ({"OP", "OPP_PHASE", "OUT_OF_PHASE"}, "(?<!post.)(?<!pre.)op|opp|out.?phase"),
}
"""The words of ImageType, and those with which GE begins a description and others end it."""
MOST_COPY_DIFFERENCE = 0.4
"""Mean difference over mean signal. Registration and filters change an image far less."""

Protocol = list[Series]


def choose_dynamic_series(inventory: Inventory, numbers: Sequence[float] | None) -> list[Series]:
    """The series that repeat one T1-weighted protocol, or the best kind of image in each series asked for."""
    if numbers:
        asked = groupby(inventory.only(numbers), key=lambda series: series.number)
        return [series for _, kinds in asked for series in _best(protocols_of(kinds))]
    repeated = [
        each for each in protocols_of(filter(may_be_dynamic, inventory.series)) if volume_count(each) > 1
    ]
    if not repeated:
        raise InputError(
            f"No T1-weighted series is repeated over time. {inventory.contents()} "
            "Give all phases, or choose them with “Series numbers”."
        )
    return _best(repeated)


def may_be_dynamic(series: Series) -> bool:
    # An acquired "mask" is the scan before contrast.
    is_other = series.words & NOT_DYNAMIC or series.words >= {"DERIVED", "MASK"}
    return not (is_other or series.first.number("RepetitionTime") >= LONGEST_T1_REPETITION_MS)


def protocols_of(candidates: Iterable[Series]) -> list[Protocol]:
    """Series that show the same place with the same contrast, however their headers are worded."""
    protocols: list[Protocol] = []
    for series in candidates:
        for protocol in protocols:
            if all(_is_same_protocol(member, series) for member in (protocol[0], protocol[-1])):
                protocol.append(series)
                break
        else:
            protocols.append([series])
    return protocols


def _is_same_protocol(first: Series, second: Series) -> bool:
    def traits(series: Series) -> list[object]:
        """None where the header is silent, which agrees with anything."""
        options = series.first.text("ScanOptions")
        return [
            _dixon_kind(series) or "water",
            series.is_described_as(OTHER_NAMES),
            "GR" in sequence if (sequence := series.first.text("ScanningSequence")) else None,
            bool(FAT_SUPPRESSION & set(options.split("\\"))) if options else None,
        ]

    thicknesses_mm = (series.first.number("SliceThickness") for series in (first, second))
    return (
        first.repeats(second)
        and all(
            own == other or None in (own, other)
            for own, other in zip(traits(first), traits(second), strict=True)
        )
        and is_near(first.first.number("FlipAngle"), second.first.number("FlipAngle"))
        and (first.slice_count == second.slice_count or is_near(*thicknesses_mm))
    )


def _dixon_kind(series: Series) -> str:
    stated = [kind for kind, (words, _) in DIXON_KINDS.items() if series.words & words]
    for kind, (_, name) in DIXON_KINDS.items():
        if series.is_described_as(rf"^(?:{name})(?=:)|(?:{name})(?=_tt|$)"):
            stated.append(kind)
    # Elsewhere in a description only water is unmistakable, and it is preferred to what has no name.
    return stated[0] if stated else "water" * series.is_described_as("water|dixon.*[ _-]w")


def _is_acquired(series: Series) -> bool:
    is_derived = "DERIVED" in series.words and _dixon_kind(series) != "water"
    return not (is_derived or series.is_described_as(PROCESSED_NAMES))


def _best(protocols: list[Protocol]) -> Protocol:
    """Water before fat, acquired before processed, then the finest: an ultrafast series shows no washout."""

    def merit(protocol: Protocol) -> tuple[float, ...]:
        last = protocol[-1]
        times_s = [sum(time_stamp(image)) for series in protocol for image in series.middle_slices]
        return (
            may_be_dynamic(last),
            not last.is_described_as(OTHER_NAMES),
            _dixon_kind(last) in ("", "water"),
            _dixon_kind(last) != "fat",
            any(map(_is_acquired, protocol)),
            min(volume_count(protocol), 3),
            last.slice_count * math.prod(last.first.shape),
            _dixon_kind(last) == "water",
            np.ptp(times_s) > LONGEST_ULTRAFAST_FRAME_S * (len(times_s) - 1),
            volume_count(protocol),
            -last.first.number("EchoTime", 0),
        )

    phases, look_alikes = max(map(without_copies, protocols), key=lambda found: merit(found[0]))
    for original, copy in look_alikes[:1]:
        check_is_copy(original, copy)
    return phases


def without_copies(protocol: Protocol) -> tuple[Protocol, list[tuple[Slice, Slice]]]:
    """Each phase once; and pairs of slices, one kept and one not, that no header tells apart.

    Scanners and workstations keep several versions of the phases: filtered, registered, sent twice. The
    fullest acquired version is taken, and the others add only the phases that it lacks.
    """
    versions: dict[object, Protocol] = defaultdict(list)
    for series in protocol:
        versions[series.words, _is_acquired(series), _dixon_kind(series)].append(series)
    counts = {series: volume_count(version) for version in versions.values() for series in version}

    def rank(version: Protocol) -> tuple[bool, bool, int, str]:
        return counts[version[0]] > 1, _is_acquired(version[0]), counts[version[0]], _dixon_kind(version[0])

    main, *others = sorted(versions.values(), key=rank, reverse=True)
    stamps = {series: {time_stamp(image): image for image in series.middle_slices} for series in protocol}
    # Where times were blanked, or are those of a whole block of series, equal times show no copy.
    time_count = len({stamp for own in stamps.values() for stamp in own})
    kept: Protocol = []
    seen: dict[tuple[int, int], Slice] = {}
    look_alikes = []
    for series in sorted(main, key=lambda series: -series.volume_count):
        if time_count > 2 and stamps[series].keys() <= seen.keys():
            look_alikes.append((seen[min(stamps[series])], stamps[series][min(stamps[series])]))
        else:
            kept.append(series)
            seen |= stamps[series]
    start = min(seen), main[0].number
    names = {(series.number, series.first.text("SeriesDescription")) for series in main}
    for series in chain(*others):
        is_lone, name = counts[series] == 1, series.first.text("SeriesDescription")
        is_new = not stamps[series].keys() & {*seen, (0, 0)} if time_count > 1 else is_lone
        is_baseline = series.volume_count == 1 and (min(stamps[series]), series.number) < start
        is_in_line = is_lone and name and names & {(series.number - 1, name), (series.number + 1, name)}
        # Any other processed image at a time of its own is more likely a map, dated when it was made.
        is_phase = _is_acquired(series) or is_baseline or is_in_line
        if is_new and (is_phase or volume_count(main) < 3 <= counts[series]):
            kept.append(series)
            seen |= stamps[series]
    return sorted(kept, key=lambda series: series.number), look_alikes


def check_is_copy(original: Slice, copy: Slice) -> None:
    first, second = (load_volumes([[image]])[0].astype(float) for image in (original, copy))
    if np.abs(first - second).sum() > MOST_COPY_DIFFERENCE * np.abs(first + second).sum() / 2:
        raise InputError(
            f"Series {original.series_number} and {copy.series_number} run at once and have one image type, "
            "but show different things, as Dixon water and fat or a subtraction do. Choose the acquired or "
            "water phases with “Series numbers”."
        )
