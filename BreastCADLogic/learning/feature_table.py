"""Reads feature tables: our own `features.csv`, or any numeric table with a `label` column."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..case.feature_rows import FORMAT_VERSION
from ..case.result_files import FEATURES_FILE
from ..core.errors import InputError
from ..core.numbers import is_missing, readings
from ..core.scores import ScoringContext
from ..files.tables.cells import read_cells
from ..files.tables.labels import read_labels
from ..files.tables.sheet import Sheet, read_sheet
from ..modalities import catalogue_of, modality_names
from ..scoring.tables import CONTEXT_COLUMNS, context_of
from .dataset import ROW_NOTES, Dataset
from .identifiers import is_identifier, is_split_column
from .joining import combine_tables

TEXT_COLUMNS = ("case_id", "patient_id", "lesion", "birads", "split", "reader")
RESERVED_COLUMNS = (*TEXT_COLUMNS, "lesion_id", "label", "probability")
UNNAMED = re.compile(r".* row \d+")
"""The name of a row without identifiers; such names prove nothing across tables."""

Tables: TypeAlias = Path | str | pd.DataFrame | Sequence[Path | str | pd.DataFrame]


def read_feature_table(
    tables: Tables | Dataset, positive_label: str | None = None, *, exclude: Sequence[str] = ()
) -> Dataset:
    """Read one table or several. Those of one modality are stacked; modalities are joined by lesion.

    Parameters
    ----------
    tables : CSV or xlsx files, or DataFrames
    positive_label : str, optional
        The label of malignant lesions, where it is not `malignant`, `M` or 1.
    exclude : patterns
        Columns that match one may hold anything.
    """
    if isinstance(tables, Dataset):
        return tables
    sources = enumerate(_each(tables), 1)
    parts = [_read_one(_sheet(source, number), positive_label, exclude) for number, source in sources]
    if not parts:
        raise InputError("Name a feature table.")
    if positive_label and not any((part.labels == 1).any() for part in parts):
        raise InputError(
            f"No row has the label {positive_label!r}. Give “Positive label” as the label column spells it, "
            "or leave it out if the labels are benign and malignant."
        )
    return combine_tables(parts)


def files_of(tables: Tables) -> list[Path]:
    return [Path(source) for source in _each(tables) if isinstance(source, Path | str)]


def _each(tables: Tables) -> Sequence[Path | str | pd.DataFrame]:
    return [tables] if isinstance(tables, Path | str | pd.DataFrame) else tables


def _sheet(source: Path | str | pd.DataFrame, number: int) -> Sheet:
    if isinstance(source, Path | str):
        return read_sheet(Path(source), RESERVED_COLUMNS)
    frame = source.reset_index(drop=not any(source.index.names) or source.index.name in source)
    if frame.empty or frame.columns.has_duplicates:
        raise InputError("The DataFrame has no rows, or two columns of one name.")

    def text(cell: object) -> str:
        return "" if pd.isna(cell) else str(int(cell) if isinstance(cell, bool) else cell).strip()

    columns = {str(heading): list(map(text, frame[heading].tolist())) for heading in frame}
    return Sheet(Path(f"DataFrame {number}"), dict(columns), list(range(1, len(frame) + 1)))


def _read_one(sheet: Sheet, positive_label: str | None, exclude: Sequence[str]) -> Dataset:
    version_heading = sheet.heading("meta.format_version")
    if version_heading and np.any(sheet.numbers(version_heading) > FORMAT_VERSION):
        raise InputError(f"{sheet.path} was written by a newer BreastCAD. Update this one.")
    contexts = _contexts(sheet)
    modalities = {context.modality for context in contexts}.intersection(modality_names())
    catalogue_keys = {key.casefold(): key for modality in modalities for key in catalogue_of(modality)}
    reserved = {sheet.heading(name) for name in RESERVED_COLUMNS}
    features, ignored = {}, {}
    for heading, cells in sheet.columns.items():
        if heading in reserved or heading.casefold().startswith("meta."):
            continue
        if heading.casefold() not in catalogue_keys and is_identifier(heading, cells):
            ignored[heading] = "an identifier or a reader's category"
        elif _is_text(cells):
            ignored[heading] = "not numeric"
        else:
            try:
                features[catalogue_keys.get(heading.casefold(), heading)] = sheet.numbers(heading)
            except InputError:
                if not matches(heading, exclude):
                    raise
                ignored[heading] = "excluded"
    others = {heading: sheet.columns[heading] for heading in ignored}
    others |= {name: sheet.text(name) for name in ROW_NOTES}
    failures = sheet.path.with_name("failures.csv")
    failed = len(read_cells(failures)) - 1 if sheet.path.name == FEATURES_FILE and failures.is_file() else 0
    return Dataset(
        rows=pd.concat([_identities(sheet), pd.DataFrame(others, dtype=str)], axis="columns"),
        labels=np.array(read_labels(sheet, positive_label, required=False), float),
        features=pd.DataFrame(features, index=range(len(sheet.lines)), dtype=float),
        contexts=contexts,
        ignored=ignored,
        names_patients=any(sheet.text("patient_id")),
        left_out=Counter({"could not be measured": failed}),
    )


def patterns(text: str) -> list[str]:
    """The names or patterns of a setting, which commas separate."""
    return [pattern.strip() for pattern in text.split(",") if pattern.strip()]


def matches(heading: str, wanted: Sequence[str]) -> bool:
    heading = heading.casefold()
    return any(
        heading == pattern.casefold() or fnmatchcase(heading, pattern.casefold()) for pattern in wanted
    )


def _is_text(cells: Sequence[str]) -> bool:
    """Whether hardly any cell starts like a number. Numbers with a few slips or with units are not text."""
    sample = [cell for cell in cells[:: len(cells) // 40 + 1] if not is_missing(cell)]
    sample = sample or [cell for cell in cells if not is_missing(cell)]
    numeric = sum(
        bool(readings(cell) or re.fullmatch(r"[<>≤≥~]?[-+\d.,]+(\s*%|\s+\D+|[mc]m)", cell)) for cell in sample
    )
    return 2 * numeric < len(sample)


def _identities(sheet: Sheet) -> pd.DataFrame:
    rows = pd.DataFrame({name: list(sheet.text(name)) for name in TEXT_COLUMNS}, dtype=str)
    rows["birads"] = rows["birads"].str.removesuffix(".0")
    if not sheet.heading("split"):
        rows["split"] = next(map(list, filter(is_split_column, sheet.columns.values())), "")
    # The file's name keeps the rows of two tables without identifiers apart.
    row_names = [f"{sheet.path.stem} row {number}" for number in range(1, len(rows) + 1)]
    given_ids = sheet.text("case_id") if sheet.heading("case_id") else sheet.text("id")
    case_ids = [given or row_name for given, row_name in zip(given_ids, row_names, strict=True)]
    rows["case_id"], rows["patient_id"] = case_ids, list(sheet.patients(case_ids))
    repeat = rows.groupby(["patient_id", "case_id", "reader"]).cumcount()
    own_names = [
        f"{case} ({count + 1})" if count else case for case, count in zip(case_ids, repeat, strict=True)
    ]
    rows["lesion"] = [
        lesion_id or name or own_name
        for lesion_id, name, own_name in zip(sheet.text("lesion_id"), rows["lesion"], own_names, strict=True)
    ]
    return rows


def _contexts(sheet: Sheet) -> list[ScoringContext]:
    rows = zip(sheet.lines, *map(sheet.text, CONTEXT_COLUMNS), strict=True)
    return [context_of(cells, f"{sheet.path}, line {line}") for line, *cells in rows]
