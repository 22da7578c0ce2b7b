"""The b-value of each volume, from DICOM, NRRD keys or a `.bval` file, and the shells that they form."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.numbers import parse_numbers
from ..files.dicom.slices import Keyword, Slice
from ..files.dicom.stack import Volume
from ..files.volumes.images import VolumeFile, volume_suffix

B_VALUES_KEY = "BreastCAD_b_values"
ASK_FOR_B_VALUES = "Give the “b-values” in s/mm², one per volume in the order stored."
SOURCES: dict[Keyword, str] = {
    "DiffusionBValue": "DiffusionBValue",
    "Siemens b-value": "Siemens' attribute (0019,100C)",
    "GE b-value": "GE's attribute (0043,1039)",
    "Philips b-value": "Philips' attribute (2001,1003)",
    "UIH b-value": "United Imaging's attribute (0065,1009)",
    "B_value": "Siemens' CSA header",
}
"""By precedence."""
SILENT_AT_ZERO = ("GE", "TOSHIBA", "CANON")
"""These leave the b-value out where it is 0."""
GE_OFFSET = 1e9
"""Some GE software adds a multiple of this to the b-value."""
LARGEST_BVAL_BYTES = 1_000_000
SHELL_WIDTH = 0.5
"""In s/mm². Philips tells repeats of b = 0 apart as 0.001, 0.002 and so on."""
SHELL_SHARE = 0.02
"""Imaging gradients move the b-values of one shell by about this much."""
TOP_B_VALUES = (20, 100_000)
"""The largest b-value of an exam lies between these."""


def b_values_metadata(b_values: Iterable[float]) -> dict[str, str]:
    """The header key with which a 4D NRRD file carries its b-values."""
    return {B_VALUES_KEY: ",".join(repr(float(b)) for b in b_values)}


def group_shells(b_values: np.ndarray) -> dict[float, list[int]]:
    """The volumes of each shell, by its b-value, rising."""
    listed = ", ".join(f"{b:g}" for b in np.unique(b_values)[:15])
    if b_values.min() < 0 or not TOP_B_VALUES[0] <= b_values.max() <= TOP_B_VALUES[1]:
        raise InputError(f"The b-values {listed} are not those of a diffusion exam. {ASK_FOR_B_VALUES}")
    shells: list[list[int]] = []
    for index in np.argsort(b_values, kind="stable").tolist():
        b = b_values[index]
        if not shells or b - b_values[shells[-1][0]] > max(SHELL_WIDTH, SHELL_SHARE * b):
            shells.append([])
        shells[-1].append(index)
    if len(shells) < 2:
        raise InputError(
            f"The exam has one b-value ({listed}), but diffusion needs two. Add the other series."
        )
    return {round(float(b_values[members].mean()), 1): members for members in shells}


def b_value_of(image: Slice) -> tuple[float, str]:
    """The b-value and where it was found; NaN if nowhere."""
    return next(((b, source) for b, source in _candidates(image) if b >= 0), (math.nan, ""))


def _candidates(image: Slice) -> Iterator[tuple[float, str]]:
    for keyword, source in SOURCES.items():
        yield math.fmod(image.number(keyword), GE_OFFSET), source
    # What is left of a Siemens image after its private attributes were removed.
    if named := re.fullmatch(r"\*?(?:ep|re|ez)_b(\d+)(?:t|#\d+|[prs])?", image.text("SequenceName")):
        yield float(named[1]), "Siemens' sequence name"
    if noted := re.search(r"\bb ?= ?(\d+\.?\d*)", image.text("ImageComments")):
        yield float(noted[1]), "Canon's ImageComments"
    if image.text("DiffusionDirectionality") == "NONE":
        yield 0.0, "DiffusionDirectionality"


def recorded_b_values(volumes: Sequence[Volume]) -> tuple[np.ndarray, str]:
    """One b-value per volume, and words for the attributes that they come from."""
    found = [[b_value_of(image) for image in volume] for volume in volumes]
    sources = {source for volume in found for _, source in volume} - {""}
    by_slice = np.array([[b for b, _ in volume] for volume in found])
    if sources and volumes[0][0].is_made_by(*SILENT_AT_ZERO):
        by_slice = np.nan_to_num(by_slice)
    if count := np.isnan(by_slice).any(axis=1).sum():
        raise InputError(f"{count} of the {len(volumes)} volumes record no b-value. {ASK_FOR_B_VALUES}")
    b_values = np.median(by_slice, axis=1)
    if (mixed := np.ptp(by_slice, axis=1) > np.maximum(SHELL_WIDTH, SHELL_SHARE * b_values)).any():
        raise InputError(
            f"Some slices of series {volumes[int(mixed.argmax())][0].series_number} have b-values that "
            "others lack. Export the series again."
        )
    return b_values, "come from " + " and ".join(sorted(sources))


def file_b_values(file: VolumeFile) -> np.ndarray:
    """One per frame: from the `.bval` file of the image's name, else from its header."""
    name, count = file.path.name, len(file.frames)
    lists = (
        file.path.with_name(name[: -len(volume_suffix(file.path))] + end)
        for end in (".bval", ".bvals", ".BVAL")
    )
    if bval := next(filter(Path.is_file, lists), None):
        if len(b_values := read_bval(bval)) != count:
            raise InputError(
                f"{name} has {count} volumes but its .bval file has {len(b_values)}. {ASK_FOR_B_VALUES}"
            )
        return b_values
    labels, label_name, _ = file.frame_labels()
    labels = labels % GE_OFFSET if "bvalue" in re.sub(r"[\W_]", "", label_name.casefold()) else np.empty(0)
    for b_values in (file.numbers(B_VALUES_KEY), labels, _dwmri_b_values(file)):
        if len(b_values) == count:
            return b_values
    raise InputError(f"{name} records no b-values and has no .bval file of its name. {ASK_FOR_B_VALUES}")


def read_bval(path: Path) -> np.ndarray:
    try:
        if path.stat().st_size > LARGEST_BVAL_BYTES:
            raise InputError(f"{path.name} is too large to be a list of b-values. {ASK_FOR_B_VALUES}")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path.name} is missing or is not UTF-8 text. {ASK_FOR_B_VALUES}") from error
    if not text.strip():
        raise InputError(f"{path.name} is empty. {ASK_FOR_B_VALUES}")
    return np.array(parse_numbers(text, f"Each b-value in {path.name}"))


def _dwmri_b_values(file: VolumeFile) -> np.ndarray:
    """The NRRD diffusion convention: one nominal b-value, scaled by each gradient's squared length."""
    nominal, weights = file.numbers("DWMRI_b-value"), list[float]()
    while len(weights) < len(file.frames):
        gradient, matrix, repeats = (
            file.numbers(f"DWMRI_{key}_{len(weights):04d}") for key in ("gradient", "B-matrix", "NEX")
        )
        count = repeats[0] if len(repeats) else 1
        if (
            len(nominal) != 1
            or (len(gradient) != 3 and len(matrix) != 6)
            or not 1 <= count <= len(file.frames)
        ):
            return np.empty(0)
        weights += [gradient @ gradient if len(gradient) == 3 else matrix[[0, 3, 5]].sum()] * int(count)
    # The nominal value belongs to the longest gradient, whatever its length.
    return (nominal[0] * np.array(weights) / (max(weights) or 1)).round(1)
