#!/usr/bin/env python3
"""Set up a virtual environment in the checkout, then run the demo, the checks or the benchmarks in it.

python run.py demo [--out DIR]
python run.py test [PYTEST ARGUMENTS]
python run.py test-oldest [PYTEST ARGUMENTS]    on the lower bounds of pyproject.toml
python run.py test-desktop PATH/TO/Slicer [PYTEST ARGUMENTS]    with a main window, then without
python run.py benchmark [NAME...]
"""

import hashlib
import json
import os
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# Each gets an environment of its own, which benchmarks find through BREASTCAD_NAME_PYTHON.
PEERS = {
    "elastix": ["itk-elastix==0.25.4"],
    "fcm": ["fuzzy-c-means==2.3.1"],
    # It declares none of the packages that it imports.
    "flash": [
        *("flash-radiomics==1.0.0", "h5py", "hypothesis", "pykwalify", "PyWavelets"),
        *("scikit-image", "scikit-learn", "SimpleITK", "trimesh"),
    ],
    "ivim": ["ivim-mri==1.0.1"],
    "mlxtend": ["mlxtend==0.25.0"],
    "pictologics": ["pictologics==0.9.0"],  # It needs Python 3.12.
    "transformers": ["torch==2.13.0", "transformers==5.27.1"],
}
# The tests already fill every core, and every run should check things in the same order.
TEST_VARIABLES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
# Users' installations keep their bytecode, and without it every child process would compile ours again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
WITH_TEST_TOOLS = ["--editable", ".[test]"]


def environment(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> str:
    """The Python of a virtual environment in which pip has been run with these arguments."""
    folder = ROOT / name
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    wanted = (ROOT / "pyproject.toml").read_bytes() + repr((required, optional)).encode()
    stamp = folder / f"ready-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Setting up {name} ...", file=sys.stderr, flush=True)
        if not any(folder.glob("ready-*")):
            venv.create(folder, with_pip=True, clear=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *required], cwd=ROOT, check=True)
        if optional and subprocess.run([*pip, *optional], cwd=ROOT).returncode:
            print(f"Going on without {optional[-1]}; what needs it will be skipped.", file=sys.stderr)
        stamp.touch()
    return python


def development_environment() -> str:
    # pyradiomics has no wheels, and its source builds only on Python 3.11, with a compiler.
    reference = ["--no-build-isolation", "pyradiomics==3.0.1"] if sys.version_info < (3, 12) else []
    return environment(".venv", WITH_TEST_TOOLS, reference)


def peer_variables() -> dict[str, str]:
    variables = {}
    for name, requirements in PEERS.items():
        try:
            variables[f"BREASTCAD_{name.upper()}_PYTHON"] = environment(f".venv-{name}", requirements)
        except subprocess.CalledProcessError:
            print(f"Going on without {requirements[0]}; its rows will have no ratio.", file=sys.stderr)
    return variables


def test_desktop(slicer: str, arguments: list[str]) -> None:
    script, module = ROOT / "Testing" / "desktop" / "run_in_slicer.py", ROOT / "BreastCAD"
    command = [slicer, "--no-splash", "--testing", "--additional-module-paths", str(module)]
    for window in ([], ["--no-main-window"]):
        variables = os.environ | {"BREASTCAD_PYTEST": json.dumps(arguments)}
        subprocess.run([*command, *window, "--python-script", str(script)], env=variables, check=True)


def run(task: str, arguments: list[str]) -> None:
    pytest = ["-m", "pytest", *(arguments or ["--numprocesses", "auto", "--dist", "loadfile"])]
    if task == "demo":
        python = environment(".venv", ["--editable", "."])
        subprocess.run([python, "-m", "BreastCADLogic", "demo", *arguments], check=True)
    elif task == "test":
        python = development_environment()
        linters = [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]
        for command in [pytest] if arguments else [*linters, pytest]:
            subprocess.run([python, *command], cwd=ROOT, env=TEST_VARIABLES | dict(os.environ), check=True)
    elif task == "test-oldest":
        import tomllib  # Not at the top, where an older Python would fail before it is told why.

        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        bounds = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
        python = environment(
            ".venv-oldest", [*WITH_TEST_TOOLS, *(each.replace(">=", "==") for each in bounds)]
        )
        subprocess.run([python, *pytest], cwd=ROOT, check=True)
    elif task == "test-desktop" and arguments:
        test_desktop(arguments[0], arguments[1:])
    elif task == "benchmark":
        command = [development_environment(), "-m", "Testing.benchmarks", *arguments]
        subprocess.run(command, cwd=ROOT, env=os.environ | peer_variables(), check=True)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can say so)
        sys.exit("BreastCAD needs Python 3.11 or later.")
    try:
        run(sys.argv[1] if sys.argv[1:] else "", sys.argv[2:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
