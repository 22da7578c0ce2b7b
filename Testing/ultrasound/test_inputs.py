import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from scipy import ndimage

from BreastCADLogic import Box, CaseRequest, analyze
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.ultrasound.overlays import burnt_in_pixels, over_squares
from Testing.files.builders import write_picture
from Testing.files.test_pictures import region
from Testing.ultrasound.scans import analysed, box_around, features_of, phantom, probability, saved

CASE = phantom(1, False)
GREY, INSIDE = CASE.b_mode, CASE.inside
ROWS, COLUMNS = np.nonzero(INSIDE)
ROW, COLUMN = int(ROWS.mean()), int(COLUMNS.mean())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("plain"), GREY, INSIDE, pixel_mm=0.1)


def warned(result, words):
    return any(words in warning for warning in result.warnings)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "16-bit"])
def test_grey_gives_the_same_features_however_it_is_stored(tmp_path, plain, mode):
    stored = GREY.astype(np.uint16) * 257 if mode == "16-bit" else PIL.Image.fromarray(GREY).convert(mode)
    result = analysed(tmp_path, stored, INSIDE, pixel_mm=0.1)
    assert features_of(result) == pytest.approx(features_of(plain))
    assert result.warnings == plain.warnings


@pytest.mark.parametrize(
    ("gains", "powers"), [((1, 0.82, 0.6), 1), ((1, 0.65, 0.2), 1), (1, (0.75, 1.05, 1.5))]
)
def test_a_sepia_picture_is_tissue_and_doppler_on_it_is_not(tmp_path, plain, gains, powers):
    sepia = np.rint(255 * (GREY[..., None] / 255) ** powers * gains).astype(np.uint8)
    result = analysed(tmp_path, sepia, INSIDE, pixel_mm=0.1)
    assert not warned(result, "Doppler")
    assert probability(result) == pytest.approx(probability(plain), abs=0.02)
    sepia[ROW : ROW + 6, COLUMN : COLUMN + 6] = (20, 60, 230)
    assert warned(analysed(tmp_path, sepia, INSIDE), "Doppler")


def test_a_little_doppler_is_flagged_and_much_withholds_the_score(tmp_path, plain):
    rgb = np.dstack([GREY] * 3)
    rgb[:20, :60] = (0, 90, 255)
    assert analysed(tmp_path, rgb, INSIDE, pixel_mm=0.1).warnings == plain.warnings
    rgb[ROW : ROW + 8, COLUMN : COLUMN + 12] = (255, 200, 0)
    little = analysed(tmp_path, rgb, INSIDE, pixel_mm=0.1)
    assert warned(little, "Doppler")
    assert features_of(little)["echo_mean"] == pytest.approx(features_of(plain)["echo_mean"], rel=0.02)
    rgb[ROW - 20 : ROW + 20, COLUMN - 20 : COLUMN + 20] = (200, 0, 0)
    (much,) = analysed(tmp_path, rgb, INSIDE, pixel_mm=0.1).lesions
    assert not much.scores
    assert much.scores_withheld["ultrasound"].startswith("Colour or calipers hide")
    assert "plain B-mode" in much.omitted["ultrasound.echo_mean"]
    assert much.features["ultrasound.area_mm2"] == features_of(plain)["area_mm2"]


@pytest.mark.parametrize(
    ("colour", "width", "arm", "suffix"),
    [
        ("white", 1, 4, "png"),
        ("white", 2, 7, "jpg"),
        ("yellow", 1, 5, "png"),
        ("#b4b4b4", 1, 5, "png"),
        ("#a0a0a0", 4, 9, "png"),
    ],
)
def test_calipers_are_flagged_and_not_measured(tmp_path, plain, colour, width, arm, suffix):
    picture = PIL.Image.fromarray(GREY // 4 * 3).convert("RGB")
    clean = analysed(tmp_path, picture, INSIDE, pixel_mm=0.1)
    pen = PIL.ImageDraw.Draw(picture)
    for x in (COLUMNS.min(), COLUMNS.max()):
        pen.line([x - arm, ROW, x + arm, ROW], colour, width)
        pen.line([x, ROW - arm, x, ROW + arm], colour, width)
    for y in (ROWS.min(), ROWS.max()):
        for slant in (-arm, arm):
            pen.line([COLUMN - arm, y - slant, COLUMN + arm, y + slant], colour, width)
    pen.point([(x, ROW) for x in range(COLUMNS.min(), COLUMNS.max(), 5)], colour)
    result = analysed(
        tmp_path, saved(tmp_path / f"marked.{suffix}", picture, quality=90), INSIDE, pixel_mm=0.1
    )
    assert warned(result, "not read as tissue")
    for key in ("relative.bright_foci", "texture.contrast_mean", "relative.order_edge"):
        assert features_of(result)[key] == pytest.approx(features_of(clean)[key], rel=0.15)


def test_a_white_line_across_the_lesion_is_flagged(tmp_path):
    crossed = GREY.copy()
    crossed[:, COLUMN] = 255
    assert warned(analysed(tmp_path, crossed, INSIDE), "Calipers or other marks")


def test_a_frame_line_is_ink_and_the_bright_skin_of_a_real_picture_is_not(data):
    lined, plain = (
        burnt_in_pixels(np.array(PIL.Image.open(data / f"breast-lesions-usg/images/{name}.png"), np.float32))
        for name in ("case005", "case253")
    )
    assert lined[:, -3:].mean() > 0.95
    assert not lined[:, :-3].any()
    assert not plain.any()


@pytest.mark.parametrize("width", [1, 3, 11, 31])
def test_minima_and_sums_over_squares_equal_scipys(width):
    pixels = GREY[:40, :57].astype(float)
    np.testing.assert_array_equal(
        over_squares(np.minimum, pixels, width), ndimage.minimum_filter(pixels, width)
    )
    np.testing.assert_allclose(
        over_squares(np.add, pixels, width), width**2 * ndimage.uniform_filter(pixels, width)
    )


def test_a_lesion_is_measured_in_its_own_region(tmp_path, plain):
    regions = [region(0, 399, 0.01), region(400, 799, 0.02)]
    for item in regions:
        item.RegionLocationMaxY1 = 339
    path = write_picture(tmp_path / "a.dcm", np.hstack([GREY] * 3), SequenceOfUltrasoundRegions=regions)
    first, second, outside = (
        features_of(analysed(tmp_path, path, np.hstack([INSIDE & (pane == own) for pane in range(3)])))
        for own in range(3)
    )
    assert first == pytest.approx(features_of(plain), rel=1e-4, abs=1e-5)
    assert second["area_mm2"] == pytest.approx(4 * first["area_mm2"])
    assert outside["area_mm2"] is None


@pytest.mark.parametrize("border", [0, 16, 40])
def test_a_dark_border_is_not_a_shadow(tmp_path, border):
    bottom = ROWS.max() + 25
    cut = analysed(tmp_path, GREY[:bottom], INSIDE[:bottom], pixel_mm=0.1)
    framed = GREY.copy()
    framed[bottom:] = border
    bordered = analysed(tmp_path, framed, INSIDE, pixel_mm=0.1)
    for key in ("posterior_difference", "relative.posterior", "relative.echo"):
        assert features_of(bordered)[key] == pytest.approx(features_of(cut)[key], rel=0.1)


def test_only_the_largest_piece_of_a_mask_is_measured(tmp_path, plain):
    scattered = INSIDE.copy()
    scattered[5:9, 5:9] = True
    result = analysed(tmp_path, GREY, scattered, pixel_mm=0.1)
    assert features_of(result) == features_of(plain)
    assert warned(result, "other 16 of")


def test_a_tiny_mask_has_an_area_and_no_score(tmp_path):
    tiny = np.zeros_like(INSIDE)
    tiny[ROW : ROW + 2, COLUMN : COLUMN + 3] = True
    (lesion,) = analysed(tmp_path, GREY, tiny, pixel_mm=0.1).lesions
    assert lesion.features["ultrasound.area_mm2"] == pytest.approx(0.06)
    assert "pixels across" in lesion.omitted["ultrasound.circularity"]
    assert not lesion.scores


def test_a_lesion_cut_by_the_bottom_edge_is_flagged_and_still_scored(tmp_path):
    result = analysed(tmp_path, GREY[: ROW + 10], INSIDE[: ROW + 10], pixel_mm=0.1)
    assert warned(result, "edge of the picture")
    assert features_of(result)["posterior_difference"] is None
    assert warned(result, "imputed")
    assert result.lesions[0].scores


def test_the_edge_of_the_picture_is_not_an_indistinct_margin(tmp_path, plain):
    top = ROWS.min() + np.ptp(ROWS) // 8
    cut, whole = features_of(analysed(tmp_path, GREY[top:], INSIDE[top:], pixel_mm=0.1)), features_of(plain)
    for key in ("relative.sharpness_front", "relative.circumscription"):
        assert cut[key] == pytest.approx(whole[key], rel=0.25)


def test_a_picture_cropped_to_the_lesion_is_scored_only_on_request(tmp_path):
    crop = np.s_[ROWS.min() - 3 : ROWS.max() + 4, COLUMNS.min() - 3 : COLUMNS.max() + 4]
    assert "cropped too close" in analysed(tmp_path, GREY[crop], INSIDE[crop]).lesions[0].doubt
    result = analysed(tmp_path, GREY[crop], INSIDE[crop], input_check=False)
    assert features_of(result)["relative.halo"] is None
    assert warned(result, "imputed")


def test_an_absurd_pixel_size_gives_no_value_in_mm(tmp_path):
    result = analysed(tmp_path, GREY, INSIDE, pixel_mm=5)
    assert features_of(result)["area_mm2"] is None
    assert warned(result, "was not used")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(st.tuples(*[st.integers(0, 59)] * 2, *[st.integers(1, 60)] * 2), min_size=1, max_size=3),
    st.sampled_from([None, 0.001, 0.1, (0.05, 0.4)]),
    st.sampled_from([0, 1]),
)
@pytest.mark.filterwarnings("error")
def test_any_mask_gives_each_feature_a_number_or_a_reason(tmp_path, rectangles, pixel_mm, gain):
    inside = np.zeros((60, 60), bool)
    for row, column, height, width in rectangles:
        inside[row : row + height, column : column + width] = True
    (lesion,) = analysed(
        tmp_path, gain * GREY[:60, :60], inside, pixel_mm=pixel_mm, strain=CASE.strain[:60, :60]
    ).lesions
    for key, value in lesion.features.items():
        assert lesion.omitted[key] if value is None else np.isfinite(value)


def test_two_views_make_one_lesion_with_the_larger_diameter(tmp_path):
    cases = [phantom(1, False), phantom(2, True)]
    paths = [saved(tmp_path / f"{view}.png", case.b_mode) for view, case in enumerate(cases)]
    boxes, sizes_mm = [box_around(case.inside) for case in cases], (0.1, 0.2)
    alone = [
        analysed(tmp_path, *view, pixel_mm=size).lesions[0]
        for *view, size in zip(paths, boxes, sizes_mm, strict=True)
    ]
    (both,) = analyze(CaseRequest("ultrasound", paths, boxes, {"pixel_mm": "0.1,0.1,0.2,0.2"})).lesions
    assert both.view_features == [view.features for view in alone]
    assert alone[0].scores[0].probability < both.scores[0].probability < alone[1].scores[0].probability
    assert both.features["shape.max_diameter_mm"] == alone[1].features["shape.max_diameter_mm"]
    assert both.facts["Diameter (view 1)"] != both.facts["Diameter (view 2)"]
    with pytest.raises(InputError, match="3 files"):
        analyze(CaseRequest("ultrasound", [*paths, paths[0]], [*boxes, boxes[0]]))


def test_a_mammogram_is_refused(tmp_path):
    with pytest.raises(InputError, match="not an ultrasound picture: its DICOM modality is MG"):
        analysed(tmp_path, write_picture(tmp_path / "a.dcm", GREY, modality="MG"), INSIDE)


def test_real_power_doppler_withholds_the_score(tmp_path, data):
    result = analysed(tmp_path, data / "dicom-samples/US1_J2KR.dcm", Box(85, 150, 315, 290))
    assert warned(result, "Doppler")
    assert not result.lesions[0].scores


def test_real_calipers_are_found(tmp_path, data):
    inside = np.zeros((600, 800), bool)
    inside[270:320, 450:510] = True
    result = analysed(tmp_path, data / "dicom-samples/OBXXXX1A_rle.dcm", inside)
    assert warned(result, "Calipers")
    assert features_of(result)["area_mm2"] == pytest.approx(50 * 60 * 0.262288**2, rel=1e-4)
    assert features_of(result)["echo_mean"] < 3


def test_a_box_stays_in_its_pane_of_a_real_dual_frame(tmp_path, data):
    (lesion,) = analysed(
        tmp_path, data / "dicom-samples/gdcm-US-ALOKA-16.dcm", Box(300, 190, 590, 340)
    ).lesions
    assert lesion.masks[0].window[2].start >= 336
    assert lesion.facts["Pixel size"] == "0.3827 x 0.3827 mm"


def test_a_real_cine_loop_asks_for_its_frame(tmp_path, data):
    path, box = data / "dicom-samples/examples_ybr_color.dcm", Box(130, 70, 200, 150)
    with pytest.raises(InputError, match="“Frame”"):
        analysed(tmp_path, path, box)
    first, last = (features_of(analysed(tmp_path, path, box, frame=frame)) for frame in (1, 15))
    assert first["echo_mean"] != last["echo_mean"]
    assert first["area_mm2"] is None
