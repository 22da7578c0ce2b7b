"""Works the panel as a person would: only through controls that are visible and enabled."""

from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest

from . import desktop, proxy

Qt = QtCore.Qt


class User:
    def __init__(self, widget):
        self.widget, self.panel, self.ui = widget, widget.panel, widget.panel.ui
        self.window = proxy.unwrap(widget.parent)

    @property
    def case(self):
        from BreastCADLib.scene.state import parameters

        return parameters().case

    @property
    def message(self):
        return self.ui.caseMessage.text

    def wait(self):
        desktop.wait_until(lambda: self.panel.isSettled)
        assert "unexpectedly" not in self.message, self.message

    def click(self, control, *paths, wait=True):
        """`paths` answer the file dialogs that follow."""
        desktop.user.paths[:] = paths
        self._usable(control).click()
        assert not desktop.user.paths, "A dialog was expected"
        if wait:
            self.wait()

    def choose(self, control, text):
        """The entry that is `text`, or else the first that contains it."""
        native = self._usable(control)
        box = native if isinstance(native, QtWidgets.QComboBox) else native.findChild(QtWidgets.QComboBox)
        index = (
            box.findText(text)
            if text in self.choices(box)
            else box.findText(text, Qt.MatchFlag.MatchContains)
        )
        assert index >= 0, f"{text} is not among {self.choices(box)}"
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.wait()

    def choices(self, control):
        box = self.native(control)
        return [box.itemText(index) for index in range(box.count())]

    def type(self, control, text, *, wait=True):
        field = self._usable(control)
        field.selectAll()
        field.insert(text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        if wait:
            self.wait()

    def rows(self, control):
        rows = self.native(control)
        return [rows.item(row).text() for row in range(rows.count())]

    def select(self, control, row):
        self._usable(control).setCurrentRow(row)
        self.wait()

    def tick(self, control, row, ticked=True):
        self._usable(control).item(row).setCheckState(
            Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked
        )
        self.wait()

    def field(self, name):
        """The field of a setting, in whichever form has it."""
        sections = (self.panel.exam, self.panel.analysis, self.panel.result)
        forms = [section.form for section in sections if section.form] + self.panel.cohort.forms
        return next(form.fields[name] for form in forms if name in form.fields)

    def read(self, label):
        """A label as it reads on the screen."""
        from PySide6.QtGui import QTextDocumentFragment

        native = self.native(label)
        return QTextDocumentFragment.fromHtml(native.text()).toPlainText() if native.isVisible() else ""

    def open_tab(self, title):
        tabs = self.native("tabs")
        tabs.setCurrentIndex([tabs.tabText(index) for index in range(tabs.count())].index(title))

    def open_phantom(self, modality):
        self.choose("modalityBox", modality)
        self.click("phantomButton")
        return self.case

    def picture(self):
        """The whole panel, however far it is scrolled."""
        from PIL import ImageQt

        QTest.qWait(50)
        return ImageQt.fromqpixmap(self.window.grab()).convert("RGB")

    def native(self, control):
        return proxy.unwrap(getattr(self.ui, control) if isinstance(control, str) else control)

    def _usable(self, control):
        native = self.native(control)
        assert native.isVisible(), f"{native.objectName()} is hidden"
        assert native.isEnabled(), f"{native.objectName()} is disabled: {native.toolTip()}"
        return native
