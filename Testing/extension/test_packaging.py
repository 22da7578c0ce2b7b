"""The extension as CMake installs it, and as Slicer discovers it."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from BreastCADLogic.modalities import modality_names

ROOT = Path(__file__).parents[2]
MODULE_SOURCES = sorted((ROOT / "BreastCAD").rglob("*.py"))
NOT_BUNDLED = (
    "click",
    "filelock",
    "jinja2",
    "joblib",
    "loky",
    "openpyxl",
    "pandas",
    "sklearn",
    "threadpoolctl",
    "tqdm",
)


def files_in(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not (shutil.which("cmake") and shutil.which("c++")):
        pytest.skip("cmake, or the compiler that its project() looks for, is not installed")
    build = tmp_path_factory.mktemp("build")
    stand_in = Path(__file__).with_name("slicer_stand_in")
    subprocess.run(["cmake", "-S", ROOT, "-B", build, f"-DSlicer_DIR={stand_in}"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", build / "prefix"], check=True)
    return build / "prefix" / "qt-scripted-modules"


def test_every_shipped_file_is_installed_and_the_tests_are_registered(installed):
    shipped = files_in(ROOT / "BreastCAD") - {"CMakeLists.txt"}
    shipped |= {
        f"{folder}/{name}" for folder in ("BreastCADLogic", "Resources") for name in files_in(ROOT / folder)
    }
    assert files_in(installed) == shipped - {"Resources/Catalogue/BreastCAD.json"}
    assert [path.name for path in installed.glob("*.py")] == ["BreastCAD.py"]
    registered = (installed.parents[1] / "BreastCAD" / "CTestTestfile.cmake").read_text()
    assert re.search(r"py_nomainwindow_BreastCAD.*--no-main-window", registered)
    assert len(re.findall(r"add_test.*Testing/desktop/run_in_slicer.py", registered)) == 2


def test_the_self_test_passes_when_installed_with_only_slicers_packages(installed, stand_in, tmp_path):
    """In a process, and a worker, in which the packages that Slicer lacks cannot be imported."""
    for name in NOT_BUNDLED:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    command = [sys.executable, Path(__file__).with_name("run_installed.py"), installed, tmp_path]
    subprocess.run(command, check=True)


def test_a_checkout_is_discovered():
    assert [path.name for path in (ROOT / "BreastCAD").glob("*.py")] == ["BreastCAD.py"]
    classes = [
        node for node in ast.parse(MODULE_SOURCES[0].read_text()).body if isinstance(node, ast.ClassDef)
    ]
    assert (classes[0].name, classes[0].bases[0].id) == ("BreastCAD", "ScriptedLoadableModule")
    assert all((ROOT / "Resources" / "Icons" / f"{name}.png").is_file() for name in modality_names())


def test_an_older_slicer_gets_one_message(stand_in, monkeypatch):
    import slicer

    ast.parse(MODULE_SOURCES[0].read_text(), feature_version=(3, 9))  # Slicer 5.8's.
    monkeypatch.setattr(slicer.app, "minorVersion", 10)
    monkeypatch.setitem(sys.modules, "BreastCADLib", None)
    source = stand_in.load_module()
    (label,) = slicer.util.findChildren(stand_in.open_widget(source).parent, className="QLabel")
    assert label.text.startswith("BreastCAD needs 3D Slicer 5.12 or later, and this is 5.10.")


def test_the_panel_installs_what_the_library_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    not_for_the_panel = r"chardet|highdicom|numpy|pillow|pydicom|scipy|SimpleITK|click|hugging|tqdm"
    listed = (ROOT / "Resources" / "requirements.txt").read_text().splitlines()[1:]
    assert listed == [each for each in declared if not re.match(not_for_the_panel, each)]


def test_the_ui_files_suit_qt_5():
    for path in (ROOT / "Resources" / "UI").glob("*.ui"):
        assert not re.search(r"\w+::\w+::", path.read_text(encoding="utf-8")), (
            "Qt 5 misreads scoped enumerations"
        )


def test_scene_code_knows_neither_qt_nor_a_modality():
    for path in (ROOT / "BreastCAD" / "BreastCADLib" / "scene").glob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert not re.search(
            rf"import (qt|ctk)\b|slicer\.app\b|[\"'.]({'|'.join(modality_names())})\b", source
        ), path
