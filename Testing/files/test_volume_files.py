import bz2
import gzip

import numpy as np
import pytest
import SimpleITK as sitk

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.volumes.images import read_volume, read_volumes, write_frames, write_image
from BreastCADLogic.files.volumes.order import volume_paths
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.sitk import to_sitk
from Testing.files.builders import from_sitk, oblique_grid, tissue_of

IMAGE = Image(tissue_of(), oblique_grid())


def test_simpleitk_puts_each_voxel_where_the_grid_does():
    converted = to_sitk(IMAGE)
    assert converted.TransformIndexToPhysicalPoint((7, 5, 2)) == pytest.approx(IMAGE.grid.to_lps((2, 5, 7)))
    assert converted[7, 5, 2] == IMAGE.voxels[2, 5, 7]
    assert from_sitk(converted).grid.matches(IMAGE.grid)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "<i2", ">i2", "u2", "i4", "i8", "f2", "f4", "f8"])
def test_simpleitk_reads_what_is_written(tmp_path, dtype):
    voxels = (IMAGE.voxels % 100).astype(dtype)
    write_image(Image(voxels, IMAGE.grid), tmp_path / "map.nrrd")
    stored = from_sitk(sitk.ReadImage(tmp_path / "map.nrrd"))
    assert np.array_equal(stored.voxels, voxels)
    assert stored.grid.matches(IMAGE.grid)


@pytest.mark.parametrize(("defined_slices", "encoding"), [(20, b"raw"), (0, b"gzip")])
def test_large_maps_are_compressed_only_when_nearly_empty(tmp_path, defined_slices, encoding):
    voxels = np.random.default_rng(0).random((20, 100, 100), np.float32)
    voxels[defined_slices:] = np.nan
    write_image(Image(voxels, Grid.axial(voxels.shape)), tmp_path / "map.nrrd")
    assert b"encoding: " + encoding in (tmp_path / "map.nrrd").read_bytes()[:400]
    assert np.array_equal(read_volume(tmp_path / "map.nrrd").frames[0].voxels, voxels, equal_nan=True)


def test_frames_keys_and_marks_survive_under_an_accented_name(tmp_path):
    grid = Grid.axial((1, 10, 12), calibrated=False)
    frames = [Image(IMAGE.voxels[index : index + 1], grid) for index in range(3)]
    path = tmp_path / "sein gauche é 乳.nrrd"
    write_frames(frames, path, synthetic=True, metadata={"note": "a\\b\nü"})
    volumes = read_volume(path)
    assert np.array_equal([frame.voxels[0] for frame in volumes.frames], IMAGE.voxels[:3])
    assert volumes.synthetic
    assert volumes.metadata["note"] == "a\\b\nü"
    assert not volumes.frames[0].grid.calibrated


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".nii.gz", ".mha", ".mhd"])
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_series_as_a_fourth_axis_or_as_components(tmp_path, suffix, join):
    sitk.WriteImage(join([to_sitk(IMAGE), to_sitk(IMAGE) * 2]), tmp_path / f"series{suffix}")
    first, second = read_volume(tmp_path / f"series{suffix}").frames
    assert np.array_equal(second.voxels, 2 * IMAGE.voxels)
    assert first.grid.matches(IMAGE.grid)


def test_a_frame_stored_with_other_axes_is_aligned(tmp_path):
    write_image(IMAGE, tmp_path / "a.nrrd")
    sitk.WriteImage(
        sitk.Flip(sitk.PermuteAxes(to_sitk(IMAGE), (2, 0, 1)), (True, False, True)), tmp_path / "b.nrrd"
    )
    assert np.array_equal(
        read_volumes([tmp_path / "a.nrrd", tmp_path / "b.nrrd"])[1].frames[0].voxels, IMAGE.voxels
    )


def test_a_frame_from_elsewhere_is_refused(tmp_path):
    write_image(IMAGE, tmp_path / "a.nrrd")
    write_image(Image(IMAGE.voxels, oblique_grid(origin_lps=(-30, 12, 47))), tmp_path / "b.nrrd")
    with pytest.raises(InputError, match=r"b\.nrrd \(12 x 10 x 4 .* not on the grid of a\.nrrd"):
        read_volumes([tmp_path / "a.nrrd", tmp_path / "b.nrrd"])


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".nii.gz", ".mha"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept_share", [0, 0.05, 0.9])
def test_a_truncated_file_is_named(tmp_path, suffix, compressed, kept_share):
    path = tmp_path / f"cut{suffix}"
    sitk.WriteImage(to_sitk(IMAGE), path, compressed)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_share * len(content))])
    with pytest.raises(InputError, match=f"cut{suffix} cannot be read"):
        read_volume(path)


def test_a_huge_volume_is_refused_from_its_header(tmp_path):
    header = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9000 9000 9000\nencoding: gzip\n\n"
    (tmp_path / "huge.nrrd").write_bytes(header + gzip.compress(b"0"))
    with pytest.raises(InputError, match="729,000,000,000 voxels"):
        read_volume(tmp_path / "huge.nrrd")


@pytest.mark.parametrize(
    ("given", "expected"),
    [((1, 10, 2), (1, 2, 10)), ((10, 1, 2), (1, 2, 10)), ((2, 1, 10), (2, 1, 10)), ((1, 2, 10), (1, 2, 10))],
)
def test_only_a_shells_order_is_put_right(tmp_path, given, expected):
    paths, notes = volume_paths([tmp_path / f"frame{number}.nrrd" for number in given])
    assert [path.name for path in paths] == [f"frame{number}.nrrd" for number in expected]
    assert bool(notes) == (given != expected)


def test_a_glob_after_a_named_baseline_is_put_right(tmp_path):
    paths, _ = volume_paths([tmp_path / f"{name}.nii" for name in ("pre", "post1", "post10", "post2")])
    assert [path.stem for path in paths] == ["pre", "post1", "post2", "post10"]


def test_a_folder_must_be_one_numbered_series(tmp_path):
    for name in ("t10.nii.gz", "t9.nii.gz", "lesion.seg.nrrd"):
        (tmp_path / name).touch()
    assert [path.name for path in volume_paths([tmp_path])[0]] == ["t9.nii.gz", "t10.nii.gz"]
    (tmp_path / "pre.nii.gz").touch()
    with pytest.raises(InputError, match="order is unknown"):
        volume_paths([tmp_path])


@pytest.mark.parametrize("suffix", [".hdr", ".img.gz"])
def test_a_pair_is_read_once_by_either_name(tmp_path, suffix):
    sitk.WriteImage(to_sitk(IMAGE), tmp_path / f"frame{suffix}")
    files = sorted(tmp_path.iterdir())
    for given in (files[:1], files[1:], files, [tmp_path]):
        (file,) = read_volumes(volume_paths(given)[0])
        (frame,) = file.frames
        assert np.array_equal(frame.voxels, IMAGE.voxels)
        assert frame.grid.matches(IMAGE.grid)
    files[1].write_bytes(files[1].read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read_volumes(files[:1])


def test_old_analyze_is_placed_as_simpleitk_places_it(tmp_path):
    sitk.WriteImage(to_sitk(IMAGE), path := tmp_path / "old.hdr")
    path.write_bytes(path.read_bytes()[:252].ljust(348, b"\0"))
    (found,), expected = read_volume(path).frames, from_sitk(sitk.ReadImage(path))
    assert np.array_equal(found.voxels, expected.voxels)
    assert found.grid.matches(expected.grid)


@pytest.mark.parametrize("name", ["packed.nrrd", "packed.nhdr"])
def test_nrrd_in_bzip2(tmp_path, name):
    sitk.WriteImage(to_sitk(IMAGE), tmp_path / "plain.nrrd")
    header, _, voxels = (tmp_path / "plain.nrrd").read_bytes().partition(b"\n\n")
    header, packed = header.replace(b"encoding: raw", b"encoding: bzip2"), bz2.compress(voxels)
    (tmp_path / "voxels.bz2").write_bytes(packed)
    (tmp_path / name).write_bytes(
        header + (b"\n\n" + packed if "nrrd" in name else b"\ndata file: voxels.bz2\n")
    )
    (frame,) = read_volume(tmp_path / name).frames
    assert np.array_equal(frame.voxels, IMAGE.voxels)
    assert frame.grid.matches(IMAGE.grid)
