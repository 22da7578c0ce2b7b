"""Fixtures of the scene, panel and extension tests."""

import pytest


@pytest.fixture
def scene():
    """An empty, real MRML scene."""
    slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")
    from . import mrml

    mrml.start()
    mrml.close_scene()
    yield slicer.mrmlScene
    mrml.close_scene()


@pytest.fixture
def desktop(scene):
    """The strict stand-in for desktop Slicer around that scene."""
    pytest.importorskip("PySide6.QtWidgets", reason="PySide6 cannot be imported", exc_type=ImportError)
    from . import desktop

    if desktop.api_file() is None:
        pytest.skip("slicer-api.json is not beside the folder that BREASTCAD_DATA names")
    desktop.start()
    desktop.reset_user()
    yield desktop
    desktop.wait_until(lambda: True)


@pytest.fixture
def logic(scene):
    """The scripting interface, without any widget."""
    from BreastCADLib.scene.logic import Logic

    logic = Logic()
    yield logic
    logic.close()


@pytest.fixture
def user(desktop):
    """A person at the module's panel, which was loaded as Slicer loads it."""
    from .user import User

    widget = desktop.open_widget(desktop.load_module()[0])
    yield User(widget)
    widget.cleanup()
    widget.panel.ui.segmentationSelector.setMRMLScene(None)
