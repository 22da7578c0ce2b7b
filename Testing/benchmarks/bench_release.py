"""Whole commands beside the first release, which comes from git's history."""

import compileall
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from BreastCADLogic.modalities import modality_names
from Testing.learning.simulated import frame_of
from Testing.phantoms import analyze_arguments, phantom

from .harness import Row, best_seconds

FIRST_RELEASE = "e8d48ed"
ROOT = Path(__file__).parents[2]


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = ["git", "archive", "-o", folder / "release.zip", FIRST_RELEASE, "BreastCADLogic"]
        subprocess.run(archive, cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "release.zip", folder / "release")
        for code in (ROOT, folder / "release"):
            compileall.compile_dir(code / "BreastCADLogic", quiet=1)  # As pip does.

        def command(code, arguments):
            out = tempfile.mkdtemp(dir=folder)
            words = [sys.executable, "-m", "BreastCADLogic", *map(str, arguments), "--out", out]
            subprocess.run(words, cwd=code, check=True, capture_output=True)

        def row(job, *arguments, repeats=7):
            # In turns, so that a slow spell of the machine falls on both.
            jobs = [partial(command, code, arguments) for code in (ROOT, folder / "release")]
            ours, theirs = np.min([[best_seconds(each, 1) for each in jobs] for _ in range(repeats)], axis=0)
            return Row(job, ours, "BreastCAD 0.1.0", theirs, 2)

        for name in modality_names():
            yield row(f"`analyze {name}`, a phantom", *analyze_arguments(phantom(name, folder / name)))
        labels = np.arange(200) % 2
        values = np.random.default_rng(0).normal(size=(200, 50)) + 0.2 * labels[:, None]
        frame_of(values, labels).to_csv(folder / "table.csv", index=False)
        yield row("`train`, 200 lesions x 50 features", "train", folder / "table.csv")
        yield row("`demo`", "demo", repeats=2)
