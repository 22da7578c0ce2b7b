"""The shipped ultrasound networks and models, from BrEaST's lesions in four versions and normal tissue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from ...case.marks import Outline
from ...core.errors import InputError
from ...core.feature import keys_of
from ...core.progress import Progress
from ...features.pretrained.weights import is_pretrained
from ...files.marks.masks import read_masks
from ...files.pictures.reading import Picture, read_picture
from ...imaging.mask import Mask
from ...learning.classifiers.fused import FusedLearner
from ...learning.dataset import Dataset
from ...learning.folds import deal_folds
from ...learning.settings import TrainingSettings
from ...learning.training import Training, train_table
from ...scoring.terms import NORMAL
from ...ultrasound.catalogue import LOG_DIAMETER, PRETRAINED, RELATIVE
from ...ultrasound.modality import EMBEDDED_MODEL, FUSED_MODEL, UNSCALED
from ...ultrasound.network import CALIPER_FILE, OUTLINE_FILE, Network
from ...ultrasound.reading import UltrasoundExam
from ...ultrasound.segmentation import Segmenter, dice
from ..recipe import TERM, Card, Recipe, measure_mark, table_of
from .calipers import fit_caliper_network
from .classifier import SvmAndLexicon
from .networks import examples_of, fit_segmenter, save_networks
from .variations import LOOSE, TIGHT, Marked, moved_to_normal_tissue, random_box, redrawn, rescanned

ORIGIN = "BrEaST (Pawłowska et al. 2024): B-mode pictures from Poland, one lesion per patient."
MODEL_KEYS = {
    FUSED_MODEL: keys_of([*RELATIVE, LOG_DIAMETER, *PRETRAINED]),
    FUSED_MODEL + UNSCALED: keys_of([*RELATIVE, *PRETRAINED]),
    EMBEDDED_MODEL: keys_of([*RELATIVE, LOG_DIAMETER]),
    EMBEDDED_MODEL + UNSCALED: keys_of(RELATIVE),
}
TERM_KEYS = {name: MODEL_KEYS[name + UNSCALED] for name in (FUSED_MODEL, EMBEDDED_MODEL)}
FOLDS, REPEATS = 5, 3
_COLUMNS = {"shape": "shape", "margin": "margin", "echo_pattern": "echogenicity", "posterior": "posterior"}
_TERMS = {"complex cystic/solid": "complex cystic and solid", "no": "none"}


class Subject:
    """One row of the sheet: its lesion as published and rescanned twice, and the segmenter's examples."""

    def __init__(self, case: pd.Series, folder: Path, position: int) -> None:
        self.case, self.rng = case, np.random.default_rng([0, position])
        picture = read_picture(folder / case["image"], pixel_mm=case["pixel_mm"])
        (mask,) = read_masks(folder / case["mask"], picture.image.grid, []).values()
        published = Marked(picture, mask)
        self.scans = [published, rescanned(published, self.rng), rescanned(published, self.rng)]
        self.examples = examples_of(self.scans, self.rng)

    def marks(
        self, networks: Sequence[Network], overlaps: dict[str, list[float]]
    ) -> Iterator[tuple[str, Marked]]:
        """Each version, then marks on normal tissue. Each kind of box adds its Dice value to `overlaps`."""
        (published, second, third), rng = self.scans, self.rng

        def outlined(picture: Picture, mask: Mask, margins: tuple[float, float] = LOOSE) -> Marked:
            return Marked(picture, Segmenter(picture, random_box(mask, rng, margins), networks).mask())

        box, tight, rescanned_box = outlined(*published), outlined(*published, TIGHT), outlined(*third)
        overlaps["box"].append(dice(published.mask, box.mask))
        overlaps["tight box"].append(dice(published.mask, tight.mask))
        overlaps["rescanned box"].append(dice(third.mask, rescanned_box.mask))
        yield "drawn", published
        yield "box", box
        yield "rescanned drawn", Marked(second.picture, redrawn(second.mask, rng))
        yield "rescanned box", rescanned_box
        # A box, and on a rescan a box or an outline. Pictures with a second finding give none.
        for scan, boxed in (published, True), (second, rng.random() < 0.4):
            if not self.case["other_masks"] and (mask := moved_to_normal_tissue(scan, rng)):
                with suppress(InputError):
                    yield NORMAL, outlined(scan.picture, mask) if boxed else Marked(scan.picture, mask)


def _measure(sheet: Path, out: Path, progress: Progress) -> tuple[Dataset, Card]:
    """No segmenter outlines a patient that it saw."""
    progress(0, "Fitting the networks")
    cases = pd.read_csv(sheet, keep_default_na=False)
    subjects = [Subject(case, sheet.parent, position) for position, (_, case) in enumerate(cases.iterrows())]
    save_networks([fit_caliper_network(each.scans[0] for each in subjects)], ORIGIN, out / CALIPER_FILE)
    save_networks(fit_segmenter(each.examples for each in subjects), ORIGIN, out / OUTLINE_FILE)
    patients, labels = pd.factorize(cases["patient_id"])[0], (cases["label"] == "malignant").to_numpy(int)
    folds = deal_folds(patients, labels, FOLDS, np.random.default_rng(0))
    marks, overlaps = [], defaultdict[str, list[float]](list)
    for fold in range(FOLDS):
        progress(0.25 + 0.75 * fold / FOLDS, "Outlining and measuring the lesions")
        networks = fit_segmenter(each.examples for each in compress(subjects, folds != fold))
        for subject in compress(subjects, folds == fold):
            for version, (picture, mask) in subject.marks(networks, overlaps):
                result = measure_mark("ultrasound", UltrasoundExam.of([picture]), Outline(mask))
                marks.append((_described(subject.case, version), result))
    return table_of(marks), {"dice": {kind: _summary(values) for kind, values in overlaps.items()}}


def _described(case: pd.Series, version: str) -> dict[str, str]:
    # As a lesion of its own, each version is scored alone and not from the mean of them all.
    described = {"patient_id": case.patient_id, "lesion": f"{case.case_id} {version}", "version": version}
    if version == NORMAL:
        return described
    # Of a margin, only whether it is circumscribed.
    words = {TERM + question: case[column].partition(" - ")[0] for question, column in _COLUMNS.items()}
    described |= {name: str(case[name]) for name in ("case_id", "label", "birads")}
    return described | {heading: _TERMS.get(word, word) for heading, word in words.items()}


def _summary(values: Sequence[float]) -> Card:
    mean, reach = np.mean(values), 1.96 * np.std(values, ddof=1) / np.sqrt(len(values))
    return {"mean": mean, "mean_ci": [mean - reach, mean + reach], "below_0.7": np.less(values, 0.7).mean()}


def _train(name: str, table: Dataset) -> dict[str, Training]:
    keys = MODEL_KEYS[name]
    own = SvmAndLexicon([key for key in keys if not is_pretrained(key)])
    pretrained = [column for column, key in enumerate(keys) if is_pretrained(key)]
    learner = FusedLearner(own, pretrained) if pretrained else own
    settings = TrainingSettings(name=name, origin=ORIGIN, folds=FOLDS, repeats=REPEATS, workers=1)
    training = train_table(replace(table, features=table.features[keys]), settings, estimator=learner)
    return {"shipped": replace(training, model=replace(training.model, protocol="svm-and-lexicon"))}


def _groups(data: Dataset) -> dict[str, np.ndarray]:
    versions = data.rows["version"].to_numpy()
    return {version: versions == version for version in pd.unique(versions)}


# A score quotes the validation from boxes, which is weaker than that from drawn outlines. Few lesions may be
# withheld here, since other scanners' are withheld more often.
RECIPE = Recipe("breast-lesions-usg", _measure, _train, _groups, "box", TERM_KEYS, lesions_withheld=0.02)
