"""The buttons that install the pretrained weights."""

import pytest
import slicer

from BreastCADLogic import InputError
from BreastCADLogic.features.pretrained.weights import is_pretrained
from BreastCADLogic.scoring.model_file import load_model
from BreastCADLogic.scoring.tables import require_columns


def test_nothing_is_downloaded_without_consent_and_a_folder_serves(user, weights, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, title: asked.append(text))
    monkeypatch.setenv("BREASTCAD_WEIGHTS", str(tmp_path / "installed"))
    user.widget.logic.worker.stop()
    case = user.open_phantom("Ultrasound")
    user.click("analyzeButton")
    embedded = case.results["lesions"][0]["features"]
    user.click("downloadButton")
    assert "huggingface.co" in asked[0]
    user.click("weightsFolderButton", tmp_path)
    assert "checksum" in user.message
    assert not (tmp_path / "installed").exists()

    user.click("weightsFolderButton", weights.parent)
    assert not user.ui.weightsRow.visible
    user.click("analyzeButton")
    assert set(case.results["lesions"][0]["features"]) > set(embedded)


def test_a_table_without_pretrained_features_is_told_to_get_the_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTCAD_WEIGHTS", str(tmp_path))
    model = load_model("mammography-fused")
    with pytest.raises(InputError, match=r"need the pretrained weights\. Download"):
        require_columns(model, [key for key in model.feature_keys if not is_pretrained(key)])
