"""The panel and the views as Slicer lays them out at 1080p."""

import re
import time

import numpy as np
import pytest
import qt
import slicer

from BreastCADLib.scene import lesions, maps, views
from BreastCADLib.scene.volumes import flipRasLps
from BreastCADLogic.modalities import load_modality, modality_names
from Testing.host.slice_view import SliceView
from Testing.panel.test_case import small_case


def settled(user):
    for _ in range(5):  # Each layout asks the next in an event of its own.
        user.wait()
        time.sleep(0.05)


def is_in_view(widget):
    return widget.visible and widget.visibleRegion().boundingRect().size() == widget.size


def table_view():
    return slicer.app.layoutManager().tableWidget(0).tableView()


def table_rows():
    model = table_view().model()
    return [[model.data(model.index(row, column)) for column in range(3)] for row in range(model.rowCount())]


@pytest.mark.parametrize("modality", modality_names())
def test_the_answer_is_in_view_and_the_width_stays(user, window, modality):
    settled(user)
    dock = slicer.util.findChild(window, "PanelDockWidget")
    width = dock.width
    case = user.open_phantom(load_modality(modality).title)
    for module in ("Data", "BreastCAD"):
        slicer.util.selectModule(module)
    for _ in range(2):
        user.click("analyzeButton")
    settled(user)
    ui = user.ui
    assert (dock.width, ui.examSection.collapsed) == (width, True)
    fields = [user.field(option.name) for option in case.optionsFor("lesion")]
    controls = [ui.lesionList, ui.analyzeButton, ui.scoreLabel, *fields, ui.overlayBox, ui.dicomButton]
    assert [each.name for each in controls if not is_in_view(each)] == []
    assert all(field.height >= field.minimumSizeHint.height() for field in fields)
    for label in (ui.scoreLabel, ui.rulesLabel):
        assert not label.visible or label.height >= label.heightForWidth(label.width)

    table = table_view()
    assert all(table.columnWidth(column) >= table.sizeHintForColumn(column) for column in range(2))
    assert table.columnWidth(0) + table.columnWidth(1) < table.viewport().width
    values = [row[1] for row in table_rows()]
    assert values
    assert not [text for text in values if "nan" in text or re.search(r"\.\d*[1-9]\d{4}", text)]

    name = lesions.chosenLesions(case)[0].name
    case.leftOut = [name]
    user.wait()
    assert "OUT OF DATE" in table.model().headerData(0, qt.Qt.Horizontal)
    user.open_tab("Cohort")
    settled(user)
    assert dock.width == width


def test_an_exam_is_shown_whole_in_a_layout_that_is_new(user, window):
    user.open_phantom("Ultrasound")
    case = small_case(user)
    user.choose("plotBox", "cursor")
    settled(user)
    for name in ("Red", "Yellow", "Green"):
        view = SliceView(name)
        pixels = np.array([view.pixel_of(corner) for corner in flipRasLps(case.grid(0).corners_lps())])
        shares = np.ptp(pixels, axis=0) / view.window.GetSize()
        assert shares.max() == pytest.approx(1, abs=0.02)

    view.node.SetFieldOfView(*np.multiply(view.node.GetFieldOfView(), (0.5, 0.5, 1)))
    window.setFixedSize(1700, 1010)
    settled(user)
    assert np.ptp(
        [view.pixel_of(each) for each in flipRasLps(case.grid(0).corners_lps())], axis=0
    ).max() > 1.3 * min(view.window.GetSize()), "The user's zoom stays"


def test_a_legend_is_small_titled_and_leaves_with_its_map(user, window):
    case = user.open_phantom("Ultrasound")
    user.click("analyzeButton")
    settled(user)
    view = SliceView()
    manager = (
        slicer.app.layoutManager()
        .sliceWidget("Red")
        .sliceView()
        .displayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
    )
    for entry in case.results["maps"]:
        views.showOverlay(case, entry["name"])
        view.picture()
        legend = maps.legendOf(maps.mapNode(case, entry["name"]))
        actor = manager.GetColorLegendActor(legend)
        assert actor.GetVisibility()
        assert entry["title"].split()[0] in actor.GetTitle()
        assert actor.GetTitleTextProperty().GetFontSize() <= 24
        view.logic.GetSliceCompositeNode().SetForegroundVolumeID(None)
        view.logic.GetSliceCompositeNode().SetLabelVolumeID(None)
        user.wait()
        assert not actor.GetVisibility()
