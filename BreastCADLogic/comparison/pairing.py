"""Which lesion of the earlier visit became which of the later one.

Links are booleans of shape (earlier lesions, later lesions).
"""

from itertools import compress, product

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from ..case.results import LesionResult
from ..case.visit import Visit
from ..core.errors import InputError
from ..core.formatting import listed
from ..features.catalogue import MAX_DIAMETER
from .registration import register

Pair = tuple[list[LesionResult], list[LesionResult]]
"""One lesion at each visit: several where it split or merged, none where it was not outlined."""

POSITION_DETAIL_MM = 12.0
LEAST_POSITION_CORRELATION = 0.3
"""Below it, the breasts are taken to lie alike in both exams."""
LARGEST_MOVE_MM = 20.0
"""How far a lesion may lie from its earlier place, beyond its own radius, as the breast hangs differently."""


def pair_lesions(
    earlier: Visit, later: Visit, stated: str, *, by_place: bool
) -> tuple[list[Pair], str, np.ndarray | None]:
    """The pairs, whole ones first; how they were made; and the patient's shift in mm, if that was used."""
    first, second = list(earlier.lesions.values()), list(later.lesions.values())
    same_breast, shift_lps_mm = np.outer(_sides(earlier), _sides(later)) >= 0, None
    if stated:
        links, note = _stated_links(earlier, later, stated), "The reader paired the lesions."
    elif by_place:
        shift_lps_mm, correlation = register(earlier, later, POSITION_DETAIL_MM)
        shift_lps_mm *= correlation >= LEAST_POSITION_CORRELATION
        links = _nearest_links(earlier, later, shift_lps_mm, same_breast) if same_breast.size else same_breast
        aligned = f"after aligning the exams by {np.linalg.norm(shift_lps_mm):.0f} mm"
        note = f"Lesions were paired by their place, {aligned if shift_lps_mm.any() else 'as scanned'}."
    else:
        same_name = np.equal.outer(np.array(list(earlier.lesions)), np.array(list(later.lesions)))
        links = (same_name | (same_name.size == 1)) & same_breast
        note = "Pictures have no patient coordinates, so lesions were paired by name, or as the only ones."
    count, groups = connected_components(np.pad(links, [(0, len(second)), (len(first), 0)]), directed=False)
    members = groups == np.arange(count)[:, None]
    pairs = [(list(compress(first, own)), list(compress(second, own[len(first) :]))) for own in members]
    return sorted(pairs, key=lambda pair: not all(pair)), note, shift_lps_mm


def _nearest_links(earlier: Visit, later: Visit, shift_lps_mm: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The nearest pairs. A lesion that is left over joins one of the other visit in whose extent it lies."""
    centres = [np.array([visit.centre_lps(name) for name in visit.lesions]) for visit in (earlier, later)]
    apart_mm = np.linalg.norm(centres[0][:, None] + shift_lps_mm - centres[1], axis=-1)
    apart_mm[~allowed] = np.inf
    first_radii, second_radii = _radii_mm(earlier)[:, None], _radii_mm(later)
    is_near = apart_mm <= np.maximum(first_radii, second_radii) + LARGEST_MOVE_MM
    # The square root spares a sure pair from being broken up for the sake of two doubtful ones.
    costs = np.sqrt(np.where(is_near, apart_mm, 4 * apart_mm[is_near].max(initial=0) + 1))
    links = np.zeros_like(is_near)
    links[linear_sum_assignment(costs)] = True
    links &= is_near
    split, merged = (
        ~links.any(axis, keepdims=True) & (apart_mm <= np.minimum(radii, apart_mm.min(axis, keepdims=True)))
        for axis, radii in enumerate([first_radii, second_radii])
    )
    return links | split | merged


def _stated_links(earlier: Visit, later: Visit, stated: str) -> np.ndarray:
    """From text such as "Lesion 1 = Lesion 2; Mass = Mass"."""
    links = np.zeros((len(earlier.lesions), len(later.lesions)), bool)
    texts = ("=".join(names).replace(" ", "").casefold() for names in product(earlier.lesions, later.lesions))
    places = dict(zip(texts, np.ndindex(links.shape), strict=True))
    for pair in filter(None, map(str.strip, stated.split(";"))):
        if (place := places.get(pair.replace(" ", "").casefold())) is None:
            raise InputError(
                f"{pair!r} in “Pairs” is not EARLIER = LATER. The earlier lesions are "
                f"{listed(list(earlier.lesions))}, and the later ones {listed(list(later.lesions))}."
            )
        links[place] = True
    return links


def _radii_mm(visit: Visit) -> np.ndarray:
    return np.array([(lesion.features.get(MAX_DIAMETER.key) or 0) / 2 for lesion in visit.lesions.values()])


def _sides(visit: Visit) -> list[int]:
    """1 for each lesion in the left breast, -1 for the right, and 0 if it is not known."""
    places = (each.facts.get("Side") or each.facts.get("Location", "") for each in visit.lesions.values())
    return [place.startswith("Left") - place.startswith("Right") for place in places]
