"""The input check was learnt for the shipped models, and binds no other."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage import data as photographs

from BreastCADLogic import Box, CaseRequest, analyze
from BreastCADLogic.cohort.run import run_cohort
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.learning import TrainingSettings, load_model, score_table, train_table
from BreastCADLogic.scoring.model_file import locate_model, shipped_model_names
from Testing.learning.simulated import binormal, frame_of

SHIPPED = "ultrasound-unscaled"


def test_every_shipped_model_heeds_the_check():
    assert all(load_model(name).input_check for name in shipped_model_names())


def test_a_stored_model_scores_what_a_shipped_one_withholds(tmp_path):
    fields = json.loads(locate_model(SHIPPED).read_bytes())
    del fields["input_check"]  # as in every file of release 0.1
    (stored := tmp_path / "stored.json").write_text(json.dumps(fields))
    Image.fromarray(photographs.coins()).save(tmp_path / "a.png")

    def analysed(model, **settings):
        request = CaseRequest(
            "ultrasound", [tmp_path / "a.png"], [Box(175, 160, 250, 230)], settings, model=model
        )
        return analyze(request).lesions[0]

    assert "does not mean that it is benign" in analysed(SHIPPED).scores_withheld[SHIPPED]
    (score,), (unchecked,) = analysed(stored).scores, analysed(SHIPPED, input_check=False).scores
    assert score.probability == unchecked.probability
    assert "shipped models would give no score" in score.warnings[-1]

    (tmp_path / "cases.csv").write_text("case_id,image,x0,y0,x1,y1,label\na,a.png,175,160,250,230,B")
    table = run_cohort("ultrasound", tmp_path / "cases.csv", tmp_path / "out", workers=1).features
    (row,) = score_table(table, stored, tmp_path / "scores.csv").to_dict("records")
    assert row["probability"] == pytest.approx(score.probability)
    assert "shipped models would give no score" in row["warnings"]
    assert load_model(stored).predict_proba(pd.read_csv(table))[0, 1] == pytest.approx(score.probability)
    with pytest.raises(InputError, match="does not mean that it is benign"):
        score_table(table, SHIPPED, tmp_path / "scores.csv")
    with pytest.raises(InputError, match="does not mean that it is benign"):
        load_model(SHIPPED).predict_proba(pd.read_csv(table))


def test_doubted_rows_train_and_are_named():
    table = frame_of(*binormal(np.random.default_rng(0), 40, 2, 0.9), case_id=range(40))
    table["meta.doubt"] = ["It looks like normal tissue."] * 3 + [""] * 37
    training = train_table(table, TrainingSettings(protocol="whitney", folds=3))
    assert training.validation["cohort"]["rows"] == 40
    assert "check their marks: 0, 1, 2." in training.validation["warnings"][0]
    assert not np.isnan(training.model.predict_proba(table)).any()
