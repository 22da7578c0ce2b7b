"""The size and shape of a 3D mask."""

import math
from functools import cached_property

import numpy as np

from ..imaging.mask import Mask
from .diameter import largest_distance
from .mesh import Mesh


class Shape:
    """Measures of one mask, each computed on first use. Lengths follow the grid, so they are in mm.

    Without `closed_mesh`, mesh area and volume are pyradiomics', which depend on the array's order.
    """

    def __init__(self, mask: Mask, *, closed_mesh: bool = True) -> None:
        self.mask = mask
        self.volume_mm3 = mask.count * mask.grid.voxel_volume_mm3
        self.effective_diameter_mm = (6 * self.volume_mm3 / math.pi) ** (1 / 3)
        """Of the sphere of equal volume."""
        self._steps_mm = mask.grid.index_to_lps[:3, :3]
        self._face_normals_mm2 = np.linalg.inv(self._steps_mm) * mask.grid.voxel_volume_mm3
        self._padded = np.zeros(np.add(mask.voxels.shape, 2), bool)
        self._padded[1:-1, 1:-1, 1:-1] = mask.voxels
        self._closed_mesh = closed_mesh

    @property
    def centroid_mm(self) -> np.ndarray:
        """In patient coordinates."""
        return self.mask.centre_lps

    @cached_property
    def voxel_centres_mm(self) -> np.ndarray:
        """Patient coordinates of shape (voxel, 3), in the order of `values[mask.voxels]`."""
        return self.mask.points_lps

    @cached_property
    def mesh_vertices_mm(self) -> np.ndarray:
        """Patient coordinates of shape (vertex, 3): the middle of every exposed voxel face."""
        return self.mask.grid.crop(self.mask.window).to_lps(self._mesh.vertices().T - 1)

    @property
    def mesh_area_mm2(self) -> float:
        """The area of the marching-cubes surface at level 0.5."""
        return self._mesh_sizes[0]

    @property
    def mesh_volume_mm3(self) -> float:
        """The volume inside that surface."""
        return self._mesh_sizes[1] * self.mask.grid.voxel_volume_mm3

    @property
    def face_area_mm2(self) -> float:
        """The summed area of the exposed voxel faces."""
        face_counts = [np.count_nonzero(np.diff(self._padded, axis=axis)) for axis in range(3)]
        return float(face_counts @ np.linalg.norm(self._face_normals_mm2, axis=1))

    @cached_property
    def max_diameter_mm(self) -> float:
        """The largest distance between two voxel centres."""
        # A voxel that lies between two others cannot be an end of the longest chord.
        between = self._padded[1:-1, 1:-1, :-2] & self._padded[1:-1, 1:-1, 2:]
        return largest_distance(self._steps_mm @ np.array(np.nonzero(self.mask.voxels & ~between)))

    @cached_property
    def mesh_diameters_mm(self) -> list[float]:
        """The largest distance between mesh vertices in one plane across each array axis, then among all."""
        vertices = self._mesh.vertices(without_flat=True)
        in_planes = [
            largest_distance(self._steps_mm * (np.arange(3) != axis) @ vertices, planes)
            for axis, planes in enumerate((2 * vertices).astype(np.intp))
        ]
        return [*in_planes, largest_distance(self._steps_mm @ vertices)]

    @cached_property
    def axis_lengths_mm(self) -> np.ndarray:
        """Major, minor and least axis: 4√λ for each eigenvalue λ of the covariance of the voxel centres."""
        # moments[i, j, k] is the sum of sliceⁱ·rowʲ·columnᵏ, which needs no list of all voxels.
        moments = self.mask.voxels.astype(float)
        for size in self.mask.voxels.shape:
            moments = moments.reshape(size, -1).T @ np.vander(np.arange(size) - size // 2, 3, increasing=True)
        means, places = moments.ravel() / self.mask.count, np.array([9, 3, 1])
        covariance = means[places + places[:, np.newaxis]] - np.outer(means[places], means[places])
        variances_mm2 = np.linalg.eigvalsh(self._steps_mm @ covariance @ self._steps_mm.T)
        # Rounding leaves a flat mask a trace of thickness, which the root would magnify.
        variances_mm2[variances_mm2 < 1e-12 * variances_mm2[-1]] = 0
        return 4 * np.sqrt(variances_mm2[::-1])

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh(self._padded)

    @cached_property
    def _mesh_sizes(self) -> tuple[float, float]:
        return self._mesh.area_and_volume(self._face_normals_mm2, closed=self._closed_mesh)
