"""Measures BrEaST's lesions in several versions, and marks on the normal tissue beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from ...case.analysis import measure_exam
from ...case.marks import Outline
from ...case.request import CaseRequest
from ...case.results import LesionResult
from ...core.errors import InputError
from ...core.progress import Progress
from ...files.marks.masks import read_masks
from ...files.pictures.reading import read_picture
from ...learning.folds import deal_folds
from ...scoring.terms import NORMAL
from ...ultrasound.network import Network
from ...ultrasound.reading import UltrasoundExam
from ...ultrasound.segmentation import Segmenter, dice
from .segmenter import Example, examples_of, fit_networks
from .variations import TIGHT, Marked, moved_to_normal_tissue, random_box, redrawn, rescanned

FOLDS = 5
SEED = 0


@dataclass(frozen=True, eq=False)
class Subject:
    case: pd.Series
    """Its row of the sheet."""
    scans: list[Marked]
    """As published, then rescanned twice."""
    examples: list[Example]
    rng: np.random.Generator


def read_subjects(sheet: Path) -> Iterator[Subject]:
    for position, (_, case) in enumerate(pd.read_csv(sheet, keep_default_na=False).iterrows()):
        rng = np.random.default_rng([SEED, position])
        picture = read_picture(sheet.parent / case["image"], pixel_mm=case["pixel_mm"])
        (mask,) = read_masks(sheet.parent / case["mask"], picture.image.grid, []).values()
        published = Marked(picture, mask)
        scans = [published, rescanned(published, rng), rescanned(published, rng)]
        yield Subject(case, scans, examples_of(scans, rng), rng)


def fit_segmenter(subjects: Sequence[Subject]) -> list[Network]:
    return fit_networks([example for subject in subjects for example in subject.examples], SEED)


def measure_out_of_fold(
    subjects: Sequence[Subject], progress: Progress
) -> tuple[list[tuple[pd.Series, str, LesionResult]], dict[str, list[float]]]:
    """Each case with the name and measurements of each version, and Dice values by kind of box.

    No segmenter outlines a patient that it saw.
    """
    cases = pd.DataFrame([subject.case for subject in subjects])
    patients, labels = pd.factorize(cases["patient_id"])[0], (cases["label"] == "malignant").to_numpy(int)
    folds = deal_folds(patients, labels, FOLDS, np.random.default_rng(SEED))
    rows, overlaps = [], defaultdict(list)
    for fold in range(FOLDS):
        progress(fold / FOLDS, "Outlining and measuring the lesions")
        networks = fit_segmenter(list(compress(subjects, folds != fold)))
        for subject in compress(subjects, folds == fold):
            versions, dice_by_box = _versions(subject, networks)
            for name, value in dice_by_box.items():
                overlaps[name].append(value)
            versions += [(NORMAL, marked) for marked in _normal_marks(subject, networks)]
            rows += [(subject.case, name, measure(marked)) for name, marked in versions]
    return rows, overlaps


def _versions(
    subject: Subject, networks: Sequence[Network]
) -> tuple[list[tuple[str, Marked]], dict[str, float]]:
    (published, second, third), rng = subject.scans, subject.rng
    boxes = {
        "box": (published, random_box(published.mask, rng)),
        "tight box": (published, random_box(published.mask, rng, TIGHT)),
        "rescanned box": (third, random_box(third.mask, rng)),
    }
    outlined = {name: Segmenter(scan.picture, box, networks).mask() for name, (scan, box) in boxes.items()}
    versions = [
        ("drawn", published),
        ("box", Marked(published.picture, outlined["box"])),
        ("rescanned drawn", Marked(second.picture, redrawn(second.mask, rng))),
        ("rescanned box", Marked(third.picture, outlined["rescanned box"])),
    ]
    return versions, {name: dice(scan.mask, outlined[name]) for name, (scan, _) in boxes.items()}


def _normal_marks(subject: Subject, networks: Sequence[Network]) -> Iterator[Marked]:
    """A box, and on a rescan a box or an outline. Pictures with a second finding give none."""
    rng = subject.rng
    for scan, boxed in zip(subject.scans, (True, rng.random() < 0.4), strict=False):
        if not subject.case["other_masks"] and (mask := moved_to_normal_tissue(scan, rng)):
            try:
                yield Marked(
                    scan.picture,
                    Segmenter(scan.picture, random_box(mask, rng), networks).mask() if boxed else mask,
                )
            except InputError:
                continue


def measure(marked: Marked) -> LesionResult:
    request = CaseRequest("ultrasound", [], [Outline(marked.mask)], {"input_check": False})
    return measure_exam(UltrasoundExam.of([marked.picture]), request, survey=False).lesions[0]
