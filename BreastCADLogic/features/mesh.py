"""The marching-cubes surface of a mask at level 0.5, measured without being built.

Each cube of eight neighbouring voxels is one of 256 cases, so area and volume follow from a table.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

CASES = 256
_COMPLEMENTED_CORNER = 1 << 6


class _Table(NamedTuple):
    case: np.ndarray
    """Of each triangle."""
    normals: np.ndarray
    """Each triangle's outward vector area, of shape (3, triangle)."""
    case_normals: np.ndarray
    """Their sums, of shape (3, case)."""
    case_flux: np.ndarray
    """The flux of the position through each case's triangles, from the cube's first corner."""


def mesh_area_and_volume(
    padded: np.ndarray, face_normals_mm2: np.ndarray, *, closed: bool
) -> tuple[float, float]:
    """In mm² and in voxels, of booleans with an empty border.

    `face_normals_mm2` holds the vector area of a voxel's face across each axis. Unless `closed`, the surface
    is that of pyradiomics, which has holes where voxels touch only along an edge.
    """
    table, codes = _table(closed), padded.view(np.uint8)
    codes = codes[:-1] + codes[1:] * np.uint8(16)
    codes = codes[:, :-1] + codes[:, 1:] * np.uint8(4)
    codes = codes[..., :-1] + codes[..., 1:] * np.uint8(2)
    cut = np.flatnonzero(codes + np.uint8(1) > 1)  # Neither empty nor full, which wraps to 0.
    cases = codes.take(cut).astype(np.intp)
    counts = np.bincount(cases, minlength=CASES)
    area_mm2 = counts.take(table.case) @ np.linalg.norm(face_normals_mm2.T @ table.normals, axis=0)
    flux = counts @ table.case_flux
    for corners, normals in zip(np.unravel_index(cut, codes.shape), table.case_normals, strict=True):
        flux += corners @ normals.take(cases)
    return float(area_mm2), float(flux) / 3


def mesh_vertices(padded: np.ndarray, *, without_flat: bool = False) -> np.ndarray:
    """The middle of every exposed voxel face, of shape (3, vertex), as indices without the border.

    `without_flat` leaves out those inside a flat side, which cannot be an end of any diameter.
    """
    flat, parts = padded.ravel(), []
    steps = [padded[0].size, padded.shape[2], 1]
    for axis, step in enumerate(steps):
        exposed = np.zeros(flat.size, bool)
        np.not_equal(flat[:-step], flat[step:], out=exposed[:-step])
        faces = exposed
        if without_flat:
            faces = np.zeros(flat.size, bool)
            for along in steps[:axis] + steps[axis + 1 :]:
                faces[along:-along] |= ~(exposed[: -2 * along] & exposed[2 * along :])
            faces &= exposed
        vertices = np.array(np.unravel_index(np.flatnonzero(faces), padded.shape), float)
        vertices[axis] += 0.5
        parts.append(vertices)
    return np.concatenate(parts, axis=1) - 1


@cache
def _table(closed: bool) -> _Table:
    case, corners = _triangles_of_each_case()
    if not closed:
        # pyradiomics meshes half of the cases as their complement, turned inside out.
        kept = case & _COMPLEMENTED_CORNER == 0
        case = np.concatenate([case[kept], CASES - 1 - case[kept]])
        corners = np.concatenate([corners[kept], corners[kept, ::-1]])
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 0]).T / 2
    return _Table(
        case,
        normals,
        np.array([np.bincount(case, component, CASES) for component in normals]),
        np.bincount(case, np.einsum("ta,at->t", corners[:, 0], normals), CASES),
    )


@cache
def _triangles_of_each_case() -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's case, and its place in the cube, of shape (triangle, corner, axis)."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    stacked_cubes = np.unpackbits(np.arange(CASES, dtype=np.uint8), bitorder="little")
    volume = vtkImageData()
    volume.SetDimensions(2, 2, 2 * CASES)
    volume.GetPointData().SetScalars(numpy_to_vtk(stacked_cubes))
    mesher = vtkFlyingEdges3D()
    mesher.SetInputData(volume)
    mesher.SetValue(0, 0.5)
    mesher.Update()
    surface = mesher.GetOutput()
    vertices = vtk_to_numpy(surface.GetPoints().GetData())[:, ::-1].astype(float)
    corners = vertices[vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)]
    layer = corners[..., 0].mean(axis=1).astype(np.intp)
    corners[..., 0] -= layer[:, np.newaxis]
    within_a_cube = layer % 2 == 0
    return layer[within_a_cube] // 2, corners[within_a_cube]
