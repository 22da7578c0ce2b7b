"""Small things that the panel does to its widgets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import qt
import slicer

from ..scene.nodes import Node, plainName

Widget = Any
"""A PythonQt wrapper, which carries no types."""
MOST_ROWS_SHOWN = 6
LEAST_WIDTH_IN_LETTERS = 58
LAYOUT_DEPTH = 10
NOTICE_STYLE = "color: #5c3b00; background-color: #ffe9b8; border-radius: 3px; padding: 4px;"
"""Sets both colours, so that it reads in Slicer's light and dark styles alike."""


@contextmanager
def silenced(widget: Widget) -> Iterator[None]:
    wasBlocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(wasBlocked)


def setChoices(box: Widget, choices: Mapping[str, str], selected: str | None) -> None:
    """Fill a combo box with texts by their keys. An open list is left alone unless it must change."""
    if [(box.itemData(index), box.itemText(index)) for index in range(box.count)] != list(choices.items()):
        box.clear()
        for key, text in choices.items():
            box.addItem(text, key)
    box.setCurrentIndex(max(box.findData(selected or ""), 0))


def setRows(listWidget: Widget, texts: Sequence[str], ticks: Sequence[bool] = ()) -> None:
    """An empty list takes no room."""
    with silenced(listWidget):
        if listWidget.count != len(texts):
            listWidget.clear()
            listWidget.addItems(list(texts))
        for row, text in enumerate(texts):
            listWidget.item(row).setText(text)
            listWidget.item(row).setToolTip(f"<p>{escape(text)}</p>")
            if ticks:
                listWidget.item(row).setCheckState(qt.Qt.Checked if ticks[row] else qt.Qt.Unchecked)
    listWidget.visible = bool(texts)
    if shownRows := min(len(texts), MOST_ROWS_SHOWN):
        listWidget.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
        listWidget.setFixedHeight(shownRows * listWidget.sizeHintForRow(0) + 2 * listWidget.frameWidth + 2)


def ticked(listWidget: Widget, items: Sequence[Any]) -> list[Any]:
    """Those of `items`, one for each row, whose rows are ticked."""
    return [item for row, item in enumerate(items) if listWidget.item(row).checkState() == qt.Qt.Checked]


def setText(label: Widget, text: str) -> None:
    """An empty label takes no room."""
    label.text, label.visible = text, bool(text)


def nodeChoices(nodes: Sequence[Node]) -> dict[str, str]:
    """Names by ID. Only namesakes show their tags."""
    names = {node: plainName(node) for node in nodes}
    counts = Counter(names.values())
    return {node.GetID(): name if counts[name] == 1 else node.GetName() for node, name in names.items()}


def chosenNode(box: Widget) -> Node:
    return slicer.mrmlScene.GetNodeByID(box.currentData or "")


def openInBrowser(path: object) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


class SizeKeeper(qt.QObject):
    """Keeps the panel's width steady, and its height enough for its text.

    Slicer's module panel widens for whatever asks, and once a module has been left it never asks again how
    tall its wrapped text is.
    """

    def keep(self, root: Widget) -> None:
        # A collapsible section would otherwise demand the width of its longest sentence.
        for widget in (root, *slicer.util.findChildren(root, className="ctkCollapsibleButton")):
            widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        root.minimumWidth = LEAST_WIDTH_IN_LETTERS * root.fontMetrics().averageCharWidth()
        root.installEventFilter(self)

    def eventFilter(self, root: Widget, event: Widget) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            root.minimumHeight = max(root.layout().totalHeightForWidth(root.width), 0)
        return False


def reveal(root: Widget, last: Widget) -> None:
    """Scroll Slicer's module panel to the top of `root`, and further if `last` needs it."""
    area = root
    while area and not area.inherits("QScrollArea"):
        area = area.parent()
    if area and last.visible:
        for _ in range(LAYOUT_DEPTH):  # Each layout tells the one above it in an event of its own.
            qt.QApplication.sendPostedEvents(None, qt.QEvent.LayoutRequest)
        area.verticalScrollBar().value = root.mapTo(area.widget(), qt.QPoint(0, 0)).y()
        area.ensureWidgetVisible(last, 0, 4)
