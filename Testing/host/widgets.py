"""Stand-ins for the Slicer and CTK classes that the module uses. The proxy shows only their real members."""

import slicer
from PySide6 import QtCore, QtWidgets


class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = QtCore.Signal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    isEntered = False


class ctkCollapsibleButton(QtWidgets.QAbstractButton):
    """A titled bar over its contents, which are hidden while it is collapsed."""

    BAR_HEIGHT = 24
    contentsCollapsed = QtCore.Signal(bool)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._collapsed = False
        self.setContentsMargins(0, self.BAR_HEIGHT, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Preferred)

    def _collapse(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(self.BAR_HEIGHT if collapsed else 2**24 - 1)
        self.contentsCollapsed.emit(collapsed)

    collapsed = QtCore.Property(bool, lambda self: self._collapsed, _collapse)

    def paintEvent(self, event):
        bar = QtWidgets.QStyleOptionButton()
        bar.initFrom(self)
        bar.rect = QtCore.QRect(0, 0, self.width(), self.BAR_HEIGHT)
        painter = QtWidgets.QStylePainter(self)
        painter.drawControl(QtWidgets.QStyle.ControlElement.CE_PushButtonBevel, bar)
        title = f"  {'▸' if self._collapsed else '▾'}  {self.text()}"
        painter.drawText(bar.rect, QtCore.Qt.AlignmentFlag.AlignVCenter, title)


def _stored(kind, name):
    return QtCore.Property(
        kind, lambda self: self.values[name], lambda self, value: self.values.__setitem__(name, value)
    )


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Follows a real scene. As in Slicer, the signal also fires for changes that code or the scene make."""

    currentNodeChanged = QtCore.Signal(object)
    nodeActivated = QtCore.Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes")
    noneEnabled = _stored(bool, "noneEnabled")
    addEnabled = _stored(bool, "addEnabled")
    removeEnabled = _stored(bool, "removeEnabled")
    noneDisplay = _stored(str, "noneDisplay")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.values = {"nodeTypes": [], "noneEnabled": False, "noneDisplay": "None"}
        self.scene = self.node = None
        self.tags = []
        self.box = QtWidgets.QComboBox()
        self.box.currentIndexChanged.connect(self._changed)
        self.box.activated.connect(lambda: self.nodeActivated.emit(self.node))
        QtWidgets.QHBoxLayout(self).addWidget(self.box)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def setMRMLScene(self, scene):
        for tag in self.tags:
            self.scene.RemoveObserver(tag)
        self.scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent) if scene else ()
        self.tags = [scene.AddObserver(event, self._fill) for event in events]
        self._fill()

    def currentNode(self):
        return self.node

    def setCurrentNode(self, node):
        self.box.setCurrentIndex(self.box.findData(node.GetID() if node else ""))

    def _fill(self, *event):
        selected = self.box.currentData()
        with QtCore.QSignalBlocker(self.box):
            self.box.clear()
            if self.noneEnabled:
                self.box.addItem(self.noneDisplay, "")
            for class_name in self.nodeTypes if self.scene else ():
                for node in slicer.util.getNodesByClass(class_name, self.scene):
                    self.box.addItem(node.GetName(), node.GetID())
            self.box.setCurrentIndex(max(self.box.findData(selected), 0))
        self._changed()

    def _changed(self):
        node = self.scene.GetNodeByID(self.box.currentData() or "") if self.scene else None
        if node is not self.node:
            self.node = node
            self.currentNodeChanged.emit(node)


class qMRMLSegmentEditorWidget(qMRMLWidget):
    """Records what Segment Editor was told to show."""

    def __init__(self):
        super().__init__()
        self.shown = {}

    def setSegmentationNode(self, node):
        self.shown = {"segmentation": node}

    def setSourceVolumeNode(self, node):
        assert self.shown, "Slicer refuses a source volume before a segmentation"
        self.shown["volume"] = node

    def setCurrentSegmentID(self, segment_id):
        self.shown["segment"] = segment_id


class qSlicerApplication(QtCore.QObject):
    startupCompleted = QtCore.Signal()

    def pauseRender(self):
        pass

    def resumeRender(self):
        pass

    def processEvents(self):
        QtWidgets.QApplication.processEvents()


class qSlicerScriptedLoadableModule(QtCore.QObject):
    title = helpText = acknowledgementText = path = ""
    categories = contributors = dependencies = ()
    icon = None


LOADABLE_FROM_UI = (qMRMLWidget, ctkCollapsibleButton, qMRMLNodeComboBox)
