import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.distance import pdist

from BreastCADLogic.features.diameter import largest_distance
from BreastCADLogic.features.nrl import nrl_features
from BreastCADLogic.features.shape import Shape
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from Testing.features.builders import ellipsoid_mask, moved, ragged_region, restacked
from Testing.features.strategies import axis_flips, axis_orders, seeds


def test_sphere_on_fine_voxels():
    shape = Shape(ellipsoid_mask((10, 10, 10)))
    assert shape.volume_mm3 == pytest.approx(4189, rel=0.01)
    assert shape.effective_diameter_mm == pytest.approx(20, rel=0.005)
    assert shape.mesh_area_mm2 == pytest.approx(1365, rel=0.015)
    assert shape.face_area_mm2 == pytest.approx(1885, rel=0.01)
    assert shape.max_diameter_mm == pytest.approx(20, abs=1)
    assert shape.axis_lengths_mm == pytest.approx([17.89] * 3, rel=0.01)
    nrl = nrl_features(shape.mesh_vertices_mm, shape.centroid_mm)
    assert nrl["mean"] == pytest.approx(0.96, abs=0.01)
    assert nrl["sphericity"] == pytest.approx(48, rel=0.1)


def test_sphere_on_thick_slices():
    shape = Shape(ellipsoid_mask((10, 10, 10), (4, 1.4, 1.4)))
    assert 1380 < shape.mesh_area_mm2 < 1500
    assert shape.face_area_mm2 == pytest.approx(1900, rel=0.1)


def test_one_voxel_is_an_octahedron():
    shape = Shape(Mask.from_voxels(np.ones((1, 1, 1)), Grid.axial((1, 1, 1), (3, 2, 1))))
    assert shape.mesh_volume_mm3 == pytest.approx(1)
    assert shape.mesh_area_mm2 == pytest.approx(7)
    assert shape.face_area_mm2 == pytest.approx(22)
    assert (shape.max_diameter_mm, shape.mesh_diameters_mm) == (0, [2, 3, 3, 3])


def test_every_case_of_a_cube_is_meshed_as_vtk_meshes_it():
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkMassProperties

    for case in range(1, 256):
        cube = np.unpackbits(np.uint8(case)).reshape(2, 2, 2)
        volume = vtkImageData(dimensions=(4, 4, 4), spacing=(0.75, 1.25, 2.5))
        volume.GetPointData().SetScalars(numpy_to_vtk(np.pad(cube, 1).ravel(), deep=True))
        mesher, theirs = vtkFlyingEdges3D(input_data=volume), vtkMassProperties()
        mesher.SetValue(0, 0.5)
        theirs.SetInputConnection(mesher.GetOutputPort())
        ours = Shape(Mask.from_voxels(cube, Grid.axial(cube.shape, (2.5, 1.25, 0.75))))
        assert ours.mesh_area_mm2 == pytest.approx(theirs.GetSurfaceArea(), rel=1e-9), case


@given(seeds, axis_orders, axis_flips)
def test_shape_ignores_pose_and_storage_order(seed, order, flips):
    def measures(image):
        shape = Shape(Mask.from_voxels(image.voxels, image.grid))
        assert shape.max_diameter_mm == pytest.approx(pdist(shape.voxel_centres_mm).max())
        return [
            shape.volume_mm3,
            shape.mesh_area_mm2,
            shape.mesh_volume_mm3,
            shape.face_area_mm2,
            shape.mesh_diameters_mm[-1],
            *shape.axis_lengths_mm,
            *nrl_features(shape.mesh_vertices_mm, shape.centroid_mm).values(),
        ]

    image = Image(ragged_region((5, 7, 9), seed), Grid.axial((5, 7, 9), (2.5, 0.9, 0.7)))
    assert measures(moved(restacked(image, order, flips), seed)) == pytest.approx(measures(image))


@given(seeds, st.integers(2, 1500), st.integers(1, 6), st.booleans())
def test_largest_distance_equals_the_search_of_all_pairs(seed, count, group_count, on_sphere):
    random = np.random.default_rng(seed)
    points = random.normal(size=(3, count))
    points /= np.linalg.norm(points, axis=0) if on_sphere else 1
    groups = random.integers(group_count, size=count)
    expected = max(pdist(points.T[groups == group]).max(initial=0) for group in range(group_count))
    assert largest_distance(points, groups) == pytest.approx(expected)


def test_nrl_of_an_ellipse_and_a_circle():
    angles = np.linspace(0, 2 * np.pi, 20_001)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    arc = np.r_[0, np.linalg.norm(np.diff(circle * (2, 1), axis=0), axis=1).cumsum()]
    ellipse = circle[np.searchsorted(arc, np.arange(256) * arc[-1] / 256)] * (2, 1)
    expected = {"mean": 0.732, "sd": 0.172, "sphericity": 4.26, "entropy": 2.24, "ratio": 0.105}
    assert nrl_features(ellipse, (0, 0)) == pytest.approx(expected | {"roughness": 0.028}, rel=0.02)
    round_ = dict.fromkeys(("sd", "entropy", "ratio", "roughness"), 0) | {"mean": 1, "sphericity": np.nan}
    assert nrl_features(circle + 5, (5, 5)) == pytest.approx(round_, nan_ok=True)
