"""The host is only worth having if it refuses what desktop Slicer would."""

from pathlib import Path

import pytest
import slicer

widgets = pytest.importorskip(
    "Testing.host.widgets", reason="PySide6 cannot be imported", exc_type=ImportError
)
proxy = pytest.importorskip("Testing.host.proxy")


@pytest.fixture
def qt(desktop):
    import qt

    return qt


@pytest.fixture
def selector(desktop):
    return proxy.wrap(widgets.qMRMLNodeComboBox())


def test_a_property_hides_its_getter(qt):
    button = qt.QPushButton("Go")
    assert button.text == "Go"
    with pytest.raises(TypeError, match="not callable"):
        button.text()
    item = qt.QListWidgetItem("No QObject, so no properties")
    assert item.text().startswith("No QObject")


@pytest.mark.parametrize(("name", "value"), [("note", 1), ("count", 3), ("enabled", None), ("toolTip", 7)])
def test_new_read_only_and_mistyped_attributes_are_refused(qt, name, value):
    with pytest.raises(AttributeError):
        setattr(qt.QComboBox(), name, value)


def test_single_shot_is_the_static_function(qt):
    timer = qt.QTimer()
    with pytest.raises(AttributeError):
        timer.singleShot = True
    timer.setSingleShot(True)
    assert timer.isSingleShot()


def test_slicer_classes_show_only_their_listed_members(selector):
    selector.nodeTypes = ["vtkMRMLSegmentationNode"]
    assert selector.nodeTypes == ("vtkMRMLSegmentationNode",)
    for hidden in ("setNodeTypes", "box", "scene", "currentIndex"):
        assert not hasattr(selector, hidden)
    with pytest.raises(ValueError, match="overload"):
        selector.setCurrentNode(None, True)
    with pytest.raises(NotImplementedError):
        selector.nodeCount()


def test_a_selector_follows_the_scene(selector, scene):
    selector.nodeTypes = ["vtkMRMLSegmentationNode"]
    selector.setMRMLScene(scene)
    seen = []
    selector.connect("currentNodeChanged(vtkMRMLNode*)", seen.append)
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    scene.RemoveNode(node)
    selector.setMRMLScene(None)
    assert seen == [node, None]


def test_wrong_signal_signatures_are_refused(qt, selector):
    with pytest.raises(ValueError, match="no signal"):
        selector.connect("currentNodeChanged(vtkMRMLNode)", print)
    with pytest.raises(ValueError, match="no signal"):
        qt.QPushButton().connect("clicked(int)", print)
    with pytest.raises(ValueError, match="no signal"):
        qt.QCheckBox().connect("checkStateChanged(Qt::CheckState)", print)


def test_signal_arguments_are_dropped_or_fill_defaults(qt):
    button, seen = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda: seen.append("dropped"))
    button.connect("clicked(bool)", lambda value="default": seen.append(value))
    button.connect("clicked()", lambda value="default": seen.append(value))
    button.click()
    assert sorted(seen, key=str) == [False, "default", "dropped"]


def test_an_error_in_a_slot_fails_the_test(qt, desktop):
    button = qt.QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    with pytest.raises(ZeroDivisionError):
        desktop.wait_until(lambda: True)


def test_pyside_habits_are_refused(qt):
    assert qt.Qt.Checked == 2
    with pytest.raises(AttributeError, match="no scope"):
        qt.Qt.CheckState  # noqa: B018
    with pytest.raises(TypeError):
        qt.QLabel(text="keyword")
    with pytest.raises(TypeError, match="paths as str"):
        qt.QIcon(Path("icon.png"))
    assert not hasattr(qt, "Signal")
    assert not hasattr(slicer.app, "exec")
