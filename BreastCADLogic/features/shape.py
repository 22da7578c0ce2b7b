"""The size and shape of a 3D mask."""

import math
from functools import cached_property

import numpy as np

from ..imaging.mask import Mask
from .diameter import largest_distance
from .mesh import mesh_area_and_volume, mesh_vertices


class Shape:
    """Measures of one mask, each computed on first use. Lengths follow the grid, so they are in mm."""

    def __init__(self, mask: Mask, *, closed_mesh: bool = True) -> None:
        """Without `closed_mesh`, mesh area and volume are pyradiomics', which depend on the array's order."""
        self.mask = mask
        self._closed_mesh = closed_mesh
        self._steps_mm = mask.grid.index_to_lps[:3, :3].T

    @property
    def volume_mm3(self) -> float:
        return self.mask.count * self.mask.grid.voxel_volume_mm3

    @property
    def effective_diameter_mm(self) -> float:
        """The diameter of the sphere of equal volume."""
        return (6 * self.volume_mm3 / math.pi) ** (1 / 3)

    @cached_property
    def centroid_mm(self) -> np.ndarray:
        """In patient coordinates."""
        return self.mask.grid.to_lps(self.mask.centroid_index)

    @cached_property
    def voxel_centres_mm(self) -> np.ndarray:
        """Patient coordinates of shape (voxel, 3), in the order of `values[mask.voxels]`."""
        return self._to_lps(np.argwhere(self.mask.voxels))

    @cached_property
    def mesh_vertices_mm(self) -> np.ndarray:
        """Patient coordinates of shape (vertex, 3): the middle of every exposed voxel face."""
        return self._to_lps(self._vertices.T)

    @property
    def mesh_area_mm2(self) -> float:
        """The area of the marching-cubes surface at level 0.5."""
        return self._mesh_sizes[0]

    @property
    def mesh_volume_mm3(self) -> float:
        """The volume inside that surface, by the divergence theorem."""
        return self._mesh_sizes[1] * self.mask.grid.voxel_volume_mm3

    @cached_property
    def face_area_mm2(self) -> float:
        """The summed area of the exposed voxel faces."""
        faces_across_axis = np.count_nonzero(self._vertices % 1, axis=1)
        return float(faces_across_axis @ np.linalg.norm(self._face_normals_mm2, axis=1))

    @cached_property
    def max_diameter_mm(self) -> float:
        """The largest distance between two voxel centres."""
        padded = self._padded
        # A voxel that lies between two others cannot be an end of the longest chord.
        between = padded[:-2, 1:-1, 1:-1] & padded[2:, 1:-1, 1:-1]
        between |= padded[1:-1, :-2, 1:-1] & padded[1:-1, 2:, 1:-1]
        between |= padded[1:-1, 1:-1, :-2] & padded[1:-1, 1:-1, 2:]
        return largest_distance(self._steps_mm.T @ np.array(np.nonzero(self.mask.voxels & ~between)))

    @cached_property
    def mesh_diameter_mm(self) -> float:
        """The largest distance between two mesh vertices: up to a voxel more than `max_diameter_mm`."""
        return largest_distance(self._steps_mm.T @ self._outer_vertices)

    def mesh_diameter_across_mm(self, axis: int) -> float:
        """The largest distance between two mesh vertices that lie in one plane across an array axis."""
        vertices = self._outer_vertices
        in_plane_steps_mm = self._steps_mm.T * (np.arange(3) != axis)
        return largest_distance(in_plane_steps_mm @ vertices, (2 * vertices[axis] + 1).astype(np.intp))

    @cached_property
    def axis_lengths_mm(self) -> np.ndarray:
        """Major, minor and least axis: 4√λ for each eigenvalue λ of the covariance of the voxel centres."""
        offsets = [
            np.arange(span.start, span.stop) - centre
            for span, centre in zip(self.mask.window, self.mask.centroid_index, strict=True)
        ]
        # Sums over three projections stand in for a list of all voxels' coordinates.
        scatter = np.empty((3, 3))
        for first, second in ((0, 1), (1, 2), (2, 0)):
            counts = self.mask.voxels.sum(3 - first - second, dtype=np.int32)
            counts = counts if first < second else counts.T
            scatter[first, first] = counts.sum(1) @ offsets[first] ** 2
            scatter[first, second] = scatter[second, first] = offsets[first] @ counts @ offsets[second]
        variances_mm2 = np.linalg.eigvalsh(self._steps_mm.T @ scatter @ self._steps_mm / self.mask.count)
        # Rounding leaves a flat mask a trace of thickness, which the root would magnify.
        variances_mm2[variances_mm2 < 1e-12 * variances_mm2[-1]] = 0
        return 4 * np.sqrt(variances_mm2[::-1])

    def _to_lps(self, window_indices: np.ndarray) -> np.ndarray:
        return self.mask.grid.to_lps(window_indices + np.array([span.start for span in self.mask.window]))

    @cached_property
    def _padded(self) -> np.ndarray:
        padded = np.zeros(np.add(self.mask.voxels.shape, 2), bool)
        padded[1:-1, 1:-1, 1:-1] = self.mask.voxels
        return padded

    @cached_property
    def _face_normals_mm2(self) -> np.ndarray:
        """For each array axis, the vector area of a voxel's face across it."""
        return np.linalg.inv(self._steps_mm).T * self.mask.grid.voxel_volume_mm3

    @cached_property
    def _mesh_sizes(self) -> tuple[float, float]:
        return mesh_area_and_volume(self._padded, self._face_normals_mm2, closed=self._closed_mesh)

    @cached_property
    def _vertices(self) -> np.ndarray:
        return mesh_vertices(self._padded)

    @cached_property
    def _outer_vertices(self) -> np.ndarray:
        return mesh_vertices(self._padded, without_flat=True)
