"""What the panel's sections share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt

from BreastCADLogic.core.errors import InputError

from ..scene import views
from ..scene.state import Case, parameters
from .controls import Widget
from .forms import Form

if TYPE_CHECKING:
    from .panel import Panel

MODEL_FILES = "BreastCAD model (*.json)"
_SIGNALS = {"QComboBox": "activated(int)", "QListWidget": "itemChanged(QListWidgetItem*)"}


class Section:
    """A method such as `onAnalyzeButton` is called when the user works the widget of that name."""

    def __init__(self, panel: "Panel") -> None:
        self.panel, self.ui, self.logic, self.runner = panel, panel.ui, panel.logic, panel.runner
        self.forms: list[Form] = []
        for name, widget in vars(self.ui).items():
            if handler := getattr(self, f"on{name[:1].upper()}{name[1:]}", None):
                self.on(widget, _SIGNALS.get(widget.className(), "clicked()"), handler)
        self.setUp()

    def setUp(self) -> None:
        """Add the section's forms and its own state."""

    def refresh(self, case: Case | None) -> None:
        """Make the widgets say what the scene says."""
        raise NotImplementedError

    @property
    def case(self) -> Case:
        """For handlers, whose controls are enabled only while there is a case."""
        case = parameters().case
        assert case
        return case

    def on(self, widget: Widget, signal: str, handler: Callable[[], object]) -> None:
        widget.connect(signal, lambda: self.runner.act(handler))

    def enable(self, button: Widget, *needs: tuple[object, str]) -> None:
        """Each need is a condition and what to say without it. Once all are met, it says what it does."""
        missing = self.runner.blocker or next((reason for isMet, reason in needs if not isMet), "")
        button.enabled, button.toolTip = not missing, missing or button.whatsThis

    def addForm(self, holder: Widget, onEdit: Callable[[str, Any], object], kind: type[Form] = Form) -> Any:
        self.forms.append(kind(holder, onEdit, self.runner.act))
        return self.forms[-1]

    def checkTyping(self) -> None:
        for form in self.forms:
            form.finishTyping()
            for reason in form.invalid.values():
                raise InputError(reason)

    def showSlices(self) -> None:
        """A projection has no depth to mark, to jump to or to lay a map on."""
        if not views.isShown(self.case) or views.showsProjection(self.case):
            self.logic.show(self.case, self.panel.selected)

    def askForFolder(self, title: str) -> str:
        return qt.QFileDialog.getExistingDirectory(self.panel.widget, title)

    def askForFile(self, title: str, kinds: str = "") -> str:
        return qt.QFileDialog.getOpenFileName(self.panel.widget, title, "", kinds)

    def askForExam(self, title: str, *, isFolder: bool) -> list[str]:
        if isFolder:
            return [folder] if (folder := self.askForFolder(title)) else []
        return list(qt.QFileDialog.getOpenFileNames(self.panel.widget, title))
