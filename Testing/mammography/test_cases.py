"""Mammograms from files to scores."""

import numpy as np
import PIL.Image
import pytest
from pydicom import uid

from BreastCADLogic.case.analysis import analyze, read_exam
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.mammography.modality import MODALITY
from BreastCADLogic.mammography.phantom import PIXEL_MM, mammogram_phantom
from Testing.files.builders import write_picture
from Testing.mammography.drawing import analysed, coarse_copy

IMAGE, ELLIPSE = mammogram_phantom(0, True)
PIXELS = IMAGE.voxels[0]


def png(path, pixels=PIXELS):
    PIL.Image.fromarray(pixels).save(path)
    return path


def dicom(path, pixels=PIXELS, **attributes):
    return write_picture(
        path, pixels, **{"modality": "MG", "ImagerPixelSpacing": [PIXEL_MM] * 2} | attributes
    )


def request(*paths, marks=(ELLIPSE,), **settings):
    return CaseRequest("mammography", paths, marks, settings)


@pytest.mark.parametrize("seed", range(3))
def test_phantoms_run_end_to_end_and_spiculated_ones_score_higher(tmp_path, seed):
    benign, malignant = (
        analyze(MODALITY.write_phantom(tmp_path / str(label), seed, label)) for label in (False, True)
    )
    assert benign.synthetic
    assert [part.name for part in malignant.maps] == ["radiating_lines", "mass_outline"]
    assert benign.lesions[0].scores[0].probability < 0.5 < malignant.lesions[0].scores[0].probability


def test_png_and_inverted_dicom_give_the_features_of_the_plain_image(tmp_path):
    expected = pytest.approx(analysed(IMAGE, ELLIPSE).lesions[0].features, rel=1e-4)
    inverted = dicom(tmp_path / "a.dcm", 65535 - PIXELS, PhotometricInterpretation="MONOCHROME1")
    assert analyze(request(inverted)).lesions[0].features == expected
    assert analyze(request(png(tmp_path / "a.png"), pixel_mm="0,15")).lesions[0].features == expected


def test_two_views_with_their_own_pixel_sizes_give_one_score(tmp_path):
    second, second_ellipse = coarse_copy(*mammogram_phantom(1, False), (0.2, 0.3))
    paths = png(tmp_path / "cc.png"), png(tmp_path / "mlo.tif", second.voxels[0])
    result = analyze(request(*paths, marks=(ELLIPSE, second_ellipse), pixel_mm="0.15,0.15,0.2,0.3"))
    (lesion,) = result.lesions
    alone = [analysed(*view).lesions[0] for view in ((IMAGE, ELLIPSE), (second, second_ellipse))]
    key = "mammography.outline.area_mm2"
    assert lesion.features[key] == pytest.approx(np.mean([view.features[key] for view in alone]), rel=1e-4)
    assert alone[1].scores[0].probability < lesion.scores[0].probability < alone[0].scores[0].probability
    assert {part.view for part in result.maps} == {0, 1}
    assert result.settings["pixel_mm"] == pytest.approx([0.15, 0.15, 0.2, 0.3])


@pytest.mark.parametrize(
    ("attributes", "settings", "cause"),
    [
        ({"ImagerPixelSpacing": [0, 0]}, {}, "Pixel size"),
        ({}, {"pixel_mm": 70}, "in millimetres"),
        ({}, {"pixel_mm": "0.1,0.1,0.1"}, "3 numbers for 1 image"),
        ({"PresentationIntentType": "FOR PROCESSING"}, {}, "for presentation"),
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, {}, "for presentation"),
        ({"modality": "US"}, {}, "not a mammogram"),
        ({"modality": "DX", "BodyPartExamined": "HAND"}, {}, "body part"),
    ],
)
def test_an_unsuitable_image_is_refused_with_the_remedy(tmp_path, attributes, settings, cause):
    with pytest.raises(InputError, match=cause):
        read_exam(request(dicom(tmp_path / "a.dcm", **attributes), **settings))


def test_images_unlike_the_training_films_are_flagged(tmp_path):
    marked = np.dstack([(PIXELS >> 4).astype(np.uint8)] * 3)
    marked[200, 150:250] = (255, 255, 0)
    cases = {
        "has colour": request(png(tmp_path / "marked.png", marked), pixel_mm=0.1),
        "coarser than": request(png(tmp_path / "small.png"), pixel_mm=0.6),
        "tomosynthesis": request(dicom(tmp_path / "slices.dcm", np.stack([PIXELS] * 2)), frame=2),
    }
    for caution, case in cases.items():
        (warning,) = read_exam(case).warnings
        assert caution in warning


def test_the_shipped_models_do_not_score_fine_detail():
    (lesion,) = analysed(IMAGE, ELLIPSE, detail="fine").lesions
    assert not lesion.scores
    assert "= coarse, not fine" in lesion.scores_withheld["mammography"]


def test_views_must_show_one_breast_of_one_patient(tmp_path):
    def views(**second):
        own = {"PatientID": "A", "ImageLaterality": "L"}
        paths = dicom(tmp_path / "a.dcm", **own), dicom(tmp_path / "b.dcm", **own | second)
        return analyze(request(*paths, marks=[ELLIPSE] * 2)).lesions[0]

    assert views().facts["Location"] == "Left breast"
    assert "different breasts" in views(ImageLaterality="R").scores_withheld["mammography"]
    with pytest.raises(InputError, match="different patients"):
        views(PatientID="B")


@pytest.mark.parametrize(("kind", "scored"), [("RECOMBINED", False), ("NONE", False), ("LOW_ENERGY", True)])
def test_of_a_contrast_mammogram_only_the_low_energy_image_is_scored(tmp_path, kind, scored):
    path = dicom(tmp_path / "a.dcm", ImageType=["DERIVED", "PRIMARY", "POST_CONTRAST", kind])
    (lesion,) = analyze(request(path)).lesions
    assert bool(lesion.scores) == scored
    assert ("contrast-enhanced" in lesion.doubt) != scored
