"""The shipped picture models against what they were not trained on, and their recipes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageDraw
import pytest
from skimage import data as photographs
from sklearn.metrics import roc_auc_score

from BreastCADLogic import Box, CaseRequest, Ellipse, InputError, analyze
from BreastCADLogic.features.pretrained import zones
from BreastCADLogic.learning import load_model
from BreastCADLogic.modalities import load_modality
from BreastCADLogic.shipped import terms
from BreastCADLogic.shipped.mammography import measure_mass, read_views
from BreastCADLogic.shipped.rebuild import rebuild
from BreastCADLogic.shipped.ultrasound import recipe
from BreastCADLogic.shipped.ultrasound.classifier import DESCRIPTORS, SvmAndLexicon
from Testing.ultrasound.scans import analysed, box_around, probability, saved

NAMES = [name for each in ("ultrasound", "mammography") for name in load_modality(each).shipped_models]


def probabilities(measured, name):
    """Of one model, whether or not the input check would have let it score."""
    model = load_model(name)
    return model.predict_proba(pd.DataFrame([lesion.features for lesion in measured], dtype=float))[:, 1]


def sonogram(folder, case):
    return PIL.Image.open(folder / case.image), np.array(PIL.Image.open(folder / case.mask)) > 0


@pytest.mark.parametrize("name", NAMES)
def test_the_manual_quotes_the_shipped_model(name):
    model = load_model(name)
    validation = model.validation
    page = (Path(__file__).parents[2] / "docs/validation.md").read_text(encoding="utf-8")
    assert "| `{}` | {:.3f} | {:.3f} to {:.3f} |".format(name, validation.auc, *validation.auc_ci) in page
    assert bool(model.pretrained_weights) == ("fused" in name)


def test_ultrasound_carries_over_to_four_other_scanners(tmp_path, data, weights):
    folder = data / "bus-bra-sample"
    cases = pd.read_csv(folder / "cases.csv")
    found = [
        analysed(tmp_path, folder / case.image, box_around(sonogram(folder, case)[1])).lesions[0]
        for case in cases.itertuples()
    ]
    malignant = cases["label"] == "malignant"
    assert sum(not lesion.scores for lesion in found) <= 2
    assert {score.model for lesion in found for score in lesion.scores} == {"ultrasound-fused-unscaled"}
    for name in ("ultrasound-fused-unscaled", "ultrasound-unscaled"):
        scores = probabilities(found, name)
        assert roc_auc_score(malignant, scores) > 0.83
        assert np.mean((scores - malignant) ** 2) < 0.2 < malignant.var()


def test_mammography_ranks_spiculated_cancers_above_other_cancers(data, weights):
    """The probabilities were trained on these masses' diagnosis, but not on the readers' margins."""
    views = read_views(data / "cbis-ddsm-masses/cases.csv")
    views = views[(views["label"] == "malignant") & (views["birads"] >= 3)][::12]
    found = [measure_mass(view) for _, view in views.iterrows()]
    table = pd.DataFrame([lesion.features for lesion in found], dtype=float)
    for name in load_modality("mammography").shipped_models:
        assert roc_auc_score(views["margins"].str.contains("SPIC"), probabilities(found, name)) > 0.65
        for feature in load_model(name).features:
            slack = 0.02 * (feature.maximum - feature.minimum)
            assert table[feature.key].dropna().between(feature.minimum - slack, feature.maximum + slack).all()
    margins = [{each.key: each.term for each in lesion.descriptors}.get("margin") for lesion in found]
    assert np.mean(np.equal(margins, "spiculated") == views["margins"].str.contains("SPIC")) > 0.7


def test_normal_tissue_and_photographs_get_no_score_and_no_descriptor(tmp_path, data):
    film, photograph = (
        data / "cbis-ddsm-masses/originals/00001_LEFT_CC.jpg",
        saved(tmp_path / "a.png", photographs.coins()),
    )
    for modality, path, mark, pixel_mm in (
        ("mammography", film, Ellipse(230, 560, 45, 29), "0.1741,0.2755"),
        ("ultrasound", data / "bus-bra-sample/images/bus_0804-s.png", Box(380, 330, 480, 390), None),
        ("mammography", photograph, Ellipse(212, 194, 32, 32), 0.2),
        ("ultrasound", photograph, Box(175, 160, 250, 230), None),
    ):
        (lesion,) = analyze(CaseRequest(modality, [path], [mark], {"pixel_mm": pixel_mm})).lesions
        assert (lesion.scores, lesion.descriptors) == ([], [])
        assert "does not mean that it is benign" in lesion.warnings[-1]
    assert analysed(tmp_path, photograph, mark, input_check=False).lesions[0].scores


def test_calipers_text_and_a_looser_box_hardly_move_a_score(tmp_path, data):
    folder, moves = data / "breast-lesions-usg", []
    for case in pd.read_csv(folder / "cases.csv")[5::28].itertuples():
        picture, inside = sonogram(folder, case)
        box, tight = box_around(inside), box_around(inside, 0)
        plain = probability(analysed(tmp_path, picture, box))
        moves.append(probability(analysed(tmp_path, picture, box_around(inside, 0.08))) - plain)
        pen, y = PIL.ImageDraw.Draw(picture), (box.y0 + box.y1) // 2
        for x in (tight.x0, tight.x1):
            pen.line([x - 8, y, x + 8, y, x, y, x, y - 8, x, y + 8], 200, 4)
        pen.text((tight.x0, tight.y1 + 5), "R 10:00 4 CMFN", 255, font_size=18)
        moves.append(probability(analysed(tmp_path, picture, box)) - plain)
    assert np.abs(moves).mean() < 0.04
    assert np.sum(np.abs(moves) > 0.1) <= 1


def test_an_outline_that_depends_on_its_box_gets_no_score(tmp_path, data):
    folder = data / "breast-lesions-usg"
    picture, shadow = sonogram(folder, next(pd.read_csv(folder / "cases.csv").itertuples()))
    assert "outline is unsure" in analysed(tmp_path, picture, box_around(shadow, 0.05)).lesions[0].doubt


def test_a_cyst_is_described_and_not_sent_to_biopsy_and_the_reader_has_the_last_word(tmp_path, data):
    folder = data / "breast-lesions-usg"
    case = next(
        pd.read_csv(folder / "cases.csv").query("echogenicity == 'anechoic' and birads == '2'").itertuples()
    )
    (lesion,) = analysed(tmp_path, *sonogram(folder, case), pixel_mm=case.pixel_mm, shape="round").lesions
    found = {each.key: (each.term, each.suggested) for each in lesion.descriptors}
    assert found["shape"] == ("round", False)
    assert found["margin"] == ("circumscribed", True)
    assert lesion.scores[0].category is None
    assert dict(lesion.scores[0].findings)["Margin"] < 0


def test_a_fused_model_asks_for_its_weights_and_is_no_default_without_them(tmp_path):
    request = load_modality("mammography").write_phantom(tmp_path, 0, True)
    (lesion,) = analyze(request).lesions
    assert (lesion.scores[0].model, lesion.scores_withheld) == ("mammography", {})
    with pytest.raises(InputError, match="breastcad download"):
        analyze(CaseRequest("mammography", request.inputs, request.marks, model="mammography-fused"))


def test_the_lexicon_score_weighs_a_finding_only_as_radiologists_do():
    keys = recipe.MODEL_KEYS["ultrasound"]
    names = [key.rpartition(".")[2] for key in keys]
    x = np.random.default_rng(0).normal(size=(2000, len(keys)))
    # In this hospital cancers are tall, as everywhere, but enhance where others cast a shadow.
    labels = (x[:, names.index("tallness")] + x[:, names.index("posterior")] > 0).astype(int)
    weights = dict(zip(names, SvmAndLexicon(keys)._lexicon_score(x, labels, np.ones(2000))[0], strict=True))
    assert weights["tallness"] == weights["roundness"] == -weights["layering"] > 0.2
    assert weights["posterior"] == 0
    assert all(weights[name] * sign >= 0 for signs in DESCRIPTORS.values() for name, sign in signs.items())


@pytest.mark.parametrize(
    ("modality", "data_set", "step"),
    [("ultrasound", "breast-lesions-usg", 25), ("mammography", "cbis-ddsm-masses", 35)],
)
def test_a_recipe_writes_every_shipped_file(modality, data_set, step, data, weights, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=data_set):
        rebuild(modality, tmp_path, tmp_path / "out")
    sheet = pd.read_csv(data / data_set / "cases.csv")
    # Only the crops of large masses have room for a mark on normal tissue.
    roomy = sheet.nlargest(12, "radius_y")["patient_id"] if "radius_y" in sheet else []
    sheet = sheet[sheet["patient_id"].isin([*sheet["patient_id"].unique()[::step], *roomy])]
    paths = {
        name: [data / data_set / file for file in sheet[name]] for name in ("image", "mask") if name in sheet
    }
    (tmp_path / data_set).mkdir()
    sheet.assign(**paths).to_csv(tmp_path / data_set / "cases.csv", index=False)
    pd.read_csv(data / "cbis-ddsm-masses/films.csv").to_csv(tmp_path / data_set / "films.csv")
    tokens, fit, marks, seen = zones.patch_tokens, recipe.fit_segmenter, recipe.Subject.marks, []

    def noted_fit(examples_by_lesion):
        seen[:] = examples_by_lesion
        return fit(seen)

    def unseen_marks(subject, *arguments):
        assert seen
        assert not any(examples is subject.examples for examples in seen)
        return marks(subject, *arguments)

    monkeypatch.setattr(recipe, "fit_segmenter", noted_fit)
    monkeypatch.setattr(recipe.Subject, "marks", unseen_marks)
    monkeypatch.setattr(recipe, "FOLDS", 2)
    monkeypatch.setattr(recipe, "REPEATS", 1)
    monkeypatch.setattr(terms, "FOLDS", 3)
    monkeypatch.setattr(zones, "patch_tokens", lambda grey, blocks: tokens(grey, 0))
    rebuild(modality, tmp_path, tmp_path / "out")

    cards = json.loads((tmp_path / f"out/{modality}-cards.json").read_text())
    assert tuple(cards) == load_modality(modality).shipped_models
    assert {path.stem for path in (tmp_path / "out/terms").iterdir()} == {modality, f"{modality}-fused"}
    for name in list(cards)[:2]:
        model = load_model(tmp_path / f"out/{name}.json")
        assert model.feature_keys == load_model(name).feature_keys
        assert model.validation.patients == sheet["patient_id"].nunique()
        quoted = cards[name]["shipped"]["box" if modality == "ultrasound" else "all"]
        assert (model.validation.auc, model.validation.lesions) == (
            quoted["auc"],
            quoted["judged_on"]["lesions"],
        )
