"""Every curve of OSIPI's DCE test collection, at OSIPI's tolerances."""

import csv

import numpy as np
import pytest

from BreastCADLogic.dce.quantitative import (
    QuantitativeToftsModel,
    VariableFlipModel,
    measured_input,
    parker_blood,
    signal_to_concentration,
)


def rows_of(data, name, count):
    with (data / "osipi-dce" / name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert count in (None, len(rows))
    return [
        {key: text if key == "label" else np.array(text.split(), float) for key, text in row.items()}
        for row in rows
    ]


def assert_within(found, reference, absolute, relative, label):
    np.testing.assert_allclose(found, np.squeeze(reference), atol=absolute, rtol=relative, err_msg=label)


@pytest.mark.parametrize(("delay_s", "max_delay_s"), [(0, 0), (0, 40), (5, 40), (-5, 40)])
@pytest.mark.parametrize(
    ("name", "count", "extended"),
    [("dce_DRO_data_tofts.csv", 25, False), ("dce_DRO_data_extended_tofts.csv", 15, True)],
)
def test_tofts_reference_objects(data, name, count, extended, delay_s, max_delay_s):
    for row in rows_of(data, name, count):
        plasma = measured_input(row["ta"], row["ca"])
        model = QuantitativeToftsModel(row["t"], plasma, extended=extended, max_delay_s=max_delay_s)
        fit = model.fit(np.interp(row["t"] - delay_s, row["t"], row["C"], left=0))
        assert_within(fit.ktrans_per_min, row["Ktrans"], 0.005, 0.1, row["label"])
        assert_within(fit.ve, row["ve"], 0.05, 0, row["label"])
        assert_within(fit.vp, row.get("vp", 0), 0.025, 0, row["label"])
        assert_within(fit.delay_s, row["arterialdelay"] + delay_s, 1, 0, row["label"])


def test_signal_to_concentration(data):
    for row in rows_of(data, "SI2Conc_data.csv", 5):
        # OSIPI leaves out the first sample, of the baseline and of the result.
        signal = row["s"][1:]
        concentration = signal_to_concentration(
            signal,
            signal[: int(row["numbaselinepts"][0]) - 1].mean(),
            1000 * row["T1base"][0],
            repetition_time_ms=1000 * row["TR"][0],
            flip_angle_deg=row["FA"][0],
            relaxivity_per_mm_s=row["r1"][0],
        )
        assert_within(concentration, row["conc"][-len(signal) :], 1e-5, 1e-5, row["label"])


@pytest.mark.parametrize(
    ("name", "absolute", "relative"),
    [("ParkerAIF_ref.csv", 1e-4, 0.01), ("ParkerAIF_ref_with_delay.csv", 0.1, 0.1)],
)
def test_parker_input_function(data, name, absolute, relative):
    rows = rows_of(data, name, None)
    minutes, blood, delay_s = (np.concatenate([row[key] for row in rows]) for key in ("time", "Cb", "delay"))
    assert len(blood) > 1000
    assert_within(parker_blood(60 * minutes - delay_s), blood, absolute, relative, name)


@pytest.mark.parametrize(
    ("name", "count", "to_per_s"), [("t1_quiba_data.csv", 45, 1000), ("t1_brain_data.csv", 76, 1)]
)
def test_variable_flip_t1(data, name, count, to_per_s):
    for row in rows_of(data, name, count):
        fit = VariableFlipModel(row["FA"], 1000 * row["TR"][0]).fit(row["s"])
        assert_within(1000 / fit.t1_ms, to_per_s * row["R1"], 0.05, 0.05, row["label"])
