"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", "–", "—", "."}
    | {"missing", "unknown", "not available", "not applicable"}
)

# The minus sign, and the full-width digits and signs of East Asian keyboards.
_TYPOGRAPHY = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_FORMS = {
    decimal: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal sign that makes it a number: "1,234" has two, "abc" none."""
    text = _GROUPING_SPACE.sub("", cell.translate(_TYPOGRAPHY))
    values = {
        decimal: float(text.replace("," if decimal == "." else ".", "").replace(",", "."))
        for decimal, form in _FORMS.items()
        if form.fullmatch(text)
    }
    return {decimal: value for decimal, value in values.items() if math.isfinite(value)}


def decimal_signs(cells: Iterable[str]) -> set[str]:
    """The decimal signs that the cells prove to be in use."""
    return {sign for found in map(readings, cells) if len(found) == 1 for sign in found}
