import numpy as np
import pytest

from BreastCADLogic.cli.main import run
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.features.pretrained.network import patch_tokens
from BreastCADLogic.features.pretrained.weights import installed, read_weights, weights_path
from BreastCADLogic.features.pretrained.zones import zone_features

ROWS, COLUMNS = np.indices((224, 224))
RADIUS = np.hypot(ROWS - 105, COLUMNS - 120)
PICTURE = 0.5 + 0.3 * np.sin(RADIUS / 6) * np.cos(COLUMNS / 31) + ROWS / 1500
TRANSFORMERS_TOKENS = [
    [-0.1693, -0.1508, -0.6567, 0.6486, -0.4626],
    [-0.9937, -0.8839, 0.2228, 0.0057, -0.3595],
    [-1.1212, -0.5254, 0.2856, -1.0306, -0.3393],
    [-0.4804, 0.0209, 0.0546, 0.3284, -0.456],
]
"""Of `transformers` 5.27's hidden state 7 for `PICTURE`, standardised: every 85th patch and 77th channel."""


def test_the_tokens_are_those_of_transformers(weights):
    np.testing.assert_allclose(patch_tokens(PICTURE, 7)[::85, ::77], TRANSFORMERS_TOKENS, atol=3e-3)


def test_gain_offset_and_flips_change_no_feature_and_each_zone_sees_its_own_part(weights):
    def zones(grey, inside=RADIUS < 70, blocks=2):
        features = zone_features(grey, np.ones(grey.shape, bool), inside, blocks, flips=(0, 1))
        return np.reshape(list(features.values()), (3, -1))

    plain = zones(PICTURE)
    np.testing.assert_allclose(
        zones(40 + 900 * PICTURE[::-1, ::-1], RADIUS[::-1, ::-1] < 70), plain, atol=1e-3
    )
    hollow = np.where(RADIUS < 35, 0.5, PICTURE)
    inside, _, around = np.abs(zones(hollow, blocks=0) - zones(PICTURE, blocks=0)).mean(axis=1)
    assert inside > 3 * around


def test_weights_are_installed_from_a_folder(weights, tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTCAD_WEIGHTS", str(tmp_path / "new"))
    assert not installed()
    assert run(["download", "--from", str(weights.parent)]) == 0
    assert list((tmp_path / "new").iterdir()) == [weights_path()]
    assert read_weights(weights_path())["embeddings.cls_token"].shape == (1, 1, 384)


def test_other_bytes_are_neither_installed_nor_read(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BREASTCAD_WEIGHTS", str(tmp_path / "new"))
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    assert run(["download", "--from", str(tmp_path)]) == 2
    assert "checksum" in capsys.readouterr().err
    assert not installed()
    with pytest.raises(InputError, match="damaged"):
        read_weights(tmp_path / "model.safetensors")
