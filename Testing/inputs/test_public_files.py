"""Real files from other programs and scanners."""

import numpy as np
import pytest
import SimpleITK as sitk

from BreastCADLogic.files.volumes.images import read_volume
from BreastCADLogic.imaging.sitk import grid_of

from .running import command, rows_of


@pytest.mark.parametrize("name", ["dwi_rl.nii.gz", "cord_seg_dilated.nii.gz", "author_maps/D_map.nii.gz"])
def test_nifti_reads_as_in_simpleitk(data, name):
    frames = read_volume(data / "spinal-cord-ivim" / name).frames
    reference = sitk.ReadImage(str(data / "spinal-cord-ivim" / name))
    voxels = np.ravel([frame.voxels for frame in frames])
    np.testing.assert_allclose(voxels, sitk.GetArrayFromImage(reference).ravel(), rtol=1e-6)
    assert frames[0].grid.matches(grid_of(reference))


@pytest.mark.parametrize(
    ("modality", "name", "cause"),
    [
        ("mammography", "MG1_J2KI.dcm", "does not state its pixel size"),
        ("mammography", "RG1_J2KI.dcm", "is not a mammogram"),
        ("mammography", "US1_J2KR.dcm", "not a mammogram"),
        ("ultrasound", "examples_ybr_color.dcm", "30 frames"),
    ],
)
def test_a_sample_is_refused_with_the_cause(data, tmp_path, modality, name, cause):
    mark = "--box" if modality == "ultrasound" else "--ellipse"
    image = data / "dicom-samples" / name
    code, printed = command("analyze", modality, image, mark, "150,100,230,170", "--out", tmp_path)
    assert code == 2
    assert cause in printed


@pytest.mark.parametrize("name", ["US1_J2KR", "OBXXXX1A_rle", "gdcm-US-ALOKA-16"])
def test_an_ultrasound_sample_is_measured_at_its_regions_scale(data, tmp_path, name):
    samples = data / "dicom-samples"
    (pixel_mm,) = [row["region_pixel_mm"] for row in rows_of(samples / "cases.csv") if row["case_id"] == name]
    words = ["analyze", "ultrasound", samples / f"{name}.dcm", "--box", "150,100,230,170", "--no-report"]
    assert command(*words, "--out", tmp_path)[0] == 0
    area_mm2 = rows_of(tmp_path / "features.csv")[0]["ultrasound.area_mm2"]
    pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(tmp_path / "lesions.seg.nrrd"))).sum()
    assert float(area_mm2 or 0) == pytest.approx(pixels * float(pixel_mm or 0) ** 2, rel=1e-4)
