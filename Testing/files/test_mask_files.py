import highdicom as hd
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from hypothesis import given, strategies as st
from pydicom.sr.coding import Code

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.marks.masks import read_masks, write_segmentation
from BreastCADLogic.files.volumes.images import write_image
from BreastCADLogic.imaging.alignment import align_mask
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.imaging.sitk import to_sitk
from Testing.files.builders import changed, from_sitk, mr_slices, oblique_grid, save, tissue_of, zipped

GRID = oblique_grid((8, 10, 12))
FIRST = np.zeros(GRID.shape, bool)
FIRST[1:3, 2:7, 3:6] = FIRST[5, 2, 3:9] = True
SECOND = np.zeros(GRID.shape, bool)
SECOND[2:4, 5:9, 4:8] = True
PICTURE = Grid.axial((1, 60, 80), (1, 0.1, 0.1))
DISC = np.hypot(*np.ogrid[-25:35, -30:50]) < 18


def as_arrays(masks):
    return {name: mask.within(mask.grid.whole) for name, mask in masks.items()}


def read_back(tmp_path, values, drawn_on=GRID, grid=GRID):
    write_image(Image(values, drawn_on), tmp_path / "mask.nrrd")
    return as_arrays(read_masks(tmp_path / "mask.nrrd", grid))


def ball(grid, centre_lps, radius_mm):
    return (
        np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre_lps, axis=-1)
        < radius_mm
    )


@given(st.permutations([0, 1, 2]), st.lists(st.booleans(), min_size=3, max_size=3), st.booleans())
def test_flipping_reordering_and_cropping_change_nothing(order, flips, is_cropped):
    image = Image(FIRST, GRID)
    stored = to_sitk(image.crop(Mask.from_voxels(FIRST, GRID).window) if is_cropped else image)
    turned = from_sitk(sitk.Flip(sitk.PermuteAxes(stored, order), flips))
    assert np.array_equal(
        align_mask(Mask.from_voxels(turned.voxels, turned.grid), GRID).within(GRID.whole), FIRST
    )


def test_a_fine_mask_keeps_its_volume_and_place_on_a_coarse_grid(tmp_path):
    fine = Grid.axial((40, 56, 56), (1, 0.7, 0.7), (-19, -19, -19))
    coarse = oblique_grid((16, 36, 36), (4, 1.8, 1.8), (5, 8, -12), (-35, -25, -30))
    write_image(Image(ball(fine, (1, 0, 2), 12), fine), tmp_path / "mask.nrrd")
    (mask,) = read_masks(tmp_path / "mask.nrrd", coarse).values()
    assert mask.count * coarse.voxel_volume_mm3 == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.04)
    assert coarse.to_lps(mask.centroid_index) == pytest.approx((1, 0, 2), abs=0.3)


def test_a_lesion_thinner_than_a_slice_keeps_the_voxel_it_lies_in():
    fine, coarse = Grid.axial((20, 20, 20)), Grid.axial((4, 4, 4), (5, 5, 5), (2, 2, 2))
    mask = align_mask(Mask.from_voxels(ball(fine, (7, 12, 7), 1.5), fine), coarse)
    assert (mask.count, *mask.centroid_index) == (1, 1, 2, 1)


def test_each_label_is_a_lesion(tmp_path):
    masks = read_back(tmp_path, np.select([FIRST, SECOND], [1, 7]).astype(np.float32))
    np.testing.assert_equal(masks, {"Lesion 1": FIRST, "Lesion 7": SECOND & ~FIRST})


@pytest.mark.parametrize("values", [FIRST * np.uint8(255), np.where(FIRST, 1, np.nan)])
def test_white_and_nan_backgrounds_read_as_plain_masks(tmp_path, values):
    np.testing.assert_equal(read_back(tmp_path, values), {"Lesion 1": FIRST})


def test_a_mask_without_geometry_must_have_the_images_size(tmp_path):
    np.testing.assert_equal(read_back(tmp_path, FIRST, Grid.axial(GRID.shape)), {"Lesion 1": FIRST})
    with pytest.raises(InputError, match=r"size 12 x 10 x 7 .* image is 12 x 10 x 8 voxels"):
        read_back(tmp_path, FIRST[1:], Grid.axial((7, 10, 12)))


@pytest.mark.parametrize(
    ("drawn_on", "shift", "doubts"),
    [
        (GRID, 0, []),
        (Grid.axial(GRID.shape, GRID.spacing_mm), 0, ["The mask does not say"]),
        (GRID.crop((slice(1, 9), slice(0, 10), slice(0, 12))), 1, ["The mask has the imag"]),
    ],
)
def test_a_doubtful_place_is_flagged(tmp_path, drawn_on, shift, doubts):
    write_image(Image(FIRST, drawn_on), tmp_path / "mask.nrrd")
    warnings = []
    masks = as_arrays(read_masks(tmp_path / "mask.nrrd", GRID, warnings))
    np.testing.assert_equal(masks, {"Lesion 1": np.roll(FIRST, shift, axis=0)})
    assert [warning[:21] for warning in warnings] == doubts


@pytest.mark.parametrize(
    ("drawn_on", "grid"),
    [
        (oblique_grid(GRID.shape, origin_lps=(-28.7, 12, 46)), GRID),
        (oblique_grid(GRID.shape, spacing_mm=(2.5, 0.9, 0.7)), GRID),
        (Grid.axial(GRID.shape, (0.9, 0.7, 0.7)), Grid.axial(GRID.shape)),
    ],
    ids=["another exam", "pixel sizes swapped", "the exam lost its geometry"],
)
def test_a_mask_of_the_images_size_that_no_crop_explains_is_refused(tmp_path, drawn_on, grid):
    with pytest.raises(InputError, match="another exam or one of them had lost its geometry"):
        read_back(tmp_path, FIRST, drawn_on, grid)


@pytest.mark.parametrize(
    ("values", "drawn_on", "message"),
    [
        (FIRST & False, GRID, "is empty"),
        (
            FIRST,
            oblique_grid(GRID.shape, origin_lps=(300, 0, 0)),
            r"100% outside.* spans .*L 29\d.* spans .*L -",
        ),
        (FIRST, GRID.crop((slice(4, 12), slice(0, 10), slice(0, 12))), "17% outside"),
        (tissue_of(GRID.shape).astype(np.uint8), GRID, "like an image"),
        (FIRST * tissue_of(GRID.shape) / 220, GRID, "probability map"),
    ],
)
def test_unusable_masks_are_refused(tmp_path, values, drawn_on, message):
    with pytest.raises(InputError, match=message):
        read_back(tmp_path, values, drawn_on)


def test_a_segmentation_keeps_names_and_overlaps(tmp_path):
    drawn = {"Läsion 左\\1": FIRST, "=1+1": SECOND, "apart": ~(FIRST | SECOND)}
    path = tmp_path / "é.seg.nrrd"
    write_segmentation({name: Mask.from_voxels(inside, GRID) for name, inside in drawn.items()}, path)
    np.testing.assert_equal(as_arrays(read_masks(path, GRID)), drawn)


@pytest.mark.parametrize("drawn", [{"Läsion 左": FIRST}, {"Läsion 左": FIRST, "second": SECOND}])
def test_slicer_opens_the_segmentation_and_its_own_is_read(tmp_path, drawn):
    slicer = pytest.importorskip("slicer")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonMath import vtkMatrix4x4

    path = tmp_path / "é.seg.nrrd"
    write_segmentation({name: Mask.from_voxels(inside, GRID) for name, inside in drawn.items()}, path)
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    segmentation = node.GetSegmentation()
    assert segmentation.GetNumberOfSegments() == len(drawn)
    for index, (name, inside) in enumerate(drawn.items()):
        assert segmentation.GetNthSegment(index).GetName() == name
        labels, to_ras = slicer.vtkOrientedImageData(), vtkMatrix4x4()
        node.GetBinaryLabelmapRepresentation(segmentation.GetNthSegmentID(index), labels)
        labels.GetImageToWorldMatrix(to_ras)
        voxels = vtk_to_numpy(labels.GetPointData().GetScalars()).reshape(labels.GetDimensions()[::-1])
        indices = np.argwhere(voxels)[:, ::-1] + labels.GetExtent()[::2]
        points_lps = np.array([to_ras.MultiplyDoublePoint((*ijk, 1))[:3] for ijk in indices]) * (-1, -1, 1)
        np.testing.assert_allclose(points_lps, GRID.to_lps(np.argwhere(inside)), atol=1e-3)

    segmentation.AddEmptySegment("", "never drawn")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(node)
    np.testing.assert_equal(as_arrays(read_masks(tmp_path / "saved.seg.nrrd", GRID)), drawn)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_dicom_segments_with_empty_planes_left_out(tmp_path, kind):
    blank = dict.fromkeys(["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime"], "")
    sources = [changed(dataset, **blank) for dataset in mr_slices(FIRST.astype(np.int16), GRID)]
    drawn = np.stack([FIRST, SECOND & ~FIRST if kind == "LABELMAP" else SECOND], axis=-1)
    code = Code("52988006", "SCT", "Lesion")
    descriptions = [hd.seg.SegmentDescription(number, "mass", code, code, "MANUAL") for number in (1, 2)]
    pixels = np.where(drawn, 0.6, 0.4) if kind == "FRACTIONAL" else drawn
    segmentation = hd.seg.Segmentation(sources, pixels, kind, descriptions, hd.UID(), 9, hd.UID(), 1, *"abcd")
    archive = zipped(tmp_path / "seg.zip", save(tmp_path, segmentation, sources))
    expected = {"mass": drawn[..., 0], "mass (2)": drawn[..., 1]}
    np.testing.assert_equal(as_arrays(read_masks(archive, GRID)), expected)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_mask_pictures_of_any_mode(tmp_path, mode):
    PIL.Image.fromarray(DISC * np.uint8(255)).convert(mode).save(tmp_path / "mask.png")
    np.testing.assert_equal(as_arrays(read_masks(tmp_path / "mask.png", PICTURE)), {"Lesion 1": DISC[None]})


@pytest.mark.parametrize(
    ("paint", "sheet"), [((255, 0, 0, 128), (255, 255, 255, 0)), ((0, 0, 0, 255), (0,) * 4)]
)
def test_paint_on_a_transparent_sheet(tmp_path, paint, sheet):
    PIL.Image.fromarray(np.where(DISC[..., None], paint, sheet).astype(np.uint8)).save(tmp_path / "mask.png")
    np.testing.assert_equal(as_arrays(read_masks(tmp_path / "mask.png", PICTURE)), {"Lesion 1": DISC[None]})


def test_jpeg_ringing_is_no_lesion(tmp_path):
    PIL.Image.fromarray(DISC * np.uint8(255)).save(tmp_path / "mask.jpg", quality=75)
    np.testing.assert_equal(as_arrays(read_masks(tmp_path / "mask.jpg", PICTURE)), {"Lesion 1": DISC[None]})


def test_a_mask_drawn_before_the_pixel_size_was_typed(tmp_path):
    drawn_on = Grid.axial(PICTURE.shape, (1, 0.3, 0.3))
    np.testing.assert_equal(read_back(tmp_path, DISC[None], drawn_on, PICTURE), {"Lesion 1": DISC[None]})


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (DISC.T, r"size 60 x 80 .* 80 x 60"),
        (~DISC, "not black"),
        (tissue_of(DISC.shape).astype("u1"), "like an image"),
    ],
)
def test_unusable_mask_pictures_are_refused(tmp_path, pixels, message):
    PIL.Image.fromarray(pixels).save(tmp_path / "mask.png")
    with pytest.raises(InputError, match=message):
        read_masks(tmp_path / "mask.png", PICTURE)


@pytest.mark.parametrize("name", ["mask.png", "mask.nrrd", "mask.dcm", "mask.zip", "mask.txt"])
def test_a_file_that_is_no_mask_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a mask")
    with pytest.raises(InputError, match=name):
        read_masks(tmp_path / name, GRID)
