"""Where lesions lie, as a surgeon is told."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...case.exam import Lesion
from ...case.measurement import Measurement
from ...core.feature import FeatureFamily, keys_of
from ...features.diameter import largest_distance
from ...imaging.mask import Mask
from ..exam import DceExam
from ..settings import DceSettings
from .landmarks import Anatomy, Breast, Side, exam_anatomy, faces_of

CENTRAL_MM = 10.0
"""A lesion whose centre is this near to the line straight back from the nipple lies in no quadrant."""
LEAST_CLOCK_MM = 5.0
DEPTHS = ("Anterior third", "Middle third", "Posterior third")
UNKNOWN_SIDE = "Unknown: the exam shows neither both breasts nor a position clear of the midline"
UNORIENTED = "Unknown: the file does not say which side is left. Give DICOM, or a file with its geometry"
NIPPLE_SOURCES = {
    "found": "found by the computer",
    "tip": "taken to be the tip of the breast, since no nipple stands out",
    "given": "as given",
}

_distance = FeatureFamily(
    "dce.location.", "surroundings", own_definition=True, trainable=False, headline=True
)
_FROM_EDGE = "The shortest distance from the lesion's edge to"
_WALL = "the front of the pectoral muscle or, where there is none, of the ribs"
FEATURES = [
    _distance("nipple_mm", "Distance to nipple", "mm", f"{_FROM_EDGE} the middle of the nipple."),
    _distance("skin_mm", "Distance to skin", "mm", f"{_FROM_EDGE} the outer surface of the skin."),
    _distance("chest_wall_mm", "Distance to chest wall", "mm", f"{_FROM_EDGE} {_WALL}."),
]
NIPPLE, SKIN, CHEST_WALL = keys_of(FEATURES)


def add_location(result: Measurement, anatomy: Anatomy, mask: Mask, shift_lps_mm: ArrayLike = 0) -> None:
    """The side, clock position, quadrant, depth and distances that the landmarks in view allow.

    A mask that was drawn on a frame that moved lies `shift_lps_mm` further on among the landmarks.
    """
    centre_lps = mask.centre_lps + shift_lps_mm
    edge_lps = mask.grid.crop(mask.window).to_lps(faces_of(np.pad(mask.voxels, 1)) - 1) + shift_lps_mm
    breast = anatomy.breast_at(centre_lps)
    side = f"{breast.side.capitalize()} breast" if breast.side and anatomy.is_oriented else ""
    by_scanner = ", by the scanner's coordinates" if anatomy.midline is None else ""
    result.facts["Side"] = side + by_scanner if side else UNKNOWN_SIDE if anatomy.is_oriented else UNORIENTED

    phrases = [side or "Side unknown"]
    if breast.nipple_lps is None:
        result.omit([NIPPLE], "The nipple is not in view. It can be given with “Nipple”.")
    else:
        result.add({NIPPLE: np.linalg.norm(edge_lps - breast.nipple_lps, axis=1).min()})
        # Where the wall is not seen behind the lesion, its level behind the nipple gives the depth.
        behind_nipple_lps = np.where([0, 1, 0], centre_lps, breast.nipple_lps)
        own_mm, other_mm = anatomy.chest_wall_mm([centre_lps, behind_nipple_lps]).tolist()
        position = _position(centre_lps - breast.nipple_lps, breast, other_mm if np.isnan(own_mm) else own_mm)
        if not anatomy.is_oriented:
            position = {title: value for title, value in position.items() if title == "Depth"}
        result.facts |= position
        phrases += [_phrase(title, value) for title, value in position.items()]
        phrases.append(f"{result.features[NIPPLE]:.0f} mm from the nipple")
    if phrases != ["Side unknown"]:
        result.facts["Location"] = ", ".join(phrases)

    for key, name, surface in ((SKIN, "skin", anatomy.skin), (CHEST_WALL, "chest wall", anatomy.chest_wall)):
        gap_mm = surface.gap_mm(edge_lps) if surface else None
        if key == CHEST_WALL and (anatomy.chest_wall_mm(edge_lps) <= 0).any():
            gap_mm = 0.0
        if gap_mm is None:
            result.omit([key], f"The nearest part of the {name} is not in view, or is not clear.")
        else:
            result.add({key: gap_mm})


def _position(offset_lps: np.ndarray, breast: Breast, to_wall_mm: float) -> dict[str, str]:
    """From the offset to the nipple. Facing the patient, 3 o'clock is to her left in both breasts."""
    left_mm, back_mm, up_mm = offset_lps.tolist()
    position, off_axis_mm = {}, np.hypot(left_mm, up_mm)
    if off_axis_mm < CENTRAL_MM:
        position["Quadrant"] = "Central"
    elif breast.side:
        is_outer = (left_mm > 0) == (breast.side == "left")
        position["Quadrant"] = f"{'Upper' if up_mm > 0 else 'Lower'} {'outer' if is_outer else 'inner'}"
    if off_axis_mm >= LEAST_CLOCK_MM:
        hours, half = divmod(round(12 * np.arctan2(left_mm, up_mm) / np.pi) % 24, 2)
        position["Clock position"] = f"{hours or 12}:{30 * half:02}"
    if to_wall_mm > 0 and back_mm + to_wall_mm > 0:
        position["Depth"] = DEPTHS[max(int(3 * back_mm / (back_mm + to_wall_mm)), 0)]
    return position


def _phrase(title: str, value: str) -> str:
    if title == "Clock position":
        return f"{value.removesuffix(':00')} o'clock"
    return value.lower() + " quadrant" * (title == "Quadrant" and value != "Central")


def describe_breasts(exam: DceExam, lesions: Sequence[Lesion], settings: DceSettings) -> Measurement:
    """The nipples, and for a breast with several lesions the longest distance across them all."""
    result, anatomy = Measurement(), exam_anatomy(exam, settings)
    by_side: dict[Side | None, list[Lesion]] = defaultdict(list)
    for lesion in lesions:
        by_side[anatomy.breast_at(lesion.mask.centre_lps).side].append(lesion)

    def named(side: Side | None, thing: str) -> str:
        word = side if anatomy.is_oriented else {"right": "first", "left": "second", None: None}[side]
        return f"{word} {thing}" if word else thing

    for breast in anatomy.breasts:
        if breast.nipple_lps is not None:
            name, source = named(breast.side, "nipple").capitalize(), NIPPLE_SOURCES[breast.nipple_source]
            result.landmarks[name] = left, back, up = breast.nipple_lps.round(2).tolist()
            result.facts[name] = f"L {left:.0f}, P {back:.0f}, S {up:.0f} mm, {source}"
    for side, group in by_side.items():
        if len(group) > 1:
            points_lps = np.concatenate([lesion.mask.points_lps for lesion in group])
            text = f"{largest_distance(points_lps.T):.0f} mm across {len(group)} lesions"
            if count := sum(lesion.mark.candidate for lesion in group):
                text += f", {count} of them unconfirmed"
            result.facts[f"Total extent, {named(side, 'breast')}" if side else "Total extent"] = text
    return result
