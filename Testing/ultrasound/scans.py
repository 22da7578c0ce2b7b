"""Pictures with known answers, and a short way to analyse them."""

from functools import cache

import numpy as np
import PIL.Image

from BreastCADLogic.case.analysis import analyze
from BreastCADLogic.case.marks import Box, MaskFile
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.ultrasound.phantom import simulate

phantom = cache(simulate)
DEPTH_MM, ACROSS_MM = np.meshgrid(*[np.arange(-249.5, 250) * 0.1] * 2, indexing="ij")
RADIUS_MM, ANGLE = np.hypot(DEPTH_MM, ACROSS_MM), np.arctan2(DEPTH_MM, ACROSS_MM)
DISC = RADIUS_MM <= 10


def speckled(grey, sd=8):
    noise = np.random.default_rng(0).normal(0, sd, np.shape(grey))
    return np.clip(np.rint(grey + noise), 0, 255).astype(np.uint8)


def saved(path, pixels, **options):
    (pixels if isinstance(pixels, PIL.Image.Image) else PIL.Image.fromarray(pixels)).save(path, **options)
    return path


def analysed(folder, picture, mark, **settings):
    """`picture` and the setting `strain` are pixels or a file; `mark` is a mask or a box."""
    if not hasattr(picture, "suffix"):
        picture = saved(folder / "picture.png", picture)
    if isinstance(settings.get("strain"), np.ndarray):
        settings["strain"] = saved(folder / "strain.png", settings["strain"])
    if not isinstance(mark, Box):
        mark = MaskFile(saved(folder / "mask.png", mark.astype(np.uint8) * 255))
    return analyze(CaseRequest("ultrasound", [picture], [mark], settings))


def features_of(result, prefix=""):
    """The first lesion's features under `ultrasound.` and `prefix`, by the rest of their keys."""
    start = "ultrasound." + prefix
    features = result.lesions[0].features
    return {key.removeprefix(start): value for key, value in features.items() if key.startswith(start)}


def probability(result):
    return result.lesions[0].scores[0].probability


def box_around(inside, margin=0.2):
    rows, columns = np.nonzero(inside)
    down, right = margin * np.ptp(rows), margin * np.ptp(columns)
    return Box(columns.min() - right, rows.min() - down, columns.max() + right, rows.max() + down)


def overlap_with(result, truth):
    mask = result.lesions[0].masks[0]
    found = mask.within(mask.grid.whole)[0]
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
