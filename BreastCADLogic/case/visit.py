"""A results folder as one visit of a patient: what it keeps for a later comparison, and reading it back."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..files.damage import refusing_damage
from ..files.dicom.store import FileStore
from ..files.marks.masks import read_masks
from ..files.volumes.images import read_volume, write_image
from ..imaging.grid import enclosing
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..modalities import load_modality
from .exam import Exam
from .result_files import lesion_from_json, read_results
from .results import CaseResult, LesionResult

PATIENT_CHECKS = 1000
"""So few that a check number fits a great many identifiers, and so names nobody."""
_CHECK_FILE = "visit/patient_check.json"
_CLOSE_UP_FILE = "visit/close_up_view{}.nrrd"
_VOLUME_MARGIN_MM = 30
_HEADER_BYTES = 2**18
_PLACEHOLDER = re.compile(r"(anonym[a-z]*|anon|unknown|none)?[\W_0]*")


@dataclass(frozen=True, eq=False)
class Visit:
    document: dict[str, Any]
    """The content of results.json."""
    lesions: dict[str, LesionResult]
    patient_check: int | None
    pictures: dict[int, Image]
    """By view. Results of release 0.1 have one only if they hold a grey map."""
    masks: dict[int, dict[str, Mask]]
    """By view and name, on the grids of the pictures."""
    shows_whole_exam: bool

    def centre_lps(self, name: str) -> np.ndarray:
        (stored,) = (lesion for lesion in self.document["lesions"] if lesion["name"] == name)
        return np.array(stored["views"][0]["centre_lps"])


def write_visit(result: CaseResult, exam: Exam, folder: Path) -> None:
    """Add the patient's check number and, unless a map shows the whole exam, the pixels about the lesions."""
    (folder / _CHECK_FILE).parent.mkdir(exist_ok=True)
    (folder / _CHECK_FILE).write_text(json.dumps(_patient_check(exam)))
    if any(_shows_exam(vars(part)) for part in result.maps):
        return
    modality = load_modality(result.modality)
    for view in {view for lesion in result.lesions for view in lesion.masks}:
        image = modality.view_image(exam, view)
        masks = [lesion.masks[view] for lesion in result.lesions if view in lesion.masks]
        # Never a whole picture: its border often has the patient's name burned in.
        margin_mm = max((image.grid.spacing_mm * mask.voxels.shape)[1:].max() for mask in masks) / 2
        margin_mm = max(margin_mm, _VOLUME_MARGIN_MM if modality.frame_axis else 0)
        window = image.grid.grow(enclosing(mask.window for mask in masks), margin_mm)
        close_up = Image(image.voxels[window], image.grid.crop(window))
        write_image(close_up, folder / _CLOSE_UP_FILE.format(view + 1), synthetic=result.synthetic)


def read_visit(folder: Path) -> Visit:
    """The results of `breastcad analyze` in `folder`, of any release."""
    document = read_results(folder)
    try:
        lesions = {stored["name"]: lesion_from_json(stored) for stored in document["lesions"]}
        whole = [folder / part["file"] for part in document["maps"] if _shows_exam(part)]
        outlines = {part["view"]: folder / part["file"] for part in document["segmentations"]}
        check = json.loads((folder / _CHECK_FILE).read_bytes()) if (folder / _CHECK_FILE).exists() else None
    except (KeyError, TypeError, ValueError) as cause:
        raise InputError(f"The results in {folder} are damaged. Analyse that visit again.") from cause
    files = {0: whole[0]} if whole else {view: folder / _CLOSE_UP_FILE.format(view + 1) for view in outlines}
    pictures, masks = {}, {}
    for view, file in files.items():
        with suppress(InputError):  # The changes do not depend on the pictures, which may have been deleted.
            picture = read_volume(file).frames[0]
            masks[view], pictures[view] = (
                read_masks(outlines[view], picture.grid) if outlines else {},
                picture,
            )
    return Visit(document, lesions, check, pictures, masks, bool(whole and pictures))


def _shows_exam(part: dict[str, Any]) -> bool:
    return part["palette"] == "grey" and not part["projection"]


def _patient_check(exam: Exam) -> int | None:
    """Like a check digit of the patient ID: two patients' differ 999 times in 1,000. None without an ID."""
    if not exam.sources:
        return None
    from ..files.dicom.pixels import read_dataset  # Other formats need not wait for pydicom.

    with suppress(InputError), refusing_damage("The exam"), FileStore() as store:
        header = read_dataset(store.read(exam.sources[0].files[0], _HEADER_BYTES), stop_before_pixels=True)
        identifier = str(header.get("PatientID") or "").strip().casefold()
        if not _PLACEHOLDER.fullmatch(identifier):
            return int.from_bytes(hashlib.sha256(identifier.encode()).digest()) % PATIENT_CHECKS
    return None
