"""The cells of a CSV or xlsx file, as text."""

import csv
import re
import warnings
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, AnyStr, TypeVar

import chardet

from ...core import limits
from ...core.errors import InputError
from .csv_writing import unquote_formula

DELIMITERS = (";", "\t", "|", ",")
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
HEADER_SEARCH_ROWS = 50
_DAMAGED_XLSX = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError)
Rows = list[list[str | None]]
RowT = TypeVar("RowT", bound=Sized)


def read_cells(path: Path, expected_columns: Collection[str] = ()) -> list[list[str]]:
    """Every row, blank ones too, with cells stripped of spaces.

    `expected_columns`, as `column_key` spells them, help to pick the delimiter or the worksheet.
    """
    path = Path(path)
    try:
        limits.TABLE_BYTES.check(path.stat().st_size, path)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path} is not a CSV or xlsx file. Save it as one of these.")
        read = _read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text
        return read(path, expected_columns)
    except UnicodeDecodeError as cause:
        raise InputError(f'{path} is not readable as text. Save it as "CSV UTF-8" or as xlsx.') from cause
    except OSError as cause:
        raise InputError(f"{path} cannot be read: {cause.strerror}.") from cause


@lru_cache(maxsize=4096)
def column_key(heading: str) -> str:
    """One spelling for "Patient ID", "patient-id" and "PatientID"."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def heading_count(row: Iterable[str], expected_columns: Collection[str]) -> int:
    return len({column_key(cell) for cell in row}.intersection(expected_columns))


def _read_text(path: Path, expected_columns: Collection[str]) -> list[list[str]]:
    with path.open("rb") as file:
        telling = (line for line in _lines(file, path) if not line.isascii())
        sample = b"".join(islice(telling, HEADER_SEARCH_ROWS))
    encoding = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample) + 1)["encoding"]
    # csv's own limit on a cell would refuse a wide table while its delimiter is sought.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS.maximum))

    def lines() -> Iterator[str]:
        with path.open(encoding=encoding or "ascii", newline="") as file:
            yield from _lines(file, path)

    first_lines = list(islice(lines(), HEADER_SEARCH_ROWS))
    reader = csv.reader(first_lines)
    try:
        delimiter = max(
            DELIMITERS,
            key=lambda tried: _table_merit(list(csv.reader(first_lines, delimiter=tried)), expected_columns),
        )
        if path.stat().st_size > limits.TABLE_CELLS.maximum:
            # Counted first and kept nowhere, so that a table past the limit never fills memory.
            deque(_limited(csv.reader(lines(), delimiter=delimiter), path), maxlen=0)
        reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
        return [[unquote_formula(cell.strip()) for cell in row] for row in reader]
    except csv.Error as cause:
        raise InputError(
            f"{path} is not a readable CSV file near line {max(reader.line_num, 1)}: {cause}. "
            "Look for a stray quotation mark."
        ) from cause


def _lines(file: IO[AnyStr], path: Path) -> Iterator[AnyStr]:
    while line := file.readline(limits.LINE_CHARACTERS.maximum + 1):
        limits.LINE_CHARACTERS.check(len(line), path)
        yield line


def _table_merit(rows: Sequence[Sequence[str]], expected_columns: Collection[str]) -> tuple[int, int]:
    """The most expected headings in one row, then the most rows of one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    headings = max((heading_count(row, expected_columns) for row in rows), default=0)
    return headings, max(widths.values(), default=0)


def _read_workbook(path: Path, expected_columns: Collection[str]) -> list[list[str]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        limits.TABLE_BYTES.check(unpacked_bytes, f"{path}, unpacked,")
        # openpyxl warns of formatting that it does not support.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            worksheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            tables = {each.title: _rows(each, path) for each in worksheets if each.sheet_state == "visible"}
            title = _meant_worksheet(tables, expected_columns, path)
            rows = tables.get(title, [])
            if any(None in row for row in rows):
                _refuse_bare_formulas(openpyxl.load_workbook(file, read_only=True)[title], rows, path)
    except InputError:
        raise
    except _DAMAGED_XLSX as cause:
        raise InputError(f"{path} is not a readable xlsx file. Open it and save it again.") from cause
    return [[cell or "" for cell in row] for row in rows]


def _rows(worksheet: Any, path: Path) -> Rows:
    stated_cells = (worksheet.max_row or 0) * (worksheet.max_column or 0)
    worksheet.reset_dimensions()  # They are often wrong, and too small ones would drop rows.
    if stated_cells > limits.TABLE_CELLS.maximum:
        deque(_limited(worksheet.values, path), maxlen=0)
    return [list(map(_shown, row)) for row in _limited(worksheet.rows, path)]


def _meant_worksheet(tables: Mapping[str, Rows], expected_columns: Collection[str], path: Path) -> str:
    headings = {
        title: max(heading_count(filter(None, row), expected_columns) for row in rows[:HEADER_SEARCH_ROWS])
        for title, rows in tables.items()
        if any(map(any, rows))
    }
    best = [title for title, count in headings.items() if count == max(headings.values())]
    if len(best) > 1:
        raise InputError(f"{path} has several worksheets that could be meant: {', '.join(best)}. Keep one.")
    return best[0] if best else ""


def _shown(cell: Any) -> str | None:
    """A cell's text, or None where a formula may hide. 7 formatted as 000 is the identifier 007."""
    if cell.value is None:
        return None if hasattr(cell, "coordinate") and cell.data_type == "n" else ""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value).strip()


def _refuse_bare_formulas(worksheet: Any, values: Rows, path: Path) -> None:
    """Programs that write xlsx without a spreadsheet store a formula but not its result."""
    worksheet.reset_dimensions()
    for row, shown in zip(worksheet.rows, values, strict=True):
        for cell, text in zip(row, shown, strict=True):
            if text is None and cell.data_type == "f":
                raise InputError(
                    f"{path}, cell {cell.coordinate}, holds a formula without its value. "
                    "Open the file in a spreadsheet program and save it again."
                )


def _limited(rows: Iterable[RowT], path: Path) -> Iterator[RowT]:
    cell_count = 0
    for row_count, row in enumerate(rows, 1):
        cell_count += max(len(row), 1)
        limits.TABLE_CELLS.check(cell_count, f"{path}, in its first {row_count:,} rows,")
        yield row
