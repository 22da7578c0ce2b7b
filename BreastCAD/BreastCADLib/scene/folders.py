"""What the module keeps in users' folders, above all a cohort: its sheet, its cases, its runs and its models.

Beside `NAME.csv` lie `NAME-cases/`, `NAME-results/`, `NAME-model-1/`, `NAME-evaluation-1/` and so on.
"""

import csv
import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.output import STATE_FOLDER, clear_unfinished, replacing
from BreastCADLogic.files.tables.csv_writing import unquote_formula
from BreastCADLogic.scoring.model_file import shipped_model_names

OWN_COLUMNS = ["case_id", "patient_id", "label"]


def beside(sheet: Path, suffix: str) -> Path:
    return sheet.with_name(f"{sheet.stem}-{suffix}")


def unusedPath(stem: Path) -> Path:
    return next(path for number in count(1) if not (path := Path(f"{stem}-{number}")).exists())


def modelSource(model: str | Path) -> str:
    """A shipped model's name, or a path that holds wherever the worker runs."""
    return str(model if model in shipped_model_names() else Path(model).absolute())


def deliver(folder: Path, stem: Path) -> Path:
    """Copy a folder to a name that is new, all or nothing."""
    target = unusedPath(stem.absolute())
    partial = target.with_name(f".{target.name}.partial")
    try:
        shutil.copytree(folder, partial, ignore=shutil.ignore_patterns(STATE_FOLDER), dirs_exist_ok=True)
        return partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def clearedIfCancelled(folder: str | Path) -> Iterator[Path]:
    """A killed worker cannot tidy up the folder that it was writing. Yields its absolute path."""
    out = Path(folder).absolute()
    wasThere = out.exists()
    try:
        yield out
    except GeneratorExit:
        with suppress(InputError, OSError):
            clear_unfinished(out)
            # A cohort's finished cases stay, so that the next run resumes.
            if not wasThere and {path.name for path in out.rglob("*") if path.is_file()} <= {"lock"}:
                shutil.rmtree(out)
        raise


def entryId(sheet: Path, modality: str, examId: str, lesionName: str, patientId: str) -> str:
    """The same for one lesion of one exam, and free of the user's text. The sheet must be able to take it."""
    for row in _ownRows(sheet):
        if row["modality"] != modality:
            raise InputError(f"{sheet.name} is a cohort of another modality. Start a new sheet.")
        earlier = unquote_formula(row["patient_id"])
        if row["case_id"].startswith(examId) and earlier != patientId:
            raise InputError(f"This exam is already in the cohort under patient {earlier}, not {patientId}.")
    return f"{examId}-{hashlib.sha256(lesionName.encode()).hexdigest()[:4]}"


@contextmanager
def newEntry(sheet: Path, caseId: str) -> Iterator[tuple[Path, Path]]:
    """Paths for a lesion's folder, which replaces its earlier one unless the block fails, and for its row."""
    home = beside(sheet, "cases")
    earlier, folder = list(home.glob(f"{caseId}-*")), unusedPath(home / caseId)
    # Beside the sheet, because the row's paths are relative to its own file.
    rowFile, unused = sheet.with_name(f".partial-{secrets.token_hex(4)}"), [folder]
    try:
        yield folder, rowFile
        unused = earlier
    finally:
        rowFile.unlink(missing_ok=True)
        for path in unused:
            shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            home.rmdir()


def mergeRow(sheet: Path, rowFile: Path) -> int:
    """Add the row, or update the one with its case_id. Other cells are kept. Returns the number of rows."""
    (new,), rows = rowsOf(rowFile), _ownRows(sheet)
    if earlier := next((row for row in rows if row["case_id"] == new["case_id"]), None):
        # A mask would outrank the new mark, and the columns that a user has added are not ours to clear.
        earlier.update(dict.fromkeys(set(earlier) & {"mask", "segment"}, "") | new)
    else:
        rows.append(new)
    with replacing(sheet) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0] | new))
        writer.writeheader()
        writer.writerows(rows)
    return len(rows)


def rowsOf(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, restval=""))


def _ownRows(sheet: Path) -> list[dict[str, str]]:
    """Only a sheet in the form that the module writes can be rewritten without losing anything."""
    if not sheet.exists() and sheet.suffix.lower() == ".csv":
        return []
    with suppress(UnicodeError, csv.Error, OSError):
        rows = rowsOf(sheet)
        isOwn = rows and list(rows[0])[:3] == OWN_COLUMNS and "modality" in rows[0]
        if isOwn and not any(None in row for row in rows):  # None holds the cells past the last heading.
            return rows
    raise InputError(
        f"{sheet.name} was not started here, so it is left as it is. Add lesions to a new .csv sheet."
    )
