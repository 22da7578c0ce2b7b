"""A click, found or refused, and a whole unmarked DCE exam through the command."""

import dataclasses
import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from BreastCADLogic.case.analysis import analyze_exam
from BreastCADLogic.case.marks import Seed
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import InputError
from Testing.benchmarks.bench_commands import command
from Testing.benchmarks.bench_dce import LARGE, PHANTOM, READ, TINY, USUAL
from Testing.benchmarks.bench_reading import read_with_simpleitk
from Testing.benchmarks.harness import Row, best_seconds
from Testing.files.builders import dce_datasets, save

CLICKS = {
    "5 mm lesion": (TINY.centre_lps, 2),
    "2 cm lesion": (USUAL.centre_lps, 2),
    "5 cm lesion": (LARGE.centre_lps, 1),
    "gland": ((62, -25, -20), 2),
    "fat": ((95, 15, 25), 2),
    "the heart": ((14, 78, -8), 2),
}
"""The point, and the least ratio of a read to the click."""


def run() -> Iterator[Row]:
    exam = PHANTOM.exam()
    pixels = [frame.voxels for frame in exam.frames]
    with tempfile.TemporaryDirectory() as scratch:
        dicom, out = Path(scratch) / "dicom", Path(scratch) / "out"
        for phase, datasets in enumerate(dce_datasets(pixels, exam.times_s, PHANTOM.grid)):
            save(dicom / f"phase{phase}", datasets)
        read_s = best_seconds(lambda: read_with_simpleitk(dicom), 3)
        for title, (point, target_ratio) in CLICKS.items():
            click = partial(_outcome, exam, point)
            note = click()
            yield Row(f"Click on {title}", best_seconds(click, 3), READ, read_s, target_ratio, note)
        row = command(
            "Unmarked exam, DICOM to maps, candidates and report",
            "analyze",
            "dce",
            dicom,
            "--out",
            out,
        )
        found = len(json.loads((out / "results.json").read_bytes())["lesions"])
        note = (
            f"{found} candidates; {row.note}, its pixels {sum(frame.nbytes for frame in pixels) / 1e6:.0f} MB"
        )
        yield dataclasses.replace(row, peer=READ, peer_seconds=read_s, target_ratio=1 / 12, note=note)


def _outcome(exam, point):
    with suppress(InputError):
        (lesion,) = analyze_exam(exam, CaseRequest("dce", [], [Seed(*point)]), survey=False).lesions
        return f"{lesion.masks[0].count:,} voxels, measured and scored"
    return "refused"
