"""File names as messages may show them. Scanners and archives name files after the patient or a UID."""

import re
from collections.abc import Iterable
from pathlib import Path

_HARMLESS_WORDS = (
    *("im", "img", "image", "images", "mr", "us", "mg", "dce", "dwi", "exam", "dicom", "series", "slice"),
    *("frame", "phase", "pre", "post", "mask", "label", "lesion", "seg", "dcm", "ima", "zip", "gz", "nii"),
    *("nrrd", "nhdr", "mha", "mhd", "png", "jpg", "jpeg", "tif", "tiff", "bmp", "bval"),
)
_FILLER = rf"(?:[-_. 0]|(?<![^\W\d_])(?:{'|'.join(_HARMLESS_WORDS)})(?![^\W\d_]))*"
_HARMLESS_END = re.compile(rf"{_FILLER}(?:[1-9]{_FILLER}){{0,4}}\Z", re.IGNORECASE)
LONGEST_END = 40


def discreet_name(name: str) -> str:
    """The end of a name, as far as it is common words and four digits but zeros; `*` stands for the rest."""
    end = _HARMLESS_END.search(name, max(len(name) - LONGEST_END, 0))
    return name if end and end.start() == 0 else "*" + (end[0] if end else "")


def without_paths(message: str, paths: Iterable[Path]) -> str:
    """A message about files that the user named, fit for a table that may be passed on."""
    for path in paths:
        for text in (str(path), path.name):
            message = re.sub(rf"(?<![\w*]){re.escape(text)}(?!\w)", discreet_name(path.name), message)
    return message
