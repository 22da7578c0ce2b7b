"""The order of files that hold one frame each."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ...core.errors import InputError
from ..dicom.store import holds_dicom
from ..names import are_numbered, natural_key
from .images import volume_suffix
from .nifti import paired_files

_MASK_NAME = re.compile(r"(?<![a-z])(mask|seg|segmentation|label|roi)s?(?![a-z])", re.IGNORECASE)


def volume_paths(inputs: Sequence[Path], *, keep_order: bool = False) -> tuple[list[Path], list[str]]:
    """The volume files that `inputs` name, in frame order, and a note if that is not the order given.

    There are none if the input is DICOM. A shell lists frame10 before frame2. Files that come in such an
    order are put in the order of their numbers, unless `keep_order`; any other order is the user's own.
    """
    is_folder = len(inputs) == 1 and inputs[0].is_dir()
    volumes = list(filter(volume_suffix, inputs[0].iterdir() if is_folder else inputs))
    if not volumes or (is_folder and holds_dicom(inputs[0])):
        return [], []
    halves = {pair[1] for path in volumes if (pair := paired_files(path)) and path == pair[0]}
    paths = [path for path in volumes if path not in halves]
    if is_folder:
        paths = [path for path in paths if not path.name.startswith(".") and not _MASK_NAME.search(path.name)]
        paths.sort(key=natural_key)
        if not are_numbered(path.name for path in paths):
            raise InputError(
                f"The folder's volumes ({', '.join(path.name for path in paths[:6]) or 'none'}) are not one "
                "numbered series, so their order is unknown. Name the file of each frame, in order."
            )
        return paths, []
    if others := [path for path in inputs if not volume_suffix(path)]:
        raise InputError(
            f"The input mixes volume files such as {volumes[0].name} with {others[0].name}. "
            "Give either DICOM or volume files."
        )
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same file is given twice. Give each frame once.")
    # `pre.nii post*.nii` is in no order as a whole, so each run of like names is looked at too.
    runs = groupby(undo_alphabetical_order(paths), key=lambda path: re.sub(r"\d+", "0", str(path)))
    by_number = [path for _, run in runs for path in undo_alphabetical_order(list(run))]
    if keep_order or by_number == paths:
        return paths, []
    return by_number, ["The files came in alphabetical order and were read in the order of their numbers."]


def undo_alphabetical_order(paths: list[Path]) -> list[Path]:
    """Paths as a shell lists them come in the order of their numbers. Any other order is kept."""
    names = [str(path) for path in paths]
    # Most locales ignore case and punctuation when they sort.
    collated = sorted(names, key=lambda name: re.sub(r"[\W_]", "", name.casefold()))
    return sorted(paths, key=natural_key) if names in (sorted(names), collated) else paths
