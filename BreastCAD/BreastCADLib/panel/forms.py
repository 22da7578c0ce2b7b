"""Forms made from the library's declarations of its settings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.options import Option

from ..scene.nodes import Node
from .controls import NOTICE_STYLE, Widget, chosenNode, nodeChoices, setChoices, setText

BLANK = "not stated"


class Form:
    """Calls `onEdit(name, value)` for the user's edits alone, and only with values that parse."""

    def __init__(
        self, holder: Widget, onEdit: Callable[[str, Any], object], act: Callable[..., None]
    ) -> None:
        """`act` runs each of the user's actions, and refreshes the panel after it."""
        self.fields: dict[str, Widget] = {}
        self.invalid: dict[Option, str] = {}
        """Why the text in a field was not accepted. It stays there until it is mended."""
        self._holder, self._onEdit, self._act = holder, onEdit, act
        self._options: list[Option] = []
        self._owner: object = None
        self._shownText: dict[Option, str] = {}
        self._widget: Widget = None

    def setOptions(self, options: Sequence[Option], owner: object = None) -> None:
        """The fields are made anew for other options or another owner, so that no typing carries over."""
        if (list(options), owner) != (self._options, self._owner) or self._widget is None:
            self._options, self._owner, self.invalid, self._shownText = list(options), owner, {}, {}
            if self._widget is not None:
                self._widget.hide()
                self._widget.deleteLater()
            self.fields = {option.name: self._addField(option) for option in options}
            self._widget = qt.QWidget()
            self._layOut().setContentsMargins(0, 0, 0, 0)
            self._holder.layout().addWidget(self._widget)
            self._widget.show()
        self._holder.visible = bool(options)

    def show(
        self, values: Mapping[str, Any], *, hidden: Collection[str] = (), volumes: Sequence[Node] = ()
    ) -> None:
        """`volumes` are offered in place of a file of the exam."""
        for option in self._options:
            value, field = values.get(option.name, option.default), self.fields[option.name]
            for widget in self._rows[option]:
                widget.visible = option.name not in hidden or option in self.invalid
            if option.kind == "path":
                isNode = isinstance(value, slicer.vtkMRMLNode)
                own = nodeChoices([value]) if isNode else {str(value): Path(value).name} if value else {}
                setChoices(field, {"": "None"} | own | nodeChoices(volumes), next(iter(own), ""))
            elif field.inherits("QCheckBox"):
                field.checked = bool(value)
            elif field.inherits("QComboBox"):
                setChoices(field, _choices(option, BLANK), _text(value))
            elif option not in self.invalid and self._shownText.get(option) != _text(value):
                field.text = self._shownText[option] = _text(value)
                field.setCursorPosition(0)
        setText(self._notice, " ".join(self.invalid.values()))

    def finishTyping(self) -> None:
        """In macOS's own style a button takes no focus, so a click on it does not end the typing."""
        for option in list(self._shownText):
            self._onTyped(option)

    def _layOut(self) -> Widget:
        layout, self._notice, self._rows = qt.QFormLayout(self._widget), qt.QLabel(), {}
        layout.setVerticalSpacing(2)
        layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        layout.setRowWrapPolicy(qt.QFormLayout.WrapLongRows)
        for option in self._options:
            label, row = self._rows[option] = qt.QLabel(f"{option.title}:"), self._withBrowsing(option)
            label.toolTip = row.toolTip = option.help
            layout.addRow(label, row)
        self._notice.textFormat, self._notice.wordWrap = qt.Qt.PlainText, True
        self._notice.styleSheet = NOTICE_STYLE
        layout.addRow(self._notice)
        return layout

    def _addField(self, option: Option) -> Widget:
        if option.kind == "switch" and option.default is not None:
            field = qt.QCheckBox()
            field.connect("clicked(bool)", lambda checked: self._edit(option, checked))
        elif option.kind in ("choice", "switch", "path"):
            field = self._addBox(option)
        else:
            field = qt.QLineEdit()
            field.connect("editingFinished()", lambda: self._onTyped(option))
        return field

    def _addBox(self, option: Option) -> Widget:
        box = qt.QComboBox()
        box.objectName, box.toolTip = option.name, option.help
        box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        box.connect(
            "activated(int)", lambda: self._edit(option, chosenNode(box) or option.parse(box.currentData))
        )
        return box

    def _withBrowsing(self, option: Option) -> Widget:
        if option.kind != "path":
            return self.fields[option.name]
        row, button = qt.QWidget(), qt.QToolButton()
        button.text = "…"
        button.connect("clicked()", lambda: self._onBrowse(option))
        layout = qt.QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.fields[option.name])
        layout.addWidget(button)
        return row

    def _edit(self, option: Option, value: Any) -> None:
        self._act(lambda: self._onEdit(option.name, value))

    def _onBrowse(self, option: Option) -> None:
        if path := qt.QFileDialog.getOpenFileName(self._widget, option.title):
            self._edit(option, Path(path))

    def _onTyped(self, option: Option) -> None:
        # Shown values are rounded, so merely leaving a field is no edit. Nor is text typed for another owner.
        if option in self._shownText:
            text = self.fields[option.name].text
            if text != self._shownText[option] or option in self.invalid:
                self._act(lambda: self._accept(option, text))

    def _accept(self, option: Option, text: str) -> None:
        try:
            value = option.parse(text)
        except InputError as problem:
            self.invalid[option] = str(problem)
        else:
            self.invalid.pop(option, None)
            del self._shownText[option]
            self._onEdit(option.name, value)


class FindingsForm(Form):
    """The reader's findings for one lesion, two to a row, with the computer's suggestions told apart."""

    _addField = Form._addBox

    def showFindings(self, stated: Mapping[str, Any], suggested: Mapping[str, str]) -> None:
        for option in self._options:
            value, box = stated.get(option.name, option.default), self.fields[option.name]
            choices = _choices(option, f"{suggested[option.name]}?" if option.name in suggested else BLANK)
            setChoices(box, {key: f"{option.title}: {text}" for key, text in choices.items()}, _text(value))
            font = box.font
            font.setItalic(value is None)
            box.font = font

    def _layOut(self) -> Widget:
        layout = qt.QGridLayout(self._widget)
        layout.setSpacing(2)
        for index, box in enumerate(self.fields.values()):
            layout.addWidget(box, *divmod(index, 2))
        for column in range(2):
            texts = [
                each.title + word for each in self._options[column::2] for word in (*each.choices, BLANK)
            ]
            layout.setColumnStretch(column, 8 + max(map(len, texts), default=0))
        return layout


def _choices(option: Option, blank: str) -> dict[str, str]:
    words = {word: word for word in option.choices or ("no", "yes")}
    return {"": blank} | words if option.default is None else words


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
