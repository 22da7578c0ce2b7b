#!/usr/bin/env python3
"""Set up a virtual environment in the checkout, then run the demo, the checks or the benchmarks in it.

python run.py demo [--out DIR]
python run.py test [PYTEST ARGUMENTS]
python run.py test-slicer-versions [PYTEST ARGUMENTS]    on Python 3.12, with what Slicer 5.12 bundles
python run.py benchmark [NAME...]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SLICER_VERSIONS = ROOT / "Testing" / "slicer-versions.txt"
BENCHMARK_PEERS = ROOT / "Testing" / "benchmarks" / "peers.txt"


def environment(name: str, *installs: list[str], optional: tuple[list[str], ...] = ()) -> str:
    """The Python of a virtual environment in which each of `installs` has been run through pip."""
    folder = ROOT / name
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    lists = b"".join(
        path.read_bytes() for path in (ROOT / "pyproject.toml", SLICER_VERSIONS, BENCHMARK_PEERS)
    )
    stamp = folder / f"ready-{hashlib.sha256(lists + repr((installs, optional)).encode()).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Setting up {name} ...", flush=True)
        if not Path(python).exists():
            venv.create(folder, with_pip=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        for arguments in installs:
            subprocess.run([*pip, *arguments], cwd=ROOT, check=True)
        for arguments in optional:
            if subprocess.run([*pip, *arguments], cwd=ROOT).returncode:
                print(f"Going on without {arguments[-1]}; what needs it will be skipped.", flush=True)
        stamp.touch()
    return python


def development_environment(*more: list[str]) -> str:
    # pyradiomics has no wheels, and its source builds only on Python 3.11, with a compiler.
    reference = ["--no-build-isolation", "pyradiomics==3.0.1"]
    optional = (reference, *more) if sys.version_info < (3, 12) else more
    return environment(".venv", ["--editable", ".[test]"], optional=optional)


def commands(task: str, arguments: list[str]) -> list[list[str]]:
    pytest = ["-m", "pytest", *(arguments or ["--numprocesses", "auto", "--dist", "loadfile"])]
    if task == "demo":
        return [[environment(".venv", ["--editable", "."]), "-m", "BreastCADLogic", "demo", *arguments]]
    if task == "test":
        linters = [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]
        python = development_environment()
        return [[python, *command] for command in ([pytest] if arguments else [*linters, pytest])]
    if task == "test-slicer-versions":
        if sys.version_info[:2] != (3, 12):
            sys.exit("Run this with Python 3.12, which Slicer 5.12 has.")
        return [[environment(".venv-slicer", ["--editable", ".[test]", "-c", str(SLICER_VERSIONS)]), *pytest]]
    if task == "benchmark":
        return [
            [development_environment(["-r", str(BENCHMARK_PEERS)]), "-m", "Testing.benchmarks", *arguments]
        ]
    sys.exit(__doc__)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can say so)
        sys.exit("BreastCAD needs Python 3.11 or later.")
    task, *arguments = sys.argv[1:] or [""]
    try:
        for command in commands(task, arguments):
            subprocess.run(command, cwd=None if task == "demo" else ROOT, check=True)
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)


if __name__ == "__main__":
    main()
