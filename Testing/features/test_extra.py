import json
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from BreastCADLogic.case.pyradiomics import extra_features, read_parameter_file
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from Testing.features.builders import lobulated_lesion
from Testing.features.reference import as_sitk

needs_pyradiomics = pytest.mark.skipif(not find_spec("radiomics"), reason="pyradiomics is not installed")
SPACING_MM = (2.0, 0.9, 0.7)
FILTERS = """
imageType:
  Original: {}
  LoG: {sigma: [1.5]}
  Wavelet: {binCount: 16}
featureClass:
  ngtdm:
  firstorder: [Mean, TotalEnergy]
"""
PLAIN = {"featureClass": {"ngtdm": ["Coarseness"], "firstorder": ["Mean"]}}


@pytest.fixture
def lesion():
    values, region = lobulated_lesion(600, seed=2)
    grid = Grid.axial(region.shape, SPACING_MM)
    return Image(values, grid), Mask.from_voxels(region, grid)


@pytest.fixture
def filters(tmp_path):
    (tmp_path / "filters.yaml").write_text(FILTERS)
    return read_parameter_file(tmp_path / "filters.yaml")


def directly(parameters, image, mask):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    results = RadiomicsFeatureExtractor(parameters, additionalInfo=False).execute(image, mask)
    return {key.replace("_", "."): float(value) for key, value in results.items()}


@needs_pyradiomics
def test_a_volume_gives_what_pyradiomics_gives(lesion, filters, capfd):
    image, mask = lesion
    measured = extra_features("map", image, mask, filters)
    assert (measured.warnings, capfd.readouterr().err) == ([], "")
    region = as_sitk(mask.within(image.grid.whole), SPACING_MM)
    assert len(measured.features) == 70
    assert measured.features == pytest.approx(directly(filters, as_sitk(image.voxels, SPACING_MM), region))


@needs_pyradiomics
@pytest.mark.parametrize("calibrated", [True, False])
def test_a_picture_is_measured_in_2d(filters, calibrated):
    values, region = (part[12] for part in lobulated_lesion(3000, seed=1))
    grid = Grid.axial((1, *region.shape), calibrated=calibrated)
    filters["featureClass"]["shape2D"] = ["Perimeter", "Sphericity"]
    expected = directly(filters, as_sitk(values, (1, 1)), as_sitk(region, (1, 1)))
    in_mm = {key for key in expected if "log-" in key or key.endswith(("Perimeter", "TotalEnergy"))}
    measured = extra_features(
        "map",
        Image(values[None], grid),
        Mask.from_voxels(region[None], grid),
        filters | {"setting": {"force2D": True}},
    )
    assert set(measured.omitted) == (set() if calibrated else in_mm)
    assert measured.features == pytest.approx(expected | dict.fromkeys(measured.omitted))


@needs_pyradiomics
def test_a_map_that_ends_at_the_lesion_can_be_filtered(lesion, filters):
    image, mask = lesion
    voxels = np.where(mask.voxels, image.voxels[mask.window], np.nan)
    voxels[3, 4] = np.nan
    measured = extra_features("map", Image(voxels, image.grid.crop(mask.window)), mask, filters)
    assert (len(measured.features), measured.omitted) == (70, {})
    assert measured.features["original.firstorder.Mean"] == pytest.approx(np.nanmean(voxels))


@needs_pyradiomics
@pytest.mark.parametrize(("scale", "reason"), [(2.0**-20, "one bin"), (2.0**20, "grey levels")])
def test_bins_that_do_not_suit_a_map_give_no_texture(lesion, scale, reason):
    image, mask = lesion
    scaled = Image(image.voxels * scale, image.grid)
    measured = extra_features("map", scaled, mask, PLAIN)
    assert list(measured.omitted) == ["original.ngtdm.Coarseness"]
    assert reason in measured.omitted["original.ngtdm.Coarseness"]
    with_own_bins = extra_features("map", scaled, mask, PLAIN, 25 * scale).features
    unscaled = extra_features("map", image, mask, PLAIN).features
    assert with_own_bins["original.ngtdm.Coarseness"] == unscaled["original.ngtdm.Coarseness"]


@needs_pyradiomics
def test_a_lesion_that_pyradiomics_refuses_gives_a_warning(lesion):
    image, _ = lesion
    one_voxel = Mask.from_voxels(image.voxels == image.voxels.max(), image.grid)
    measured = extra_features("map", image, one_voxel, PLAIN)
    assert measured.features == {}
    assert "single voxel" in measured.warnings[0]


@needs_pyradiomics
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Params.YAML", FILTERS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("notepad.txt", FILTERS.encode("utf-16")),
        ("params.json", None),
    ],
)
def test_files_as_users_save_them(tmp_path, filters, name, content):
    (tmp_path / name).write_bytes(content or json.dumps(filters, indent="\t").encode())
    assert read_parameter_file(tmp_path / name) == filters


@needs_pyradiomics
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "no setting"),
        ("setting: [", "YAML"),
        ("setting: !!python/object/apply:os.getcwd []", "YAML"),
        ("setting: {binwidth: 5}", "binwidth"),
        ("setting:\n  binWidth: 0,5", "0,5"),
        ("featureClass: {glcm: [Contrst]}", "Contrst"),
        ("imageType: {Sobel: {}}", "Sobel"),
    ],
)
def test_bad_files(tmp_path, content, message, capfd):
    if content is not None:
        (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        read_parameter_file(tmp_path / "bad.yaml")
    assert capfd.readouterr().err == ""


def test_without_pyradiomics(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics.featureextractor", None)
    with pytest.raises(InputError, match="needs pyradiomics"):
        read_parameter_file(tmp_path / "any.yaml")
