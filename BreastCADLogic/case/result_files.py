"""A case's results folder. Writing and reading it needs only what Slicer bundles."""

import dataclasses
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..core import limits
from ..core.errors import InputError
from ..core.scores import Driver, Score, ScoringContext
from ..imaging.parameter_map import ParameterMap
from .feature_rows import RowIdentity, write_feature_rows
from .measurement import Assessment, Descriptor, Plot, PlotLine
from .results import CaseResult, LesionResult

FORMAT_VERSION = 1
RESULTS_FILE = "results.json"
FEATURES_FILE = "features.csv"


def write_results(result: CaseResult, folder: Path) -> None:
    """Write results.json, features.csv, the segmentation and maps/, but no report.

    Parameters
    ----------
    result
        From `analyze` or `analyze_exam`.
    folder
        Made if need be. Files are overwritten one by one; `jobs.run_case` writes all or nothing.
    """
    from ..files.marks.masks import write_segmentation
    from ..files.volumes.images import write_image

    folder = Path(folder)
    (folder / "maps").mkdir(parents=True, exist_ok=True)
    for part in result.maps:
        write_image(part.image, folder / _map_file(part), synthetic=result.synthetic)
    for view in _marked_views(result):
        masks = {lesion.name: lesion.masks[view] for lesion in result.lesions if view in lesion.masks}
        write_segmentation(masks, folder / _segmentation_file(view))
    of_lesions = tuple(f"{lesion.name}: " for lesion in result.lesions)
    of_exam = [warning for warning in result.warnings if not warning.startswith(of_lesions)]
    rows = [
        (
            RowIdentity(result.case_id, result.case_id, each.name),
            dataclasses.replace(each, warnings=of_exam + each.warnings),
        )
        for each in result.lesions
    ]
    write_feature_rows(folder / FEATURES_FILE, rows)
    text = json.dumps(result_to_json(result), indent=1, ensure_ascii=False)
    (folder / RESULTS_FILE).write_text(text + "\n", encoding="utf-8")


def read_results(folder: Path) -> dict[str, Any]:
    """The content of a results folder's results.json, as plain dictionaries and lists.

    Parameters
    ----------
    folder
        Written by `write_results` or `breastcad analyze`, in this release or an earlier one.

    Raises
    ------
    InputError
        If the file is missing or damaged, or has a later release's format.
    """
    path = Path(folder) / RESULTS_FILE
    try:
        limits.TABLE_BYTES.check(path.stat().st_size, path)
        document = json.loads(path.read_bytes())
        version, _ = int(document["format_version"]), document["lesions"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as cause:
        raise InputError(f"{path} is not a readable BreastCAD result ({cause}).") from cause
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}; this version reads {FORMAT_VERSION}. Update BreastCAD."
        )
    return document


def result_to_json(result: CaseResult) -> dict[str, Any]:
    """The content of `results.json`."""
    document = {
        "format_version": FORMAT_VERSION,
        **vars(result),
        "lesions": [lesion_to_json(lesion) for lesion in result.lesions],
        "maps": [_map_to_json(part) for part in result.maps],
        "segmentations": [{"view": view, "file": _segmentation_file(view)} for view in _marked_views(result)],
        "versions": {"breastcad": __version__, "python": platform.python_version(), "numpy": np.__version__},
    }
    return plain_json(document)


def lesion_to_json(lesion: LesionResult) -> dict[str, Any]:
    centres = [{"view": view, "centre_lps": mask.centre_lps} for view, mask in lesion.masks.items()]
    stored = {name: value for name, value in vars(lesion).items() if name != "masks"}
    return plain_json(stored | {"views": centres})


def lesion_from_json(stored: Mapping[str, Any]) -> LesionResult:
    """One of a result's lesions as it was in memory, but for its masks."""
    fields = {name: value for name, value in stored.items() if name != "views"}
    fields["context"] = ScoringContext(**stored["context"])
    fields["assessments"] = [Assessment(**item) for item in stored["assessments"]]
    fields["descriptors"] = [Descriptor(**item) for item in stored.get("descriptors", [])]
    fields["scores"] = [
        Score(**score | {"drivers": [Driver(**driver) for driver in score["drivers"]]})
        for score in stored["scores"]
    ]
    fields["plots"] = [
        Plot(**plot | {"series": [PlotLine(**series) for series in plot["series"]]})
        for plot in stored["plots"]
    ]
    return LesionResult(**fields, masks={})


def plain_json(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinity, which JSON lacks, become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if abs(value) < np.inf else None
    if isinstance(value, dict):
        return {key: plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    return plain_json(vars(value)) if dataclasses.is_dataclass(value) else value


def _map_to_json(part: ParameterMap) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name != "image"} | {"file": _map_file(part)}


def _marked_views(result: CaseResult) -> list[int]:
    return sorted({view for lesion in result.lesions for view in lesion.masks})


def _map_file(part: ParameterMap) -> str:
    return f"maps/{part.name}{_view_suffix(part.view)}.nrrd"


def _segmentation_file(view: int) -> str:
    return f"lesions{_view_suffix(view)}.seg.nrrd"


def _view_suffix(view: int) -> str:
    return f"_view{view + 1}" if view else ""
