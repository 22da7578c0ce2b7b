import dataclasses

import numpy as np
import pytest
from scipy.io import loadmat

from BreastCADLogic.case.measurement import Measurement
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce.catalogue import QUANTITATIVE
from BreastCADLogic.dce.dynamics import Dynamics, LesionDynamics
from BreastCADLogic.dce.exam import DceExam
from BreastCADLogic.dce.quantitative import QuantitativeToftsModel, measured_input, parker_blood, parker_input
from BreastCADLogic.dce.quantitative.measure import add_quantitative
from BreastCADLogic.dce.quantitative.sources import read_input_function
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.files.volumes.images import write_frames, write_image
from BreastCADLogic.fitting import Status
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from Testing.files.builders import mr_slices, save

TIMES_S = np.arange(-11, 300, 2.0)
GRID = Grid.axial((4, 9, 10), (3, 1, 1.5), (5, -20, 8))
LESION, ARTERY = np.s_[1:3, 2:6, 3:7], np.s_[:, 8, 0]
T1_MS, TR_MS, FLIP_DEG = 1300, 5, 20
TRUTH = {"ktrans_per_min": 0.24, "kep_per_min": 0.6, "ve": 0.4, "vp": 0.05, "delay_s": 6, "t1_ms": T1_MS}


def parker_plasma(times_s):
    return parker_blood(times_s) / 0.58


def slow_plasma(times_s):
    return (
        0.1 * (3.99 * np.exp(-0.144 * times_s / 60) + 4.78 * np.exp(-0.011 * times_s / 60)) * (times_s >= 0)
    )


def tissue_mm(times_s, plasma=parker_plasma, ktrans=0.24, kep=0.6, vp=0.05, delay_s=6):
    """By the trapezoid rule, one frame at a time."""
    curve = []
    for time_s in times_s - delay_s:
        earlier_s = np.linspace(0, max(time_s, 0), 3000)
        uptake = np.trapezoid(plasma(earlier_s) * np.exp(-kep * (time_s - earlier_s) / 60), earlier_s / 60)
        curve.append(ktrans * uptake + vp * plasma(time_s))
    return np.array(curve)


def echo(t1_ms, concentration_mm=0, flip_deg=FLIP_DEG, tr_ms=TR_MS):
    relaxed = np.exp(-tr_ms / 1000 * (1000 / t1_ms + 4.5 * concentration_mm))
    return 9000 * np.sin(np.radians(flip_deg)) * (1 - relaxed) / (1 - relaxed * np.cos(np.radians(flip_deg)))


def painted(region, inside, outside=0.0):
    voxels = np.full(GRID.shape, outside, np.float32)
    voxels[region] = inside
    return Image(voxels, GRID)


def exam_of(times_s=TIMES_S, **tissue):
    frames = [painted(LESION, echo(T1_MS, value), 50) for value in tissue_mm(times_s, **tissue)]
    for frame, blood_mm in zip(frames, parker_blood(times_s), strict=True):
        frame.voxels[ARTERY] = echo(1440, blood_mm)
    return DceExam(frames=frames, times_s=times_s, repetition_time_ms=TR_MS, flip_angle_deg=FLIP_DEG)


EXAM = exam_of()
MASK = Mask.from_voxels(painted(LESION, 1).voxels, GRID)


def measure(exam=EXAM, mask=MASK, **settings):
    result = Measurement()
    lesion = LesionDynamics(Dynamics.of(exam).crop(mask.grid.grow(mask.window, 1)), mask)
    add_quantitative(result, lesion, exam, DceSettings(**settings))
    return result


def assert_true_values(result, rel=0.01, truth=TRUTH):
    maps = {part.name: part.image for part in result.maps}
    for name, value in truth.items():
        assert result.features[f"dce.quantitative.{name}"] == pytest.approx(value, rel=rel), name
        np.testing.assert_allclose(maps[f"quantitative_{name}"].voxels, value, rtol=rel)
    assert maps["quantitative_status"].grid.matches(GRID.crop(MASK.window))
    assert not result.warnings


@pytest.mark.parametrize(("tesla", "t1_ms"), [(1.5, 1266), (3, 1444)])
def test_t1_is_assumed_from_the_field_strength_and_widens_the_interval(tesla, t1_ms):
    assumed, stated = measure(field_strength_t=tesla), measure(t1_ms=t1_ms)
    key = "dce.quantitative.ktrans_per_min"
    assert assumed.features[key] == pytest.approx(stated.features[key])
    assert assumed.features[f"{key}_low"] < min(stated.features[f"{key}_low"], TRUTH["ktrans_per_min"])
    assert assumed.features[f"{key}_high"] > max(stated.features[f"{key}_high"], TRUTH["ktrans_per_min"])
    assert str([assumed.facts, assumed.warnings]).count("assumed") == 1
    assert "Field strength" in measure().omitted[key]


@pytest.mark.parametrize(("step_s", "fitted"), [(15, {"vp", "delay_s"}), (40, {"delay_s"}), (90, set())])
def test_the_model_is_the_richest_that_the_frames_support(step_s, fitted):
    truth = {"vp": 0.05 * ("vp" in fitted), "delay_s": 6 * ("delay_s" in fitted)}
    result = measure(exam_of(np.arange(-step_s / 2, 420, step_s), **truth), t1_ms=T1_MS)
    assert_true_values(result, truth={"ktrans_per_min": 0.24, "ve": 0.4})
    assert {name for name in truth if f"dce.quantitative.{name}" in result.features} == fitted


def test_a_bound_is_never_given_as_a_value():
    times_s = np.arange(-45, 420, 90.0)
    result = measure(exam_of(times_s, ktrans=0.05, kep=0.02, vp=0, delay_s=0), t1_ms=T1_MS)
    assert result.features["dce.quantitative.ktrans_per_min"] == pytest.approx(0.05, rel=0.15)
    assert "still rising" in result.omitted["dce.quantitative.ve"]
    assert np.isnan(next(part for part in result.maps if part.name == "quantitative_ve").image.voxels).all()


def test_a_stated_t1_gives_every_feature_map_and_the_plot():
    result = measure(t1_ms=T1_MS)
    assert_true_values(result)
    assert set(result.features) == {feature.key for feature in QUANTITATIVE}
    fitted = result.plots[0].series[1]
    np.testing.assert_allclose(fitted.y, tissue_mm(np.array(fitted.x)), atol=0.005)


def test_the_standard_model_with_a_biexponential_input_and_a_double_dose():
    exam = exam_of(plasma=lambda times_s: 2 * slow_plasma(times_s), vp=0, delay_s=0)
    settings = {"quantitative_model": "tofts", "max_delay_s": 0, "input_function": "biexponential"}
    result = measure(exam, t1_ms=T1_MS, dose_mmol_per_kg=0.2, **settings)
    assert_true_values(result, truth={"ktrans_per_min": 0.24, "ve": 0.4})
    assert not {"dce.quantitative.vp", "dce.quantitative.delay_s"} & set(result.features)


@pytest.mark.parametrize("per_ms", [1, 0.001])
def test_a_t1_map_in_either_unit_and_on_another_grid(tmp_path, per_ms):
    coarse = Grid.axial((8, 8, 8), (2.5, 2, 3), (0, -22, 5))
    write_image(Image(np.full(coarse.shape, T1_MS * per_ms), coarse), tmp_path / "t1.nrrd")
    assert_true_values(measure(t1_map=tmp_path / "t1.nrrd"))


def test_a_t1_map_is_sampled_in_patient_space(tmp_path):
    flipped = Grid.axial(GRID.shape, (3, -1, 1.5), GRID.to_lps((0, 8, 0)))
    write_image(Image(painted(LESION, T1_MS, 300).voxels[:, ::-1], flipped), tmp_path / "t1.nrrd")
    assert_true_values(measure(t1_map=tmp_path / "t1.nrrd"))


def test_t1_from_variable_flip_angles(tmp_path):
    angles, path = (2, 5, 10, 15, 20), tmp_path / "flips.nrrd"
    write_frames([painted(LESION, echo(T1_MS, flip_deg=angle)) for angle in angles], path)
    assert_true_values(measure(t1_images=path, t1_flip_angles_deg=angles))
    reversed_order = measure(t1_images=path, t1_flip_angles_deg=angles[::-1])
    assert "order of the flip angles" in reversed_order.omitted["dce.quantitative.ve"]
    with pytest.raises(InputError, match="5 variable-flip volumes, but 2 angles"):
        measure(t1_images=path, t1_flip_angles_deg=(2, 5))


def test_variable_flip_dicom_gives_its_own_angles_and_repetition_time(tmp_path):
    def save_series(series, angle, **attributes):
        voxels = painted(LESION, 10 * echo(T1_MS, flip_deg=angle, tr_ms=8)).voxels.astype(np.int16)
        attributes = {"FlipAngle": angle, "RepetitionTime": 8} | attributes
        save(tmp_path / str(series), mr_slices(voxels, GRID, series=series, **attributes))

    for series, angle in enumerate((15, 2, 7), 1):
        save_series(series, angle)
    assert_true_values(measure(t1_images=tmp_path))
    save_series(1, 15, Manufacturer="Philips", RescaleSlope=2)
    with pytest.raises(InputError, match="Philips scaled each series"):
        measure(t1_images=tmp_path)
    save_series(1, 15)
    save_series(4, 15)
    with pytest.raises(InputError, match="variable-flip images alone"):
        measure(t1_images=tmp_path)
    save_series(5, 90, RepetitionTime=4000)
    with pytest.raises(InputError, match="repetition times from 8 to 4000"):
        measure(t1_images=tmp_path)


def test_an_input_function_from_an_artery_mask(tmp_path):
    write_image(painted(ARTERY, 1), tmp_path / "artery.nrrd")
    assert_true_values(measure(t1_ms=T1_MS, artery_mask=tmp_path / "artery.nrrd"), rel=0.02)
    write_image(painted(np.s_[0, 0, :], 1), tmp_path / "fat.nrrd")
    assert (
        "no artery" in measure(t1_ms=T1_MS, artery_mask=tmp_path / "fat.nrrd").omitted["dce.quantitative.ve"]
    )


@pytest.mark.parametrize(
    ("header", "per_s", "per_mm"),
    [
        ("time,concentration", 1, 1),
        ("Input function\r\n\r\nTime (min);Plasma [µM]", 1 / 60, 1000),
        ("t_ms,Blood (mmol/L)", 1000, 0.58),
    ],
)
def test_an_input_function_from_a_table(tmp_path, header, per_s, per_mm):
    rows = "".join(f"\n{time_s * per_s:.5f},{parker_plasma(time_s) * per_mm:.5f}" for time_s in range(300))
    if ";" in header:
        rows = rows.replace(",", ";").replace(".", ",")
    (tmp_path / "input.csv").write_text(header + rows, encoding="utf-8")
    assert_true_values(measure(t1_ms=T1_MS, input_function_file=tmp_path / "input.csv"))
    assert DceSettings(input_function_file=tmp_path / "input.csv").input_function == "measured"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,0\n20,5\n300,1", "no column headed time"),
        ("time,plasma,blood\n0,0,0\n300,1,1", "needs one concentration column"),
        ("time,plasma\n0,0\n0.3,5\n5,1", "ends at 5 s"),
        ("time,plasma\n0,100\n20,900\n300,400", "not signal"),
        ("time,plasma\n0,0\n20,\n300,1", "line 3 has no concentration"),
        ("time,plasma\n0,0\n20,5\n20,4\n300,1", "two values at 20 s"),
        ("time,plasma\n30,5\n300,1", "starts at"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, message):
    (tmp_path / "input.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_input_function(tmp_path / "input.csv", 300, 0.42)


def test_contradictory_or_foreign_inputs_are_refused(tmp_path):
    path = tmp_path / "t1.nrrd"
    write_image(Image(np.full(GRID.shape, 1300.0), Grid.axial(GRID.shape, origin_lps=(500, 0, 0))), path)
    with pytest.raises(InputError, match="does not cover the lesion"):
        measure(t1_map=path)
    with pytest.raises(InputError, match="given twice"):
        measure(t1_map=path, t1_ms=T1_MS)
    with pytest.raises(InputError, match="a table or an artery mask"):
        measure(t1_ms=T1_MS, input_function="measured")
    write_image(painted(LESION, 30_000), path)
    with pytest.raises(InputError, match="in ms or in s"):
        measure(t1_map=path)


@pytest.mark.parametrize(
    ("exam", "settings", "reason"),
    [
        (dataclasses.replace(EXAM, flip_angle_deg=None), {}, "Flip angle"),
        (dataclasses.replace(EXAM, repetition_time_ms=None), {}, "“TR”"),
        (EXAM, {"flip_angle_deg": 3}, "higher than any concentration"),
        (
            exam_of(np.array([-60.0, 61, 182, 305, 426])),
            {"quantitative_model": "extended"},
            "at least 5 post-contrast frames",
        ),
        (exam_of(ktrans=0, vp=0), {}, "no uptake"),
    ],
)
def test_what_the_exam_cannot_support_is_omitted(exam, settings, reason):
    result = measure(exam, t1_ms=T1_MS, **settings)
    assert result.features.get("dce.quantitative.ktrans_per_min") is None
    assert reason in result.omitted["dce.quantitative.ktrans_per_min"]


def test_sparse_frames_do_not_determine_fast_exchange():
    times_s = np.arange(-45, 500, 90.0)
    fit = QuantitativeToftsModel(times_s, parker_input()).fit(tissue_mm(times_s, ktrans=1.6, kep=4))
    assert fit.status == Status.UNDETERMINED


def test_voxels_with_their_own_delays_and_unusable_ones():
    model = QuantitativeToftsModel(TIMES_S, parker_input())
    curves = np.array([tissue_mm(TIMES_S, delay_s=delay_s) for delay_s in (-8.4, 31.2, 0, 0)])
    curves[2, 9], curves[3] = np.nan, 0
    fit = model.fit(curves.reshape(2, 2, -1))
    assert fit.delay_s[0] == pytest.approx([-8.4, 31.2], abs=0.05)
    assert fit.status.tolist() == [[Status.FITTED] * 2, [Status.NOT_FINITE, Status.NO_SIGNAL]]
    np.testing.assert_allclose(fit.predict()[0], curves[:2], atol=0.002)
    with pytest.raises(InputError, match="not positive"):
        QuantitativeToftsModel(TIMES_S, measured_input([0, 300], [0, 0]))


def test_a_real_mass_has_physiological_values(data, tmp_path):
    stored = loadmat(data / "dcemri-jl-breast-slice" / "invivo.mat")
    grid, times_s = Grid.axial((1, 192, 192)), stored["t"].ravel() - stored["t"].ravel()[2]
    write_frames([Image(image[np.newaxis], grid) for image in stored["T1data"]], tmp_path / "flips.nrrd")
    table = np.column_stack([times_s, stored["Cp"].ravel()])
    np.savetxt(tmp_path / "input.csv", table, delimiter=",", header="time_s,plasma_mM", comments="")
    frames = [Image(image[np.newaxis], grid) for image in stored["DCEdata"]]
    _, rows, columns = np.indices(grid.shape)
    result = measure(
        DceExam(frames=frames, times_s=times_s, repetition_time_ms=7.939, flip_angle_deg=20),
        Mask.from_voxels(np.hypot(rows - 109, columns - 99) < 10, grid),
        t1_images=tmp_path / "flips.nrrd",
        t1_flip_angles_deg=stored["T1flip"].ravel(),
        input_function_file=tmp_path / "input.csv",
    )
    values = {key.rpartition(".")[2]: value for key, value in result.features.items()}
    assert values["r_squared"] > 0.98
    assert 0.05 < values["ktrans_per_min"] < 0.5
    assert 0.1 < values["ve"] < 0.7
    assert 0 < values["vp"] < 0.15
    assert 1000 < values["t1_ms"] < 2800
    # The mass enhances about one frame before the input function does.
    assert -17 < values["delay_s"] < 0
    assert np.nanmedian(result.maps[0].image.voxels) == pytest.approx(values["ktrans_per_min"], rel=0.3)
