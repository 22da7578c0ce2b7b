"""A case's results as nodes in one folder of the scene, and whether they still match their inputs."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from BreastCADLogic.case.multiparametric import assessments_of
from BreastCADLogic.case.result_files import plain_json
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.worker.handover import Analysis

from . import contents, frames, lesions, maps, nipples, tables
from .nodes import Node, removeNodes, setFolder
from .state import Case

ROLE_ATTRIBUTE = "BreastCAD.Role"
"""On tables and charts: one of `_TABLES`, or a plot's number, a slash and its lesion's name."""
STALE_SUFFIX = " (out of date)"
_TABLES = ("measurements", "features", "scores")
"""The first is text, for reading; the others hold exact numbers, for scripts and spreadsheets."""


def signature(case: Case) -> dict[str, Any]:
    """All that the numbers depend on. Findings, but for the lesion type, feed only the published rules."""
    outlines: dict[str, list[str]] = {}
    for lesion in lesions.chosenLesions(case):
        outlines.setdefault(lesion.name, []).append(lesion.signature)
    types = {name: case.findings.get(name, {}).get("lesion_type") for name in outlines}
    return {
        "exam": frames.examDigest(case.images),
        "outlines": outlines,
        "settings": case.settings,
        # A lesion of no stated type is measured as a mass.
        "lesion types": {name: None if kind == "mass" else kind for name, kind in types.items()},
        "model": case.model,
        "covariates": case.covariates or None,
        "prevalence": case.prevalence,
        "files": _fileDigests(case),
    }


def staleReason(case: Case) -> str:
    """Why the results no longer belong to the case's inputs; empty if they do, or if there are none."""
    if case.damage or not (analyzed := case.analyzed):
        return case.damage
    try:
        current = signature(case)
    except InputError as problem:
        return str(problem)
    before, now = analyzed["outlines"], current["outlines"]
    if before != now and current["exam"] == analyzed["exam"]:
        name = next(name for name in now | before if before.get(name) != now.get(name))
        return f"{name} has been {'removed' if name not in now else 'edited' if name in before else 'added'}."
    # A file that is out of reach, as on another computer, has not changed.
    files = current.pop("files")
    changed = [part for part in current if current[part] != analyzed.get(part)]
    changed += [f"file “{title}”" for title in files if files[title] != analyzed["files"].get(title)]
    return f"The {changed[0]} changed." if changed else ""


def markIfStale(case: Case) -> None:
    """Say so in the nodes' names, which show wherever the results do."""
    suffix = STALE_SUFFIX if staleReason(case) else ""
    shown = [node for node in case.resultNodes if not node.GetHideFromEditors()]
    if any(node.GetName().endswith(STALE_SUFFIX) != bool(suffix) for node in shown):
        for node in shown:
            node.SetName(node.GetName().removesuffix(STALE_SUFFIX) + suffix)
            if node.IsA(tables.CHART):
                node.SetTitle(node.GetName())
        setFolder(case.node, "result", case.resultNodes, f"{case.name} results{suffix}")
        refillTables(case)


def load(case: Case, reply: Analysis, inputs: dict[str, Any]) -> None:
    """Replace the case's results, which came from `inputs`. If that fails, the earlier ones stand."""
    document, added = reply.document, []
    marking = " (synthetic)" * document["synthetic"]
    try:
        for entry, image in zip(document["maps"], reply.maps, strict=True):
            added += maps.addMap(case, entry, image, marking)
        added += [_addTable(case, role, marking) for role in _TABLES]
        for role, (name, plot) in contents.plots(document).items():
            chart, *parts = tables.addChart(plot, name + marking)
            chart.SetAttribute(ROLE_ATTRIBUTE, role)
            added += [chart, *parts]
    except BaseException:
        removeNodes(added)
        raise
    setFolder(case.node, "result", added, f"{case.name} results", case.views[0])
    case.results, case.analyzed, case.damage = document, inputs, ""
    reassess(case)
    if document["searched"]:
        lesions.addCandidates(case, reply.outlines)
        case.analyzed |= {part: signature(case)[part] for part in ("outlines", "lesion types")}
    lesions.showOutlines(case, reply.outlines)
    nipples.show(case)
    markIfStale(case)


def clear(case: Case) -> None:
    setFolder(case.node, "result", [], "")
    case.results, case.analyzed = {}, {}


def reassess(case: Case) -> None:
    """Apply the published rules to the findings as they now stand."""
    document, modality = case.results, case.modality
    for lesion in document.get("lesions", ()):
        settings = modality.settings().updated(case.settings | case.findings.get(lesion["name"], {}))
        if settings.recorded("lesion") != lesion["findings"]:
            lesion["findings"] = settings.recorded("lesion")
            lesion["descriptors"] = plain_json(modality.findings(lesion["features"], settings))
            lesion["assessments"] = plain_json(assessments_of(modality, lesion["features"], settings))
    case.results = document
    refillTables(case)


def refillTables(case: Case) -> None:
    """From the exact results, since saving a scene rounds its tables to six digits."""
    if not (document := case.results):
        return
    if table(case, "measurements") is None:  # Release 0.1 had none.
        added = _addTable(case, "measurements", " (synthetic)" * document["synthetic"])
        setFolder(case.node, "result", [*case.resultNodes, added], f"{case.name} results")
    plots = contents.plots(document)
    for node in case.resultNodes:
        role = node.GetAttribute(ROLE_ATTRIBUTE)
        if role == "measurements":
            heading = "OUT OF DATE: analyze again" if node.GetName().endswith(STALE_SUFFIX) else "Measurement"
            tables.fillTable(node, contents.measurementRows(case, heading))
        elif role == "features":
            tables.fillTable(node, contents.featureRows(case))
        elif role == "scores":
            tables.fillTable(node, contents.scoreRows(case))
        elif role in plots:
            tables.fillChart(node, plots[role][1])


def table(case: Case, role: str) -> Node | None:
    """The case's table of "measurements", "features" or "scores"."""
    return next((node for node in case.resultNodes if node.GetAttribute(ROLE_ATTRIBUTE) == role), None)


def charts(case: Case, lesionName: str) -> list[Node]:
    roles = ((node, node.GetAttribute(ROLE_ATTRIBUTE) or "") for node in case.resultNodes)
    return [node for node, role in roles if "/" in role and role.partition("/")[2] == lesionName]


def _addTable(case: Case, role: str, marking: str) -> Node:
    node = tables.addTable(f"{case.name} {role}{marking}")
    node.SetAttribute(ROLE_ATTRIBUTE, role)
    return node


def _fileDigests(case: Case) -> dict[str, str]:
    """Of the files that the case names, by title: one may be edited, or trained again, where it lies."""
    settings = case.settings
    paths = {each.title: settings.get(each.name) for each in case.options.values() if each.kind == "path"}
    digests = {}
    for title, name in (paths | {"Model": case.model}).items():
        with suppress(OSError):
            if name and (path := Path(name)).is_file():
                digests[title] = _digestAt(path, path.stat().st_mtime_ns)
    return digests


@cache
def _digestAt(path: Path, changedAt: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
