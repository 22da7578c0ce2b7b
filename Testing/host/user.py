"""Works the panel as a person would: only through controls that are visible and enabled."""

import html
import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import qt
import slicer
import slicer.packaging

TIMEOUT_S = 600


class User:
    """It answers file dialogs and the question about packages itself, and opens no browser."""

    def __init__(self, widget, monkeypatch):
        self.widget, self.panel, self.ui = widget, widget.panel, widget.panel.ui
        self.opened, self.asked_to_install = [], 0
        self.consents, self.packages_missing = True, False
        self.has_views = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode") is not None
        self._paths, self._errors = [], []
        dialogs = dict.fromkeys(("getOpenFileName", "getSaveFileName", "getExistingDirectory"), self._answer)
        monkeypatch.setattr(qt, "QFileDialog", SimpleNamespace(**dialogs, getOpenFileNames=self._answer))
        browser = SimpleNamespace(openUrl=lambda url: self.opened.append(Path(url.toLocalFile())))
        monkeypatch.setattr(qt, "QDesktopServices", browser)
        monkeypatch.setattr(slicer.packaging, "pip_check", lambda _: not self.packages_missing)
        monkeypatch.setattr(slicer.packaging, "pip_ensure", self._install)
        # What a slot or an observer raises is only printed.
        monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: self._errors.append(error))

    @property
    def case(self):
        from BreastCADLib.scene.state import parameters

        return parameters().case

    @property
    def message(self):
        tabs = self.ui.tabs
        return getattr(self.ui, f"{tabs.tabText(tabs.currentIndex).lower()}Message").text

    @property
    def clipboard(self):
        return qt.QApplication.clipboard().text()

    def wait(self):
        """Until the panel has nothing left to do."""
        deadline_s = time.monotonic() + TIMEOUT_S
        while True:
            slicer.app.processEvents()
            if self._errors:
                raise self._errors.pop()
            if self.panel.isSettled:
                break
            assert time.monotonic() < deadline_s, "Timed out"
            time.sleep(0.01)
        assert "unexpectedly" not in self.message, self.message

    def click(self, control, *paths, wait=True):
        """`paths` answer the file dialogs that follow."""
        self._paths[:] = paths
        self._usable(control).click()
        assert not self._paths, "A dialog was expected"
        if wait:
            self.wait()

    def choose(self, control, text):
        """The entry that is `text` after any title, or else the first that contains it."""
        box = self._usable(control)
        entries = self.choices(box)
        matches = [entry for entry in entries if text in (entry, entry.partition(": ")[2])] or [
            each for each in entries if text in each
        ]
        assert matches, f"{text} is not among {entries}"
        box.setCurrentIndex(entries.index(matches[0]))
        box.activated(box.currentIndex)
        self.wait()

    def choices(self, control):
        box = self._widget(control)
        return [box.itemText(index) for index in range(box.count)]

    def type(self, control, text, *, wait=True):
        field = self._usable(control)
        field.selectAll()
        field.insert(text)
        qt.QApplication.sendEvent(field, qt.QKeyEvent(qt.QEvent.KeyPress, qt.Qt.Key_Return, qt.Qt.NoModifier))
        if wait:
            self.wait()

    def rows(self, control):
        rows = self._widget(control)
        return [rows.item(row).text() for row in range(rows.count)]

    def select(self, control, row):
        self._usable(control).setCurrentRow(row)
        self.wait()

    def tick(self, control, row, ticked=True):
        self._usable(control).item(row).setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)
        self.wait()

    def field(self, name):
        """The field of a setting, in whichever form has it."""
        forms = [form for section in self.panel.sections for form in section.forms]
        return next(form.fields[name] for form in forms if name in form.fields)

    def read(self, label):
        """A label as it reads on the screen, once its section is unfolded."""
        label = self._unfolded(label)
        text = html.unescape(re.sub(r"<[^>]*>", "", label.text.replace("</p>", "\n")))
        return text.replace("\N{NO-BREAK SPACE}", " ") if label.visible else ""

    def open_tab(self, title):
        tabs = self.ui.tabs
        tabs.setCurrentIndex([tabs.tabText(index) for index in range(tabs.count)].index(title))

    def open_phantom(self, modality):
        self.choose("modalityBox", modality)
        self.click("phantomButton")
        return self.case

    def _answer(self, *dialog):
        answer = self._paths.pop(0)
        return [str(path) for path in answer] if isinstance(answer, list) else str(answer)

    def _install(self, requirements, requester):
        if self.packages_missing:
            self.asked_to_install += 1
            if not self.consents:
                raise RuntimeError("User declined package installation")
            self.packages_missing = False

    def _widget(self, control):
        return getattr(self.ui, control) if isinstance(control, str) else control

    def _unfolded(self, control):
        widget = self._widget(control)
        section = widget.parent()
        while section:
            if section.className() == "ctkCollapsibleButton":
                section.collapsed = False
            section = section.parent()
        return widget

    def _usable(self, control):
        if slicer.app.layoutManager() and slicer.util.selectedModule() != "BreastCAD":
            slicer.util.selectModule("BreastCAD")  # Back from Segment Editor.
        if self.panel.runner.isIdle:
            self.wait()  # For the panel to catch up with the scene.
        widget = self._unfolded(control)
        assert widget.visible, f"{widget.name} is hidden"
        assert widget.enabled, f"{widget.name} is disabled: {widget.toolTip}"
        return widget
