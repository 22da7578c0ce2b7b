"""Which lesions a case has: its markups and its segments, and which of the two counts.

Analysis gives each markup a segment. The markup stays in charge until that segment is edited.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import slicer
import vtk

from BreastCADLogic.case.marks import Ellipse, Mark, Outline
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.imaging.alignment import align_mask
from BreastCADLogic.imaging.mask import Mask

from . import frames, markups, segments
from .nodes import Node, checkOnePatient, fileBeside, isSamePatient, plainName, rename
from .segments import maskDigest, maskOf, segmentOf
from .state import KEY_ATTRIBUTE, Case, cases
from .volumes import flipRasLps, moved

_CANDIDATE_TAG = "BreastCAD.Candidate"
"""On a segment that the computer found: the digest of its voxels at that time."""
_SEGMENT_ATTRIBUTE = "BreastCAD.Segment"
_DIGEST_ATTRIBUTE = "BreastCAD.SegmentDigest"


@dataclass(frozen=True, eq=False)
class SceneLesion:
    """One lesion in one view. It has a mark, a mask, or neither if its segment is empty or misplaced."""

    name: str
    view: int
    markup: Node | None = None
    segmentId: str = ""
    mark: Mark | None = None
    outline: Mask | None = None
    """The segment's voxels, whether drawn or found from the mark."""
    problem: str = ""
    isCandidate: bool = False
    """The computer found it, and the reader has neither accepted nor edited it."""

    @property
    def mask(self) -> Mask | None:
        return None if self.mark else self.outline

    @property
    def isEmpty(self) -> bool:
        return not (self.mark or self.mask or self.problem)

    @property
    def signature(self) -> str:
        """Differs whenever it was moved or redrawn. Saved scenes hold this text, so its form must stay."""
        if self.mark is None:
            return f"{self.view} {maskDigest(self.mask) or None}"
        numbers = [f"{name}={number}" for name, number in markups.numbersOf(self.mark).items()]
        return f"{self.view} {type(self.mark).__name__}(name='', view=None, {', '.join(numbers)})"

    def centreRas(self) -> np.ndarray | None:
        if mask := self.outline:
            # The centre of a ring or an arc lies outside it.
            inside = np.argwhere(mask.voxels) + [axis.start for axis in mask.window]
            nearest = inside[np.square(inside - mask.centroid_index).sum(axis=1).argmin()]
            return flipRasLps(mask.grid.to_lps(nearest))
        return markups.centreOf(self.markup) if self.mark else None


def allLesions(case: Case) -> list[SceneLesion]:
    found: list[SceneLesion] = []
    for view in range(len(case.viewNodes)):
        for lesion in _inView(case, view):
            taken = {other.name for other in found if other.view == view}
            names = (lesion.name if number == 1 else f"{lesion.name} ({number})" for number in count(1))
            found.append(replace(lesion, name=next(name for name in names if name not in taken)))
    return found


def chosenLesions(case: Case) -> list[SceneLesion]:
    leftOut = case.leftOut
    return [lesion for lesion in allLesions(case) if not lesion.isEmpty and lesion.name not in leftOut]


def freeName(case: Case, view: int) -> str:
    """Marks of one name are one lesion, so this is a lesion that the view lacks, or else a new one."""
    lesions = allLesions(case)
    here = {lesion.name for lesion in lesions if lesion.view == view}
    names = [lesion.name for lesion in lesions] + [f"Lesion {number + 1}" for number in range(len(here) + 1)]
    return next(name for name in names if name not in here)


def addMark(case: Case, mark: Mark) -> None:
    """One of the worker's marks, as a segment or a markup."""
    view = mark.view or 0
    if isinstance(mark, Outline):
        _setSegment(case, replace(mark, name=mark.name or freeName(case, view)))
        followLesions(case)
    else:
        markup = markups.addMarkup(mark.kind, mark.kind)
        markups.place(markup, mark, case.grid(view))
        attachMarkup(case, markup, view, mark.name)


def attachMarkup(case: Case, markup: Node, view: int, name: str = "") -> None:
    rename(markup, name or freeName(case, view))
    fileBeside(markup, case.views[view])
    case.setDrawn("markup", view, *case.markups(view), markup)
    followLesions(case)
    drawEllipses(case)


def removeLesion(case: Case, name: str) -> None:
    """Dismiss a candidate or delete a mark. An outline that was drawn is kept, but left out."""
    isDrawn = False
    for lesion in allLesions(case):
        if lesion.name == name:
            if lesion.markup:
                markups.removeMarkup(lesion.markup)
            if (lesion.mask or lesion.problem) and not lesion.isCandidate:
                isDrawn = True
            elif lesion.segmentId:
                ensureSegmentation(case, lesion.view).RemoveSegment(lesion.segmentId)
    followLesions(case)
    if isDrawn and name not in case.leftOut:
        case.leftOut = [*case.leftOut, name]


def acceptCandidate(case: Case, name: str) -> str:
    """Confirm a candidate as a lesion, and return its new name. Analyze again afterwards."""
    lesions = allLesions(case)
    lesion = next((each for each in lesions if each.name == name and each.isCandidate), None)
    if lesion is None:
        raise InputError(f"{name} is not a candidate.")
    taken = {each.name for each in lesions}
    name = next(name for number in count(1) if (name := f"Lesion {number}") not in taken)
    segment = segmentOf(case.segmentation(lesion.view), lesion.segmentId)
    segment.RemoveTag(_CANDIDATE_TAG)
    segment.SetName(name)
    followLesions(case)
    return name


def addCandidates(case: Case, outlines: Sequence[Outline]) -> None:
    """As segments of the first view, each of which is a candidate until its voxels change."""
    for outline in outlines:
        segmentId, digest = _setSegment(case, outline)
        segmentOf(case.segmentation(0), segmentId).SetTag(_CANDIDATE_TAG, digest)
    followLesions(case)


def checkSegmentation(case: Case, view: int, segmentation: Node) -> None:
    """Refuse one that belongs to another view, or that is not known to be this patient's though in use."""
    volume = case.views[view]
    drawnOn = segmentation.GetNodeReference(segmentation.GetReferenceImageGeometryReferenceRole())
    checkOnePatient(volume, segmentation, drawnOn)
    for other in cases():
        own = [*map(frames.shownVolume, other.examNodes)]
        for index, image in enumerate(other.views):
            belongs = other.segmentation(index) is segmentation
            belongs |= drawnOn in (own if other.isSeries else [image])
            isSameImage = image is volume or (other == case and index == view)
            if belongs and not (isSameImage or (other.isSeries and isSamePatient(image, volume))):
                raise InputError(
                    f"{plainName(segmentation)} was drawn on another image, of {other.name}. If two MRI "
                    "exams are one patient's, put them under one subject in the Data module."
                )


def segmentationChoices(case: Case, view: int) -> list[Node]:
    choices = []
    for segmentation in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        with suppress(InputError):
            if segmentation is not case.segmentation(view):
                checkSegmentation(case, view, segmentation)
            choices.append(segmentation)
    return choices


def followLesions(case: Case) -> None:
    """Findings and ticks go by name: take them along when a lesion is renamed, and drop them with it.

    Otherwise the next segment called Segment_1 would inherit them.
    """
    before, now = case.lesionKeys, defaultdict(list)
    for lesion in allLesions(case):
        if lesion.markup:
            now[lesion.name].append(lesion.markup.GetAttribute(KEY_ATTRIBUTE))
        if lesion.segmentId:
            key = ensureSegmentation(case, lesion.view).GetAttribute(KEY_ATTRIBUTE)
            now[lesion.name].append(f"{key} {lesion.segmentId}")
    if now == before:
        return
    findings, leftOut = case.findings, case.leftOut
    # A script may speak of a lesion before it is marked.
    earlierName = {name: name for name in (*findings, *leftOut) if name not in before}
    for name, keys in now.items():
        if same := [old for old in before if set(before[old]) & set(keys)]:
            earlierName[name] = name if name in same else same[0]
    case.findings = {name: findings[old] for name, old in earlierName.items() if old in findings}
    case.leftOut = [name for name, old in earlierName.items() if old in leftOut]
    case.lesionKeys = now


def ensureSegmentation(case: Case, view: int) -> Node:
    if case.segmentation(view) is None:
        name = f"{case.name} lesions" + (f" view {view + 1}" if case.viewNodes[1:] else "")
        case.setDrawn("segmentation", view, segments.addSegmentation(case.views[view], name))
    return case.segmentation(view)


def addEmptySegment(case: Case, view: int) -> str:
    """For the user to paint. Returns its ID."""
    followLesions(case)
    name, segmentation = freeName(case, view), ensureSegmentation(case, view).GetSegmentation()
    return segmentation.AddEmptySegment("", name, segments.nextColour(segmentation))


def drawEllipses(case: Case) -> None:
    markups.removeOrphanEllipses()
    for lesion in allLesions(case):
        if isinstance(lesion.mark, Ellipse):
            markups.drawEllipse(lesion.markup, lesion.mark, case.grid(lesion.view))


def markForWorker(case: Case, lesion: SceneLesion) -> Mark:
    mark = lesion.mark
    if mask := lesion.mask:
        mark = Outline(replace(mask, grid=moved(mask.grid, np.linalg.inv(case.fromExam(lesion.view)))))
    if mark is None:
        raise InputError(lesion.problem)
    return replace(mark, name=lesion.name, view=lesion.view, candidate=lesion.isCandidate)


def showOutlines(case: Case, outlines: Sequence[Outline]) -> None:
    """Give each markup its segment, and drop those whose segment has been edited and has taken over."""
    byPlace = {(outline.name, outline.view): outline for outline in outlines}
    for lesion in allLesions(case):
        outline = byPlace.get((lesion.name, lesion.view))
        if lesion.markup is None or outline is None:
            continue
        if lesion.mark is None:
            markups.removeMarkup(lesion.markup)
        elif segments.takesVoxels(segmentation := ensureSegmentation(case, lesion.view)):
            segmentId, digest = _setSegment(case, outline, lesion.segmentId)
            lesion.markup.SetAttribute(_SEGMENT_ATTRIBUTE, segmentId)
            lesion.markup.SetAttribute(_DIGEST_ATTRIBUTE, digest)
            if isinstance(lesion.mark, Ellipse):  # Its segment lies on it, and would pale it.
                segmentOf(segmentation, segmentId).SetColor(markups.COLOUR)
    followLesions(case)


def _setSegment(case: Case, outline: Outline, segmentId: str = "") -> tuple[str, str]:
    """One of the worker's outlines as a segment, new unless named. Returns its ID and its voxels' digest."""
    mask, view = outline.mask, outline.view or 0
    segmentation, grid = ensureSegmentation(case, view), case.grid(view)
    mask = align_mask(replace(mask, grid=moved(mask.grid, case.fromExam(view))), grid, outline.name)
    segmentId = segments.setSegment(segmentation, segmentId, outline.name, mask)
    return segmentId, maskDigest(maskOf(segmentation, segmentId, grid))


def _inView(case: Case, view: int) -> Iterator[SceneLesion]:
    grid, segmentation = case.grid(view), case.segmentation(view)
    placed = list(filter(markups.isPlaced, case.markups(view)))
    for segmentId in segmentation.GetSegmentation().GetSegmentIDs() if segmentation else ():
        markup = next((each for each in placed if each.GetAttribute(_SEGMENT_ATTRIBUTE) == segmentId), None)
        placed = [each for each in placed if each is not markup]
        segment, asFound = segmentOf(segmentation, segmentId), vtk.reference("")
        lesion = SceneLesion(segment.GetName().strip() or "Lesion", view, markup, segmentId)
        try:
            mask = maskOf(segmentation, segmentId, grid)
        except InputError as problem:
            yield replace(lesion, problem=str(problem))
            continue
        if markup and (mask is None or maskDigest(mask) == markup.GetAttribute(_DIGEST_ATTRIBUTE)):
            yield replace(lesion, mark=markups.markOf(markup, grid), outline=mask)
        else:
            isCandidate = segment.GetTag(_CANDIDATE_TAG, asFound) and str(asFound) == maskDigest(mask)
            yield replace(lesion, outline=mask, isCandidate=isCandidate)
    for markup in placed:
        yield SceneLesion(plainName(markup), view, markup, mark=markups.markOf(markup, grid))
