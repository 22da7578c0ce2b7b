import json
import shutil

import pytest

from BreastCADLogic import analyze, read_results
from BreastCADLogic.cli.main import run
from BreastCADLogic.cohort.sheet import read_cases
from BreastCADLogic.modalities import modality_names
from Testing.inputs.running import rows_of
from Testing.phantoms import analyze_arguments, phantom, phantom_sheet


def breastcad(*arguments):
    return run([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A DCE cohort and a model trained on it, in one folder, and the arguments that analyse one case."""
    folder = tmp_path_factory.mktemp("study")
    sheet = phantom_sheet("dce", folder, 24)
    assert breastcad("cohort", "dce", sheet, "--out", folder) == 0
    narrowed = ["--include", "dce.hotspot.*_capped", "--include", "shape.volume_mm3"]
    assert breastcad("train", folder / "features.csv", *narrowed, "--out", folder) == 0
    request = read_cases("dce", sheet)[1].request
    return folder, [*analyze_arguments(request), "--no-report"]


def test_analyze_cohort_and_score_give_one_probability(study, tmp_path, capsys):
    folder, analyze_case = study
    model = ["--model", folder / "model.json"]
    assert breastcad(*analyze_case, *model, "--out", tmp_path / "case") == 0
    assert "Synthetic score" in capsys.readouterr().out
    assert breastcad("score", folder / "features.csv", *model, "--out", tmp_path / "scores.csv") == 0
    assert breastcad("cohort", "dce", folder / "cases.csv", *model, "--out", tmp_path / "cohort") == 0

    (score,) = read_results(tmp_path / "case")["lesions"][0]["scores"]
    assert (score["synthetic"], score["category"]) == (True, None)
    for table, row in (("scores.csv", 1), ("cohort/features.csv", 1), ("case/features.csv", 0)):
        cells = rows_of(tmp_path / table)[row]
        assert float(cells["probability"]) == pytest.approx(score["probability"], rel=1e-6)
        assert cells["meta.model_data"] == "synthetic"
    assert len(json.loads((folder / "validation.json").read_text())["features"]) == 3


def test_findings_reach_the_lesion_named(study, tmp_path):
    _, analyze_case = study
    findings = ["--non-mass", "--for", "Lesion 1", "root-sign=yes", "--no-oedema"]
    assert breastcad(*analyze_case, *findings, "--no-survey", "--out", tmp_path) == 0
    given = read_results(tmp_path)["lesions"][0]["findings"]
    assert (given["lesion_type"], given["root_sign"], given["oedema"]) == ("non-mass", True, False)
    assert given["margin"] is None


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--times", "-30,60"], "times"),
        (["--times", "soon"], "must be a number"),
        (["--seed", "1,2"], "L,P,S"),
        (["--seed", "9000,0,0"], "outside"),
        (["--mask", "absent.nrrd"], "absent.nrrd"),
        (["--model", "absent.json"], "absent.json"),
        (["--model", "mammography"], "mammography"),
        (["--model", "MODEL", "--plasma-curve", "fast"], "fast"),
        (["--non-mass", "--lesion-type", "mass"], "twice"),
        (["--for", "Lesion 1", "colour=red"], "OPTION=VALUE"),
        (["--colour"], "No such option"),
    ],
)
def test_bad_input_gets_one_message_and_earlier_results_stay(study, tmp_path, capsys, extra, cause):
    folder, analyze_case = study
    command = [*analyze_case, "--no-survey", "--out", tmp_path]
    assert breastcad(*command) == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    capsys.readouterr()
    assert breastcad(*command, *(folder / "model.json" if word == "MODEL" else word for word in extra)) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_inputs_are_never_overwritten(study, tmp_path):
    folder, analyze_case = study
    table = shutil.copy(folder / "features.csv", tmp_path)
    assert breastcad("score", table, "--model", folder / "model.json", "--out", table) == 2
    assert breastcad(*analyze_case, "--out", tmp_path) == 2
    assert (tmp_path / "features.csv").read_bytes() == (folder / "features.csv").read_bytes()


@pytest.mark.parametrize("modality", modality_names())
def test_the_command_gives_the_librarys_numbers_without_the_network(modality, tmp_path, monkeypatch):
    monkeypatch.delattr("socket.getaddrinfo")
    monkeypatch.setattr("socket.socket.connect", None)
    asked = phantom(modality, tmp_path)
    assert breastcad(*analyze_arguments(asked), "--out", tmp_path / "out") == 0
    assert read_results(tmp_path / "out")["lesions"][0]["features"] == analyze(asked).lesions[0].features
