"""The report of a training or an evaluation, with each of its figures and tables as a file of its own."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from ...files.tables.csv_writing import write_csv
from ...report.page import render_page
from ..dataset import Dataset
from ..validation.methods import summary
from ..validation.metrics import Metrics
from .checklists import checklists
from .figures import performance_figures, study_figures
from .tables import csv_cells, performance_tables, study_tables


def write_report(validation: Metrics, scores: pd.DataFrame, data: Dataset, folder: Path) -> None:
    """Write report.html, figures/NAME.svg and tables/NAME.csv. Names for the test set start with test_."""
    tables = study_tables(validation, scores.iloc[data.first_rows]) | checklists(validation)
    drawn = dict(study_figures(validation, data))
    for prefix, metrics in (("", validation), ("test_", validation.get("test"))):
        if metrics:
            tables |= {prefix + name: rows for name, rows in performance_tables(metrics, validation).items()}
            drawn |= {prefix + name: figure for name, figure in performance_figures(metrics)}
    tables = {name: rows for name, rows in tables.items() if rows}
    for kind in ("tables", "figures"):
        (folder / kind).mkdir(exist_ok=True)
    for name, rows in tables.items():
        in_full = [dict(csv_cells(row)) for row in rows]
        write_csv(folder / "tables" / f"{name}.csv", list(in_full[0]), in_full)
    for name, figure in drawn.items():
        (folder / "figures" / f"{name}.svg").write_text(figure, encoding="utf-8")
    left_out = defaultdict(list)
    for column, reason in validation.get("columns_left_out", {}).items():
        left_out[reason].append(column)
    values = {"tables": tables, "figures": drawn, "left_out": left_out, "summary": summary(validation)}
    render_page("validation.html", folder / "report.html", v=validation, **values)
