import dataclasses
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from BreastCADLogic import Ellipse, InputError, Outline, analyze, analyze_exam, read_exam, read_results
from BreastCADLogic.case.measurement import LesionMeasurement
from BreastCADLogic.case.merging import merge_views
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.case.result_files import lesion_from_json, lesion_to_json, write_results
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.learning.feature_table import read_feature_table
from BreastCADLogic.modalities import catalogue_of, describe, load_modality, modality_names
from Testing.phantoms import phantom


@pytest.fixture(scope="module", params=modality_names())
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    asked = phantom(request.param, folder / "exam")
    result = analyze(asked)
    write_results(result, folder / "out")
    return asked, result, folder / "out"


def test_every_feature_is_in_the_catalogue_and_is_a_number_or_has_a_reason(case):
    _, result, _ = case
    (lesion,) = result.lesions
    declared = load_modality(result.modality).features
    assert len(declared) == len(catalogue_of(result.modality))
    assert set(lesion.features) <= set(catalogue_of(result.modality))
    assert all(describe(feature.key) == feature for feature in declared)
    for key, value in lesion.features.items():
        assert lesion.omitted[key] if value is None else np.isfinite(value) and key not in lesion.omitted


def test_the_files_hold_the_exact_numbers(case):
    _, result, out = case
    (lesion,) = result.lesions
    (stored,) = read_results(out)["lesions"]
    assert stored["features"] == lesion.features
    assert lesion_to_json(lesion_from_json(stored)) == stored | {"views": []}
    table = read_feature_table(out / "features.csv")
    assert table.features.iloc[0].dropna().to_dict() == {
        k: v for k, v in lesion.features.items() if v is not None
    }
    assert table.contexts == [lesion.context]
    assert lesion.context.synthetic


def test_each_map_file_puts_its_values_where_the_result_has_them(case):
    _, result, out = case
    assert result.maps
    for part, entry in zip(result.maps, read_results(out)["maps"], strict=True):
        image = sitk.ReadImage(out / entry["file"])
        last_index = [size - 1 for size in image.GetSize()]
        expected_lps = part.image.grid.to_lps(last_index[::-1])
        np.testing.assert_allclose(image.TransformIndexToPhysicalPoint(last_index), expected_lps, atol=1e-6)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(image), part.image.voxels)


def test_a_case_needs_only_what_slicer_bundles(case, tmp_path):
    asked, result, _ = case
    absent = (
        "sklearn pandas matplotlib jinja2 click tqdm filelock loky openpyxl joblib threadpoolctl slicer qt"
    )
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}));"
        "import pickle, BreastCADLogic as b;"
        "b.write_results(b.analyze(pickle.load(sys.stdin.buffer)), sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, str(tmp_path)], input=pickle.dumps(asked), check=True)
    assert read_results(tmp_path)["lesions"][0]["features"] == pytest.approx(
        result.lesions[0].features, rel=1e-6
    )


def test_lesions_keep_their_own_findings_and_share_their_maps(tmp_path):
    asked = phantom("dce", tmp_path)
    exam = read_exam(asked)
    whole = analyze_exam(exam, asked, survey=False)
    mask = whole.lesions[0].masks[0]
    first_rows = np.arange(mask.voxels.shape[1])[:, None] < mask.voxels.shape[1] // 2
    halves = [
        Outline(Mask.from_voxels(mask.voxels & half, mask.grid, mask.window), name="same")
        for half in (first_rows, ~first_rows)
    ]
    split = dataclasses.replace(
        asked, marks=halves, lesion_settings={"same (2)": {"lesion_type": "non-mass"}}
    )
    result = analyze_exam(exam, split, survey=False)

    assert [(one.name, one.context.lesion_type) for one in result.lesions] == [
        ("same", "mass"),
        ("same (2)", "non-mass"),
    ]

    def ktrans_in_lesion(analysed):
        (image,) = (part.image for part in analysed.maps if part.name == "ktrans")
        return image.voxels[mask.within(mask.grid.window_of(image.grid))]

    np.testing.assert_allclose(ktrans_in_lesion(result), ktrans_in_lesion(whole), rtol=1e-3)
    with pytest.raises(InputError, match="Findings are given for 'other'"):
        analyze_exam(exam, dataclasses.replace(split, lesion_settings={"other": {}}))


def test_views_are_averaged_where_they_were_measured():
    merged = merge_views(
        {
            0: LesionMeasurement({"a": 1.0, "b": None, "c": None}, {"b": "no", "c": "never"}),
            1: LesionMeasurement({"a": 2.0, "b": 5.0, "c": None}, {"c": "never"}, unscorable="Blurred."),
        }
    )
    assert (merged.features, merged.omitted) == ({"a": 1.5, "b": 5.0, "c": None}, {"c": "never"})
    assert merged.unscorable == "In view 2: Blurred."


def test_two_views_are_one_lesion_with_one_score(tmp_path):
    views = [phantom("mammography", tmp_path / str(seed), seed) for seed in (1, 3)]
    both = CaseRequest("mammography", [view.inputs[0] for view in views], [view.marks[0] for view in views])
    result = analyze(both)
    (lesion,) = result.lesions
    alone = [
        analyze(dataclasses.replace(view, inputs=view.inputs[:1], marks=view.marks[:1])) for view in views
    ]
    assert lesion.view_features == [one.lesions[0].features for one in alone]
    assert len(lesion.scores) == 1
    write_results(result, tmp_path / "out")
    assert (tmp_path / "out" / "lesions_view2.seg.nrrd").is_file()
    with pytest.raises(InputError, match="2 images but 1 marks"):
        analyze(dataclasses.replace(both, marks=[Ellipse(50, 50, 20, 20)]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not a readable"),
        ("[]", "not a readable"),
        (json.dumps({"format_version": 99, "lesions": []}), "Update"),
    ],
)
def test_a_damaged_or_newer_result_is_refused(tmp_path, content, cause):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_results(tmp_path)
