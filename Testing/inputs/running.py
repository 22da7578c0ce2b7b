"""Ways to run the command."""

import contextlib
import csv
import io
import json
import subprocess
import sys
from pathlib import Path

from BreastCADLogic.cli.main import run


def command(*words):
    """The exit code, and all that was printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
        return run([str(word) for word in words]), printed.getvalue()


def analyze_words(modality, files):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in files.options.items()]
    return ["analyze", modality, *files.images, "--mask", files.mask, *options]


def write_sheet(path, cases):
    """`cases` holds each one's `Files` by identifier. Paths are written as on Windows."""

    def relative(file):
        return str(file.relative_to(path.parent)).replace("/", "\\")

    rows = [
        {"case_id": name, "image": ";".join(map(relative, files.images)), "mask": relative(files.mask)}
        | files.options
        for name, files in cases.items()
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def capped(limit, size, commands):
    """Each command's exit code and output under a resource limit. Memory counts from what imports take."""
    finished = subprocess.run(
        [sys.executable, "-B", "-m", "Testing.inputs.capped", limit, str(size)],
        input=json.dumps([[str(word) for word in words] for words in commands]),
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
