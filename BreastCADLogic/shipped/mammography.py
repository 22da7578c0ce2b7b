"""The shipped mammography models, from CBIS-DDSM's masses and marks on the normal tissue beside them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from ..case.analysis import read_exam
from ..case.exam import Exam
from ..case.marks import Ellipse
from ..case.pictures import PictureExam
from ..case.request import CaseRequest
from ..case.results import LesionResult
from ..core.feature import keys_of
from ..core.progress import Progress
from ..files.pictures.picture import Picture, picture_grid
from ..imaging.image import Image
from ..learning.dataset import Dataset
from ..learning.settings import TrainingSettings
from ..learning.training import Training, train_table
from ..mammography.catalogue import AROUND_OUTLINE, OUTLINE, OWN, PRETRAINED
from ..mammography.modality import EMBEDDED_MODEL, FUSED_MODEL, PAPER_MODEL
from ..scoring.terms import NORMAL
from .recipe import TERM, Card, Recipe, measure_mark, table_of

ORIGIN = (
    "CBIS-DDSM (Sawyer-Lee et al. 2016), training split: masses on scanned film from the United States, "
    "at reduced resolution."
)
# The published fifty add nothing to these, and need a distinct mass.
_INCLUDED = ",".join(keys_of([*OUTLINE, *AROUND_OUTLINE]))
TERM_KEYS = {FUSED_MODEL: keys_of([*OWN, *PRETRAINED]), EMBEDDED_MODEL: keys_of(OWN)}
# Today's term for each of the readers' words, the most suspicious first. A lobulated mass is now called oval.
SHAPES = {"IRREGULAR": "irregular", "LOBULATED": "oval", "OVAL": "oval", "ROUND": "round"}
MARGINS = {
    "SPICULATED": "spiculated",
    "ILL_DEFINED": "indistinct",
    "MICROLOBULATED": "microlobulated",
    "OBSCURED": "obscured",
    "CIRCUMSCRIBED": "circumscribed",
}
WHOLE_BREAST = "breast "
"""Starts the name of a lesion that is the only mass on its films. Other views cannot be paired."""
FILM_PIXEL_MM = 0.047
REDUCED_SIDE = 800
GAP_MM = 3.0
"""Between a mass's ellipse and a mark on normal tissue."""
MIRRORED_PIXELS = 100
PLACES_TRIED = 30
MARKS_ON_A_FILM = 40


def read_views(sheet: Path) -> pd.DataFrame:
    """The sheet, with the pixel sizes that follow from the size of each whole film."""
    views = pd.read_csv(sheet)
    films = pd.read_csv(sheet.with_name("films.csv"), index_col="film_id")
    film = views["case_id"].str.rpartition("_")[0]
    for axis, side in (("x", "width"), ("y", "height")):
        sizes_mm = film.map(films[side]) / REDUCED_SIDE * FILM_PIXEL_MM
        views[f"pixel_mm_{axis}"] = sizes_mm.fillna(views[f"pixel_mm_{axis}"])
    return views.assign(image=[sheet.parent / name for name in views["image"]])


def measure_mass(view: pd.Series) -> LesionResult:
    ellipse = Ellipse(view.centre_x, view.centre_y, view.radius_x, view.radius_y)
    return measure_mark("mammography", _read(view, view.image), ellipse)


def _read(view: pd.Series, path: Path) -> Exam:
    return read_exam(CaseRequest("mammography", [path], [], {"pixel_mm": (view.pixel_mm_x, view.pixel_mm_y)}))


def _measure(sheet: Path, out: Path, progress: Progress) -> tuple[Dataset, Card]:
    views, marks = read_views(sheet), []
    for done, (_, view) in enumerate(views.iterrows()):
        progress(0.7 * done / len(views), "Measuring the masses")
        marks.append((_described(view), measure_mass(view)))
    progress(0.7, "Measuring normal tissue")
    for patient, exam, ellipse in chain(_marks_on_crops(views), _marks_on_films(views, sheet.parent)):
        marks.append(({"patient_id": patient, "version": NORMAL}, measure_mark("mammography", exam, ellipse)))
    return table_of(marks), {}


def _described(view: pd.Series) -> dict[str, str]:
    described = {name: view[name] for name in ("case_id", "patient_id", "label")}
    described["lesion"] = WHOLE_BREAST + view.side if view.masses_on_film == 1 else view.case_id
    described["birads"] = "" if pd.isna(view.birads) else str(int(view.birads))
    for question, words, terms in (("shape", view["shape"], SHAPES), ("margin", view.margins, MARGINS)):
        described[TERM + question] = next((terms[word] for word in terms if word in str(words)), "")
    return described | {"version": view.label}


def _pairs(views: pd.DataFrame, name: str) -> np.ndarray:
    return views[[f"{name}_x", f"{name}_y"]].to_numpy()


def _marks_on_crops(views: pd.DataFrame) -> Iterator[tuple[str, Exam, Ellipse]]:
    """With their patients: the ellipse of every other mass, on a crop that has room for it beside its own."""
    pixels_mm, centres, radii = (_pairs(views, name) for name in ("pixel_mm", "centre", "radius"))
    radii_mm, rng = radii * pixels_mm, np.random.default_rng(0)
    for wanted_mm in radii_mm[::2]:
        roomy = (views["masses_on_film"] == 1) & (radii_mm.max(axis=1) > 1.3 * wanted_mm.max() + GAP_MM)
        if not roomy.any():
            continue
        row = rng.choice(np.flatnonzero(roomy))
        view, wanted = views.iloc[row], wanted_mm / pixels_mm[row]
        grey = _read(view, view.image).frames[0].voxels[0]
        places = wanted + rng.random((PLACES_TRIED, 2)) * (grey.shape[::-1] - 2 * wanted)
        apart = (places - centres[row]) / (radii[row] + wanted + GAP_MM / pixels_mm[row])
        for x, y in places[np.hypot(*apart.T) > 1][:1] + MIRRORED_PIXELS:
            # Else the crop's edge would tell these marks from masses.
            grey = np.pad(grey, MIRRORED_PIXELS, mode="symmetric")
            grid = picture_grid(len(grey), grey.shape[1], tuple(pixels_mm[row]))
            exam = PictureExam.of([Picture(image=Image(grey[np.newaxis], grid), full_scale=255)])
            yield view.patient_id, exam, Ellipse(x, y, *wanted)


def _marks_on_films(views: pd.DataFrame, folder: Path) -> Iterator[tuple[str, Exam, Ellipse]]:
    """The same on the few whole films, whose broad mounds of gland no crop shows."""
    radii_mm, rng = _pairs(views, "radius") * _pairs(views, "pixel_mm"), np.random.default_rng(0)
    for _, view in views[views["masses_on_film"] == 1].iterrows():
        film = folder / f"originals/{view.case_id.removeprefix('P_').rpartition('_')[0]}.jpg"
        if not film.is_file():
            continue
        exam, pixel_mm = _read(view, film), np.array([view.pixel_mm_x, view.pixel_mm_y])
        rows, columns = np.indices((REDUCED_SIDE, REDUCED_SIDE))
        offsets = columns - view.crop_x0 - view.centre_x, rows - view.crop_y0 - view.centre_y
        # Readers mark dense tissue, well inside the breast.
        density = ndimage.minimum_filter(exam.frames[0].voxels[0], 41, mode="constant").astype(float) ** 3
        for wanted in rng.choice(radii_mm, MARKS_ON_A_FILM) / pixel_mm:
            reach = wanted + (view.radius_x, view.radius_y) + GAP_MM / pixel_mm
            chances = (density * (np.hypot(offsets[0] / reach[0], offsets[1] / reach[1]) > 1)).ravel()
            y, x = divmod(int(rng.choice(chances.size, p=chances / chances.sum())), REDUCED_SIDE)
            yield view.patient_id, exam, Ellipse(x, y, *wanted)


def _train(name: str, table: Dataset) -> dict[str, Training]:
    include = {FUSED_MODEL: f"{_INCLUDED},*.dinov2.*", EMBEDDED_MODEL: _INCLUDED, PAPER_MODEL: ""}[name]
    settings = TrainingSettings(name=name, origin=ORIGIN, include=include, workers=1)
    return {"shipped": train_table(table, settings if include else replace(settings, protocol="buchbinder"))}


def _groups(data: Dataset) -> dict[str, np.ndarray]:
    per_breast = data.lesion_names.get_level_values("lesion").str.startswith(WHOLE_BREAST)
    return {"per_breast": np.asarray(per_breast), "read_as_category_3": data.birads_ranks == 3}


RECIPE = Recipe("cbis-ddsm-masses", _measure, _train, _groups, term_keys=TERM_KEYS, lesions_withheld=0.024)
