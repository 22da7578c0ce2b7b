import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.io import loadmat
from scipy.optimize import brentq

from BreastCADLogic.case.measurement import Measurement
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.feature import keys_of
from BreastCADLogic.dce.catalogue import PERCENT_TOFTS, TOFTS as BY_REGION
from BreastCADLogic.dce.features.tofts import add_tofts_features, add_tofts_maps
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.dce.tofts import PLASMA_CURVES, ToftsModel, tofts_enhancement
from BreastCADLogic.fitting import ProtocolError, Status
from BreastCADLogic.imaging.grid import Grid
from Testing.fitting.problems import TIMES_S, TOFTS, tofts

LATE_TIMES_S = np.array([-1310.0, 61, 182, 305, 426])
EARLY_PEAK = np.array([0.0, 199, 175, 157, 145])


def features_of(times_s, curve, **settings):
    result = Measurement()
    plotted = add_tofts_features(result, "hotspot", times_s, curve, DceSettings(**settings))
    assert list(result.features) == keys_of(BY_REGION["hotspot"])
    return result, {key.rpartition(".")[2]: value for key, value in result.features.items()}, plotted


def test_known_answer():
    times_s, enhancement = [60, 120, 240, 480], [75.8, 116.8, 146.1, 138.1]
    assert tofts_enhancement(times_s, 100, 0.5) == pytest.approx(enhancement, abs=0.05)
    fit = ToftsModel(times_s).fit(enhancement)
    assert (fit.ktrans, fit.kep) == pytest.approx((100, 0.5), rel=2e-3)
    assert fit.status == Status.FITTED


@pytest.mark.parametrize("plasma_curve", PLASMA_CURVES)
def test_the_curve_is_the_convolution_even_where_kep_equals_a_plasma_rate(plasma_curve):
    (a1, m1), (a2, m2) = PLASMA_CURVES[plasma_curve]
    for kep in (0, m1, m2, 1.3):

        def integrand(u, kep=kep):
            return (a1 * np.exp(-m1 * u) + a2 * np.exp(-m2 * u)) / (a1 + a2) * np.exp(-kep * (3 - u))

        expected = 80 * quad(integrand, 0, 3)[0]
        assert tofts_enhancement([-30, 180], 80, kep, plasma_curve) == pytest.approx([0, expected])
        fit = ToftsModel(TIMES_S, plasma_curve).fit(tofts_enhancement(TIMES_S, 80, kep, plasma_curve))
        assert (fit.ktrans, fit.kep) == pytest.approx((80, kep), rel=1e-3, abs=1e-5)


def test_injection_time_and_plasma_curve_move_kep_by_the_known_amounts():
    times_s = TIMES_S[4:]
    curve = tofts(times_s, 100, 0.5)
    assert ToftsModel(times_s + 21).fit(curve).kep == pytest.approx(0.38, abs=0.01)
    assert ToftsModel(times_s - 21).fit(curve).kep == pytest.approx(0.64, abs=0.01)
    assert ToftsModel(times_s, "fast").fit(curve).kep == pytest.approx(0.13, abs=0.01)


def test_impossible_models_are_refused():
    with pytest.raises(ProtocolError, match="at least 3 post-contrast frames; the exam has 2"):
        ToftsModel([-60, 0, 150, 450])
    with pytest.raises(InputError, match="no plasma curve 'quick'"):
        ToftsModel(TIMES_S, "quick")
    with pytest.raises(InputError, match="kep_max"):
        ToftsModel(TIMES_S, kep_max=0)


def test_a_curve_that_keeps_rising_is_at_the_lower_bound():
    fit = ToftsModel(TIMES_S).fit(np.maximum(TIMES_S, 0) / 4)
    assert (fit.kep, fit.status) == (0, Status.AT_BOUND)


def test_the_lower_limit_is_where_the_residual_profile_meets_the_f_test():
    curve = np.array([0, 199, 181, 152, 148.0])

    def residual(kep):
        shape = tofts(LATE_TIMES_S, 1, kep)
        return curve @ curve - (shape @ curve) ** 2 / (shape @ shape)

    limit = min(map(residual, np.linspace(1, 10, 500))) * (1 + stats.f.ppf(0.95, 1, 2) / 2)
    expected = brentq(lambda kep: residual(kep) - limit, 0.2, 4)
    assert ToftsModel(LATE_TIMES_S).kep_lower_limit(curve) == pytest.approx(expected, rel=1e-3)


def test_the_lower_limit_lies_above_the_truth_in_one_curve_of_forty():
    truth, curves = TOFTS.simulate(4000)
    curves[:, :4] -= curves[:, :4].mean(axis=1, keepdims=True)
    assert np.mean(ToftsModel(TIMES_S).kep_lower_limit(curves) > truth[:, 1]) == pytest.approx(
        0.025, abs=0.01
    )


def test_a_curve_that_peaks_before_its_first_frame_gets_a_limit_and_capped_values():
    fit = ToftsModel(LATE_TIMES_S).fit(EARLY_PEAK)
    assert fit.status == Status.UNDETERMINED
    assert fit.r_squared > 0.99
    result, values, plotted = features_of(LATE_TIMES_S, EARLY_PEAK)
    assert values["ktrans"] is values["kep"] is None
    assert 2 < values["kep_lower_limit"] < 4
    assert f"at least {values['kep_lower_limit']:.2f}" in result.omitted["dce.hotspot.kep"]
    shape = tofts(LATE_TIMES_S, 1, 2)
    assert (values["kep_capped"], values["ktrans_capped"]) == pytest.approx(
        (2, shape @ EARLY_PEAK / (shape @ shape))
    )
    assert plotted.x[0] == 61
    assert not result.warnings


def test_three_noisy_frames_tell_slow_uptake_from_undetermined():
    for kep, least, most in (((0.05, 0.4), 0, 0.01), ((5, 9), 0.9, 1)):
        problem = TOFTS.changed([0, 90, 180, 270], ktrans=(60 * kep[1] + 40, 60 * kep[1] + 80), kep=kep)
        curves = problem.simulate(1000)[1] * (problem.axis > 0)
        assert least <= np.mean(ToftsModel(problem.axis).fit(curves).status == Status.UNDETERMINED) <= most


def test_capped_values_are_stable_where_the_free_fit_is_not():
    noisy = EARLY_PEAK + np.random.default_rng(0).normal(0, 3, (500, 5)) * (LATE_TIMES_S > 0)
    free = ToftsModel(LATE_TIMES_S).fit(noisy)
    capped = ToftsModel(LATE_TIMES_S, kep_max=DceSettings().kep_cap_per_min).fit(noisy)
    assert free.ktrans.std() / free.ktrans.mean() > 0.25
    assert capped.ktrans.std() / capped.ktrans.mean() < 0.02
    assert set(capped.kep) == {2}


def test_below_the_cap_the_capped_values_are_the_fitted_ones():
    _, values, plotted = features_of(TIMES_S, tofts(TIMES_S, 100, 0.5))
    assert [values[name] for name in ("ktrans", "ktrans_capped", "kep", "kep_capped")] == pytest.approx(
        [100, 100, 0.5, 0.5], rel=1e-4
    )
    assert plotted.y == pytest.approx(tofts(np.array(plotted.x), 100, 0.5), rel=1e-4)
    assert {feature.key.rpartition(".")[2] for feature in PERCENT_TOFTS if feature.trainable} == {
        "ktrans_capped",
        "kep_capped",
    }


@pytest.mark.parametrize(
    ("times_s", "curve", "reason"),
    [
        ([0, 150, 450], [0, 90, 100], "at least 3 post-contrast frames"),
        (LATE_TIMES_S, [0, 2, -3, 1, 0.5], "no uptake"),
        (LATE_TIMES_S, [0, 4, 3.6, 3.2, 3], "no uptake"),
        (LATE_TIMES_S, [0, 50, np.nan, 80, 90], "no enhancement value"),
    ],
)
def test_a_curve_without_a_rate_says_why(times_s, curve, reason):
    result, values, plotted = features_of(np.array(times_s), np.array(curve))
    assert values["kep"] is values["kep_capped"] is plotted is None
    assert reason in result.omitted["dce.hotspot.kep_capped"]


def test_maps_hold_no_value_where_the_rate_is_undetermined():
    curves = np.array([tofts(LATE_TIMES_S, 100, 0.5), EARLY_PEAK, EARLY_PEAK / 10, [0, 2, -3, 1, 0.5]])
    inside = np.array([[[False, True, True, True, True]]])
    result = Measurement()
    add_tofts_maps(result, LATE_TIMES_S, curves, inside, Grid.axial(inside.shape), DceSettings())
    maps = {part.name: part.image.voxels.ravel() for part in result.maps}
    assert maps["tofts_status"].tolist() == [0, Status.FITTED, *[Status.UNDETERMINED] * 2, Status.NO_SIGNAL]
    assert maps["kep"] == pytest.approx([np.nan, 0.5, np.nan, np.nan, np.nan], rel=1e-4, nan_ok=True)
    assert maps["ktrans"][1] == pytest.approx(100, rel=1e-4)
    assert np.isnan(maps["ktrans"][2:4]).all()
    assert result.maps[0].display_range == (0, 100)
    assert maps["ktrans"][4] < 5
    assert maps["ktrans_capped"][2] == pytest.approx(10 * maps["ktrans_capped"][3])


def test_kep_of_a_real_mass_agrees_with_scipy(data):
    exam = loadmat(data / "dcemri-jl-breast-slice" / "invivo.mat")
    signal = exam["DCEdata"][:, 101:108, 94:108].reshape(25, -1).T
    signal = np.vstack([signal.mean(axis=0), signal])
    problem = TOFTS.changed(exam["t"].ravel() - exam["t"].ravel()[2])
    curves = 100 * (signal / signal[:, :3].mean(axis=1, keepdims=True) - 1)
    fit = ToftsModel(problem.axis).fit(curves)
    ratios, reference = problem.residual_ratios(curves, fit)
    assert fit.status[0] == Status.FITTED
    assert ratios.max() < 1.0001
    np.testing.assert_allclose(fit.kep, reference[:, 1], rtol=2e-3, atol=1e-4)
