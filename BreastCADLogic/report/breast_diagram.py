"""The breasts as two clock faces, seen facing the patient, with each lesion's number at its place."""

import numpy as np
from markupsafe import Markup

from ..case.results import CaseResult

RADIUS, WIDTH, HEIGHT = 70, 190, 200
RING_MM = 20


def breast_diagram(result: CaseResult) -> Markup | None:
    """An inline SVG; None if no lesion lies in a breast whose nipple is known."""
    places: dict[str, list[tuple[int, np.ndarray, float]]] = {"Right": [], "Left": []}
    for number, lesion in enumerate(result.lesions, 1):
        side = lesion.facts.get("Side", "").partition(" ")[0]
        if nipple_lps := result.landmarks.get(f"{side} nipple"):
            mask = lesion.masks[0]
            left_mm, _, up_mm = mask.centre_lps - nipple_lps
            radius_mm = (mask.count * mask.grid.voxel_volume_mm3 * 3 / (4 * np.pi)) ** (1 / 3)
            places[side].append((number, np.array([left_mm, -up_mm]), radius_mm))
    reaches_mm = [np.hypot(*place) + radius for group in places.values() for _, place, radius in group]
    if not reaches_mm:
        return None
    rings = max(int(np.ceil(max(reaches_mm) / RING_MM)), 3)
    # A breast that is out of view is not drawn, since an empty face would read as a clear breast.
    sides = [side for side in places if f"{side} nipple" in result.landmarks]
    faces = "".join(
        f'<g transform="translate({WIDTH * (at + 0.5)} {RADIUS + 18})">{_face(side, places[side], rings)}</g>'
        for at, side in enumerate(sides)
    )
    width = WIDTH * len(sides)
    return Markup(
        f'<svg role="img" viewBox="0 0 {width} {HEIGHT + 8}" width="{width}" font-size="11" '
        f'fill="currentColor" text-anchor="middle"><title>Where the lesions lie</title>{faces}'
        f'<text x="{width / 2}" y="{HEIGHT + 2}" opacity=".7">'
        f"From the front; {RING_MM} mm rings</text></svg>"
    )


def _face(side: str, places: list[tuple[int, np.ndarray, float]], rings: int) -> str:
    per_mm = RADIUS / (rings * RING_MM)
    lines = "".join(f'<circle r="{RADIUS * ring / rings:.1f}"/>' for ring in range(1, rings + 1))
    parts = [
        f'<g fill="none" stroke="currentColor" opacity=".3">{lines}'
        f'<path d="M-{RADIUS} 0H{RADIUS}M0 -{RADIUS}V{RADIUS}"/></g>',
        f'<circle r="3"/><text y="{RADIUS + 28}" font-weight="bold">{side}</text>',
    ]
    for hour, x, y in ((12, 0, -1), (3, 1, 0), (6, 0, 1), (9, -1, 0)):
        parts.append(f'<text x="{x * (RADIUS + 9)}" y="{y * (RADIUS + 9) + 4}" opacity=".7">{hour}</text>')
    # The largest go first and the numbers last, so that nothing is hidden.
    for _, (x, y), radius_mm in sorted(places, key=lambda place: -place[2]):
        parts.append(
            f'<circle cx="{x * per_mm:.1f}" cy="{y * per_mm:.1f}" r="{max(radius_mm * per_mm, 7):.1f}" '
            'fill="#c62828" stroke="#fff"/>'
        )
    for number, (x, y), _ in places:
        parts.append(f'<text x="{x * per_mm:.1f}" y="{y * per_mm + 4:.1f}" fill="#fff">{number}</text>')
    return "".join(parts)
