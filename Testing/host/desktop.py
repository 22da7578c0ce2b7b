"""What only desktop Slicer has: `qt`, `slicer.app`, scripted-module base classes, dialogs and Sample Data."""

import importlib.util
import inspect
import json
import os
import sys
import time
import unittest
from pathlib import Path
from types import ModuleType, SimpleNamespace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import slicer
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from . import mrml, proxy, widgets

MODULE_FILE = Path(__file__).parents[2] / "BreastCAD" / "BreastCAD.py"

user = SimpleNamespace()
"""The person at the screen: what they will answer, and what they have been shown."""


def reset_user():
    vars(user).update(
        paths=[], consents=True, packages_missing=False, asked_to_install=[], opened=[], module="BreastCAD"
    )


def api_file():
    """Slicer's API listing, which is outside data and lies beside the reference data; None without it."""
    path = Path(os.environ.get("BREASTCAD_DATA", "")).resolve().parent / "slicer-api.json"
    return path if "BREASTCAD_DATA" in os.environ and path.is_file() else None


class QFileDialog:
    """PythonQt returns the path alone, where PySide6 adds the filter."""

    @staticmethod
    def getOpenFileName(parent, caption, folder="", name_filter=""):
        return str(user.paths.pop(0))

    getSaveFileName = getOpenFileName

    @staticmethod
    def getExistingDirectory(parent, caption, folder=""):
        return str(user.paths.pop(0))

    @staticmethod
    def getOpenFileNames(parent, caption, folder="", name_filter=""):
        return [str(path) for path in user.paths.pop(0)]


class QDesktopServices:
    @staticmethod
    def openUrl(url):
        user.opened.append(Path(url.toLocalFile()))
        return True


class QUiLoader(QtUiTools.QUiLoader):
    def __init__(self):
        super().__init__()
        for widget_type in widgets.LOADABLE_FROM_UI:
            self.registerCustomWidget(widget_type)


def _qt_class(name):
    stand_ins = {stand_in.__name__: stand_in for stand_in in (QFileDialog, QDesktopServices, QUiLoader)}
    for module in (SimpleNamespace(**stand_ins), QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(module, name):
            return proxy.ClassProxy(getattr(module, name))
    raise AttributeError(f"module 'qt' has no attribute {name!r}")


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent
        self.moduleName = type(self).__name__


class ScriptedLoadableModuleWidget:
    def __init__(self, parent=None):
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        pass

    def cleanup(self):
        pass


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message, requestedDelay=None, msec=None):
        slicer.app.processEvents()


def pip_check(req, _seen=None):
    return not user.packages_missing


def pip_ensure(
    requirements,
    constraints=None,
    skip_packages=None,
    prompt_install=True,
    prompt_restart=True,
    requester=None,
    skip_in_testing=True,
    show_progress=True,
):
    if user.packages_missing:
        assert prompt_install, "Nothing may be installed without consent"
        user.asked_to_install.append(requirements)
        if not user.consents:
            raise RuntimeError("User declined package installation")
        user.packages_missing = False


def load_requirements(path):
    return [line for line in Path(path).read_text().splitlines() if line and not line.startswith("#")]


def selectModule(module):
    user.module = module


def showSequenceBrowser(browser):
    assert browser.IsA("vtkMRMLSequenceBrowserNode")
    user.frame_toolbar = browser.GetID()


def getModuleWidget(module):
    return module_widgets[module]


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        *, category, sampleName, uris, fileNames, nodeNames, customDownloader, thumbnailFileName
    ):
        # Slicer zips these, so None fails there even with a custom downloader.
        assert all(isinstance(text, str) for text in (uris, fileNames, nodeNames, thumbnailFileName))
        samples[sampleName] = SimpleNamespace(customDownloader=customDownloader, thumbnail=thumbnailFileName)


samples = {}
module_widgets = {}


def _add_module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)


def start():
    """Put the desktop around the scene, once."""
    if "qt" in sys.modules:
        return
    mrml.start()
    api = json.loads(api_file().read_text())
    proxy.api_classes.update(api["classes"])
    application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    application.setStyle("Fusion")
    reset_user()
    slicer.app = proxy.wrap(widgets.qSlicerApplication(application))
    _add_module("qt", __getattr__=_qt_class)
    _add_module("SampleData", SampleDataLogic=SampleDataLogic)
    bases = (ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest)
    _add_module("slicer.ScriptedLoadableModule", **{base.__name__: base for base in bases})
    slicer.modules.sequences.showSequenceBrowser = showSequenceBrowser
    _add_module("slicer.packaging")
    stand_ins = {
        "slicer.packaging": (pip_check, pip_ensure, load_requirements),
        "slicer.util": (selectModule, getModuleWidget),
    }
    for module, functions in stand_ins.items():
        for function in functions:
            parameters = [str(each) for each in inspect.signature(function).parameters.values()]
            assert parameters == api["python"][module]["functions"][function.__name__]
            setattr(sys.modules[module], function.__name__, function)
    module_widgets["SegmentEditor"] = SimpleNamespace(editor=proxy.wrap(widgets.qMRMLSegmentEditorWidget()))


def load_module(path=MODULE_FILE):
    """Discover the module as Slicer's factory does, and finish starting up. Returns its file and instance."""
    start()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    source = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(source)
    parent = widgets.qSlicerScriptedLoadableModule()
    parent.path = str(path)
    instance = getattr(source, path.stem)(proxy.wrap(parent))
    proxy.unwrap(slicer.app).startupCompleted.emit()
    return source, instance


def open_widget(source):
    """Select the module for the first time."""
    parent = widgets.qSlicerScriptedLoadableModuleWidget()
    QtWidgets.QVBoxLayout(parent)
    widget = module_widgets[source.__name__] = getattr(source, f"{source.__name__}Widget")(proxy.wrap(parent))
    widget.setup()
    parent.isEntered = True
    widget.enter()
    area = user.window = QtWidgets.QScrollArea()
    area.setWidgetResizable(True)
    area.setWidget(parent)
    area.resize(480, 700)
    area.show()
    return widget


def wait_until(condition, timeout_s=300):
    """Run the event loop until `condition()` holds. Raises what a slot raised."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        QtWidgets.QApplication.processEvents()
        if proxy.slot_errors:
            raise proxy.slot_errors.pop()
        if condition():
            return
        assert time.monotonic() < deadline_s, "Timed out"
        time.sleep(0.01)
