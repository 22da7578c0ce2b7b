"""The extension as CMake installs it, and as Slicer discovers it."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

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
    "matplotlib",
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


def test_the_self_test_passes_when_installed_with_only_slicers_packages(installed, desktop, tmp_path):
    """In a process, and a worker, in which the packages that Slicer lacks cannot be imported."""
    for name in NOT_BUNDLED:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    command = [sys.executable, Path(__file__).with_name("run_installed.py"), installed, tmp_path]
    subprocess.run(command, check=True)


def test_a_checkout_is_discovered_and_offers_phantoms_in_sample_data(user, desktop):
    assert [path.name for path in (ROOT / "BreastCAD").glob("*.py")] == ["BreastCAD.py"]
    classes = [
        node for node in ast.parse(MODULE_SOURCES[0].read_text()).body if isinstance(node, ast.ClassDef)
    ]
    assert (classes[0].name, classes[0].bases[0].id) == ("BreastCAD", "ScriptedLoadableModule")
    parent = desktop.load_module()[1].parent
    assert parent.icon.availableSizes()
    assert parent.helpText.count("research") == 1
    assert len(desktop.samples) == len(modality_names())
    assert all(Path(sample.thumbnail).is_file() for sample in desktop.samples.values())
    sample = desktop.samples["Mammography phantom"]
    sample.customDownloader(sample)
    user.wait()
    assert user.ui.modalityBox.currentText == "Mammography"
    assert "Synthetic phantom" in user.read("foundLabel")


def test_the_panel_installs_what_the_library_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bundled_or_for_the_command = r"highdicom|numpy|pillow|pydicom|scipy|SimpleITK|vtk|click|tqdm"
    listed = (ROOT / "Resources" / "requirements.txt").read_text().splitlines()[1:]
    assert listed == [each for each in declared if not re.match(bundled_or_for_the_command, each)]


def test_the_ui_file_and_slicer_calls_use_only_what_slicer_5_12_has(desktop):
    from PySide6 import QtWidgets

    api = json.loads(desktop.api_file().read_text())
    text = (ROOT / "Resources" / "UI" / "BreastCAD.ui").read_text(encoding="utf-8")
    assert not re.search(r"\w+::\w+::", text), "Qt 5 misreads the scoped enumerations of Qt 6"
    for widget in ElementTree.fromstring(text).iter("widget"):
        name, allowed = widget.get("class"), set()
        assert name not in api["classes"] or api["classes"][name]["loadable_from_ui"]
        while name in api["classes"]:
            allowed |= {key for key, entry in api["classes"][name]["properties"].items() if entry["writable"]}
            name = api["classes"][name]["base"]
        for each in widget.findall("property"):
            assert (
                each.get("name") in allowed
                or getattr(QtWidgets, name).staticMetaObject.indexOfProperty(each.get("name")) >= 0
            )

    source = "".join(path.read_text(encoding="utf-8") for path in MODULE_SOURCES)
    for module, name in set(re.findall(r"(slicer\.(?:util|packaging))\.(\w+)", source)):
        assert name in api["python"][module]["functions"] | api["python"][module]["classes"]


def test_scene_code_knows_neither_qt_nor_a_modality():
    for path in (ROOT / "BreastCAD" / "BreastCADLib" / "scene").glob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert not re.search(
            rf"import (qt|ctk)\b|slicer\.app\b|[\"'.]({'|'.join(modality_names())})\b", source
        ), path
