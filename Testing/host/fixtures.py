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
