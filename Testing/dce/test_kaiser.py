import pytest

from BreastCADLogic.dce import DceSettings, kaiser_scores
from BreastCADLogic.dce.assessment import EARLY_KEY, LATE_CHANGE_KEY, assess


def assessed(early, change, **findings):
    features = {EARLY_KEY: early, LATE_CHANGE_KEY: change}
    return {item.key: item for item in assess(features, DceSettings(**findings))}


@pytest.mark.parametrize(
    ("curve", "findings", "score"),
    [
        ("persistent", {"root_sign": False, "margin": "circumscribed"}, 1),
        ("plateau", {"root_sign": False, "margin": "circumscribed"}, 2),
        ("persistent", {"root_sign": False, "margin": "irregular"}, 3),
        ("washout", {"root_sign": False, "internal_enhancement": "homogeneous"}, 4),
        ("plateau", {"root_sign": False, "margin": "irregular"}, 5),
        ("persistent", {"root_sign": True}, 6),
        ("plateau", {"root_sign": True, "oedema": False}, 7),
        ("washout", {"root_sign": False, "internal_enhancement": "heterogeneous"}, 8),
        ("washout", {"root_sign": False, "internal_enhancement": "rim"}, 8),
        ("washout", {"root_sign": True, "oedema": False}, 9),
        ("plateau", {"root_sign": True, "oedema": True}, 10),
        ("washout", {"root_sign": True, "oedema": True}, 11),
    ],
)
def test_every_leaf_of_the_tree(curve, findings, score):
    assert kaiser_scores(curve, DceSettings(**findings)) == [score]


def test_findings_not_given_are_asked_for_and_give_no_score():
    score = assessed(150, -20)["kaiser_score"]
    assert (score.value, score.complete) == ("incomplete", False)
    assert score.explanation == (
        "Still needed: root sign, internal enhancement, oedema. The score can be 4, 8, 9 or 11."
    )
    assert assessed(150, -20, margin="spiculated", oedema=False)["kaiser_score"].value == "9"


@pytest.mark.parametrize(
    ("change", "curve"), [(10.1, "persistent"), (10, "plateau"), (-10, "plateau"), (-10.1, "washout")]
)
def test_curve_type(change, curve):
    assert assessed(120, change)["curve_type"].value == curve


@pytest.mark.parametrize(("change", "shown"), [(-14.8, "-15%"), (-10.3, "-10.3%"), (-0.2, "+0%")])
def test_the_late_change_is_in_whole_percents_except_at_the_limit_of_a_plateau(change, shown):
    assert f"changes by {shown} " in assessed(120, change)["curve_type"].explanation


def test_without_a_curve_every_score_is_possible():
    result = assessed(None, None)
    assert (result["curve_type"].value, result["kaiser_score"].value) == ("not measured", "incomplete")


def test_a_lesion_that_does_not_enhance_gets_no_score_but_a_slow_one_does():
    assert assessed(3, 2)["kaiser_score"].value == "not applicable"
    assert assessed(15, 30, root_sign=True)["kaiser_score"].value == "6"
