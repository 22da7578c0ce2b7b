"""The marching-cubes surface of a mask at level 0.5, measured without being built.

Each cube of eight neighbouring voxels is one of 256 cases, so area and volume follow from a table. A cube's
corners are numbered 4·slice + 2·row + column, and its case has a bit for each corner that is inside.
"""

from functools import cache
from itertools import permutations, product

import numpy as np

CASES = np.arange(256)
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
PATCHES = {
    "0": ["04 02 01"],
    "01": ["04 02 13", "04 13 15"],
    "012": ["26 23 13", "15 26 13", "04 26 15"],
    "0123": ["04 37 15", "04 26 37"],
    "0124": ["46 26 45", "45 26 15", "26 23 15", "23 13 15"],
    "0137": ["15 04 75", "04 32 75", "32 76 75", "32 04 02"],
    "01234": ["46 26 45", "26 15 45", "26 37 15"],
    "12345": ["37 10 26", "10 20 26", "57 10 37", "10 46 40", "46 10 57"],
    "012345": ["37 57 26", "26 57 46"],
    "012347": ["75 15 76", "15 26 76", "46 15 45", "26 15 46"],
    "123456": ["57 67 37"],
}
"""Every piece of surface that a cube can hold, but for turning and mirroring, cut into triangles as VTK cuts
it. The key lists the corners inside. A vertex is the middle of an edge, from its inner to its outer end."""


class Mesh:
    """The surface of `padded`, 3D booleans with an empty border. Positions are indices into that array."""

    def __init__(self, padded: np.ndarray) -> None:
        codes = padded.view(np.uint8)
        codes = codes[:-1] + codes[1:] * np.uint8(16)
        codes = codes[:, :-1] + codes[:, 1:] * np.uint8(4)
        self._codes = codes = codes[..., :-1] + codes[..., 1:] * np.uint8(2)
        self._cut = np.flatnonzero(codes + np.uint8(1) > 1)  # Neither empty nor full, which wraps to 0.
        self._cases = codes.take(self._cut)
        self._origins = np.array(np.unravel_index(self._cut, codes.shape), float)

    def vertices(self, *, without_flat: bool = False) -> np.ndarray:
        """The middle of every exposed voxel face, of shape (3, vertex).

        `without_flat` leaves out those inside a flat side, which cannot be an end of any diameter.
        """
        cases, strides, parts = self._cases, self._codes.strides, []
        for axis, (corner, side) in enumerate(((4, 0b00001111), (2, 0b00110011), (1, 0b01010101))):
            # Each vertex is taken from the one cube in which its edge starts at corner 0.
            chosen = ((cases ^ cases >> corner) & 1).view(bool)
            if without_flat:
                behind = self._codes.take(self._cut - (sum(strides) - strides[axis]))
                chosen &= (cases != behind) | ((cases != side) & (cases != 255 - side))
            parts.append(self._origins.compress(chosen, axis=1))
            parts[axis][axis] += 0.5
        return np.hstack(parts)

    def area_and_volume(self, face_normals_mm2: np.ndarray, *, closed: bool) -> tuple[float, float]:
        """In mm² and in voxels. `face_normals_mm2` holds the vector area of a voxel's face across each axis.

        Unless `closed`, the surface is pyradiomics', which has holes where voxels touch only along an edge.
        """
        case, normals, case_normals, case_flux = _table(closed)
        cubes = np.bincount(self._cases, minlength=CASES.size)
        area_mm2 = cubes.take(case) @ np.linalg.norm(face_normals_mm2.T @ normals, axis=0)
        # By the divergence theorem, the flux of the position through the surface is three volumes.
        flux = cubes @ case_flux + np.vdot(self._origins, case_normals.take(self._cases, axis=1))
        return float(area_mm2), float(flux) / 3


@cache
def _table(closed: bool) -> tuple[np.ndarray, ...]:
    """Each triangle's case and outward vector area; each case's sum of those, and its flux from corner 0."""
    turns = (np.array([*permutations(np.eye(3))])[:, np.newaxis] * 2 * CORNERS[:, np.newaxis]).reshape(
        -1, 3, 3
    )
    bits = 1 << (CORNERS @ turns > 0) @ (4, 2, 1)
    parts = []
    for inside, triangles in PATCHES.items():
        ends = np.array([[[*map(int, edge)] for edge in triangle.split()] for triangle in triangles])
        first, second, third = CORNERS[ends].mean(axis=2).swapaxes(0, 1)
        inner, outer = bits[:, [*map(int, inside)]].sum(axis=1), bits[:, [*{*ends[..., 1].flat}]].sum(axis=1)
        _, distinct = np.unique(inner * CASES.size + outer, return_index=True)
        case, place = np.nonzero(CASES[:, np.newaxis] & (inner | outer)[distinct] == inner[distinct])
        turned = (
            np.array([np.cross(second - first, third - first) / 2, first])[:, np.newaxis]
            @ turns[distinct[place]]
        )
        parts.append((case.repeat(len(triangles)), *turned.reshape(2, -1, 3)))
    case, normals, points = map(np.concatenate, zip(*parts, strict=True))
    if not closed:
        # pyradiomics meshes the cases that have corner 6 as their complement, turned inside out.
        kept = case & 1 << 6 == 0
        case = np.concatenate([case[kept], 255 - case[kept]])
        normals, points = np.vstack([normals[kept], -normals[kept]]), np.vstack([points[kept]] * 2)
    sums = np.array(
        [np.bincount(case, row, CASES.size) for row in (*normals.T, np.vecdot(normals, points + 0.5))]
    )
    return case, normals.T, sums[:3], sums[3]
