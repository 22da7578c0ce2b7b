"""Which columns of a sheet are settings.

A pathology sheet has its own `margin`, `dose` or `series`. So a column with an everyday heading is a setting
only if its cells say so too, and one headed `setting.NAME` always is.
"""

import re
from collections.abc import Sequence

from ..core.errors import InputError
from ..core.numbers import is_missing
from ..core.options import Option, Options, options_of
from ..files.tables.sheet import Sheet

# Any number parses as a list, and any word as a path, so these must look like one.
_FORMS = {"numbers": re.compile(r"\d\s*[;,\s]\s*\S"), "path": re.compile(r"[/\\]\w|\w\.[A-Za-z]")}


def setting_heading(declared: Option) -> str:
    """A heading that is always read as this setting."""
    return f"setting.{declared.alias}" if _is_everyday(declared) else declared.alias


def setting_columns(sheet: Sheet, settings_type: type[Options]) -> dict[str, str]:
    """The heading of each setting that the sheet gives, by the setting's name."""
    columns = {}
    for name, declared in options_of(settings_type).items():
        for spelling in (f"setting.{declared.alias}", declared.alias, name):
            heading = sheet.heading(spelling, use=False)
            doubtful = _is_everyday(declared) and spelling == declared.alias
            if heading and (not doubtful or _holds_setting(declared, sheet.columns[heading])):
                columns[name] = heading
                break
    return columns


def _is_everyday(declared: Option) -> bool:
    return "_" not in declared.alias or declared.role == "lesion"


def _holds_setting(declared: Option, cells: Sequence[str]) -> bool:
    fits = [_fits(declared, cell) for cell in set(cells) if cell in declared.choices or not is_missing(cell)]
    # A finding in another vocabulary is merely unstated. Elsewhere a default would take the place of a
    # mistyped value and change what is measured, so the column counts, and that value is refused.
    is_optional_finding = declared.role == "lesion" and not declared.changes
    return all(fits) if is_optional_finding else any(fits)


def _fits(declared: Option, cell: str) -> bool:
    if declared.kind in _FORMS:
        return bool(_FORMS[declared.kind].search(cell))
    try:
        declared.parse(cell)
    except InputError:
        return False
    return True
