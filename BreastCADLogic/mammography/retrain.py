"""Rebuilds the shipped mammography models, and the figures on their cards, from CBIS-DDSM's masses."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from ..case.analysis import measure_exam, read_exam
from ..case.result_files import plain_json
from ..case.results import LesionResult
from ..cohort.sheet import read_cases
from ..errors import InputError
from ..learning.model_file import save_model
from ..learning.settings import TrainingSettings
from ..learning.training import train_table
from ..progress import Progress, part_of, silent
from ..tables.feature_rows import RowIdentity, write_feature_rows
from ..tables.feature_table import FeatureTable, read_feature_table
from ..tables.sheet import read_sheet
from .cards import WHOLE_BREAST, card_figures
from .keys import PREFIX
from .modality import DEFAULT_MODEL, PAPER_MODEL

DATA_SET = "cbis-ddsm-masses"
CARDS_FILE = "mammography-cards.json"
ORIGIN = (
    "CBIS-DDSM (Sawyer-Lee et al. 2016), training split: masses on scanned film from the United States, "
    "at reduced resolution."
)
# The default leaves out the published fifty, which add nothing to these and need a distinct mass.
_AROUND_OUTLINE = ("outline", "convergence", "strands", "density", "profile")
MODELS = (
    TrainingSettings(
        name=DEFAULT_MODEL,
        origin=ORIGIN,
        include=",".join(f"{PREFIX}{family}.*" for family in _AROUND_OUTLINE),
    ),
    TrainingSettings(name=PAPER_MODEL, origin=ORIGIN, protocol="buchbinder"),
)


def retrain(data_folder: Path, out: Path, progress: Progress = silent) -> None:
    """Write each model as NAME.json, and `CARDS_FILE`. `data_folder` holds the folder `DATA_SET`."""
    sheet = Path(data_folder) / DATA_SET / "cases.csv"
    if not sheet.is_file():
        raise InputError(f"There is no {sheet}. Give the folder that holds {DATA_SET}.")
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    table = measure_views(sheet, part_of(progress, 0, 0.5))
    cards = {}
    for position, settings in enumerate(MODELS):
        start, end = (0.5 + 0.5 * done / len(MODELS) for done in (position, position + 1))
        training = train_table(table, settings, part_of(progress, start, end))
        save_model(training.model, out / f"{settings.name}.json")
        cards[settings.name] = card_figures(training)
    (out / CARDS_FILE).write_text(json.dumps(plain_json(cards), indent=1) + "\n")


def measure_views(sheet: Path, progress: Progress = silent) -> FeatureTable:
    """One row per view. The views of a breast with one mass are one lesion; others cannot be paired."""
    cases = read_cases("mammography", sheet, keep=["masses_on_film"])
    sides = read_sheet(sheet, ("case_id", "side")).text("side")

    def rows() -> Iterator[tuple[RowIdentity, LesionResult]]:
        for done, (case, side) in enumerate(zip(cases, sides, strict=True)):
            progress(done / len(cases), "Measuring mammograms")
            (measured,) = measure_exam(read_exam(case.request), case.request, survey=False).lesions
            lesion = WHOLE_BREAST + side if case.carried["masses_on_film"] == 1 else case.case_id
            carried = {"birads": case.carried.get("birads", "")}
            yield RowIdentity(case.case_id, case.patient_id, lesion, case.label, carried), measured

    with TemporaryDirectory() as folder, threadpool_limits(1):
        write_feature_rows(Path(folder) / "features.csv", rows())
        return read_feature_table(Path(folder) / "features.csv")
