"""Drives the logic's tasks from a timer, and shows their progress and their outcome."""

from collections.abc import Callable
from typing import Any, NamedTuple

import qt

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.output import explained

from ..scene.logic import Logic
from ..scene.task import Cancelled, Task, WorkerFault
from .controls import NOTICE_STYLE, setText

POLL_MS = 15
TABS = ("case", "compare", "cohort")


class _Order(NamedTuple):
    start: Callable[[], object]
    then: Callable[[Any], object] | None
    isCheck: bool
    tab: int


class Runner:
    """Messages stay in the panel: Slicer's error dialog would log them, and a file can name a patient."""

    def __init__(self, logic: Logic, ui: Any, onChange: Callable[[], None]) -> None:
        self.message, self.isProblem = "", False
        self._logic, self._tabs, self._onChange = logic, ui.tabs, onChange
        self._bars = [
            [getattr(ui, tab + part) for part in ("Progress", "CancelButton", "Message")] for tab in TABS
        ]
        self._messageTab = 0
        self._orders: list[_Order] = []
        """The first is running, and the others wait for it."""
        self.timer = qt.QTimer()
        self.timer.interval = POLL_MS
        self.timer.connect("timeout()", self._poll)
        for _, cancelButton, _ in self._bars:
            cancelButton.connect("clicked()", self._onCancel)
        logic.onTaskStarted = self._onTaskStarted

    @property
    def isIdle(self) -> bool:
        return not self._orders

    @property
    def blocker(self) -> str:
        """Why no job can start. Checking an exam is no reason: a click that ends some typing must count."""
        return (
            "" if all(order.isCheck for order in self._orders) else "Wait for the running job, or cancel it."
        )

    def run(
        self,
        start: Callable[[], Task[Any]],
        then: Callable[[Any], object] | None = None,
        isCheck: bool = False,
    ) -> None:
        """Start a task once those before it have ended. `then` gets its result."""
        self._orders.append(_Order(start, then, isCheck, self._tabs.currentIndex))
        self._startNext()

    def act(self, action: Callable[[], object], tab: int | None = None) -> None:
        """Run a user's action. It clears the last message, and the panel is refreshed after it."""
        self.tell("")
        self._messageTab = self._tabs.currentIndex if tab is None else tab
        try:
            action()
        except (InputError, OSError) as problem:
            self.tell(str(explained(problem) if isinstance(problem, OSError) else problem), isProblem=True)
        except WorkerFault as fault:
            self.tell(
                f"BreastCAD failed unexpectedly. Earlier results are unchanged.\n{fault}", isProblem=True
            )
        except Cancelled as reason:
            self._orders.clear()
            self.tell(str(reason))
        finally:
            self._onChange()

    def tell(self, message: str, *, isProblem: bool = False) -> None:
        self.message, self.isProblem = message, isProblem

    def show(self, sceneProblem: str, shownElsewhere: str) -> None:
        """A message appears on the tab of its action, and a problem of the scene on the first."""
        for tab, (progress, cancelButton, label) in enumerate(self._bars):
            progress.visible = cancelButton.visible = not self.isIdle
            problem, own = sceneProblem * (tab == 0), self.message * (tab == self._messageTab)
            label.styleSheet = NOTICE_STYLE if problem or self.isProblem else ""
            setText(label, "" if (problem or own) == shownElsewhere else problem or own)

    def _startNext(self) -> None:
        while self._orders and not self.timer.isActive():
            order = self._orders[0]
            try:
                self.act(order.start, order.tab)
            finally:
                if not self.timer.isActive():  # It was refused.
                    self._orders.remove(order)
                    self._onChange()

    def _onTaskStarted(self) -> None:
        """Also for tasks that a script starts."""
        self._orders = self._orders or [_Order(lambda: None, None, False, self._tabs.currentIndex)]
        self.timer.start()

    def _onCancel(self) -> None:
        self._logic.cancel()
        self._poll()

    def _poll(self) -> None:
        if not (self._orders and (task := self._logic.task)):
            return
        if not task.poll():
            for progress, _, _ in self._bars:
                progress.value, progress.format = round(100 * task.shareDone), task.step
            return
        self.timer.stop()
        order = self._orders.pop(0)
        self.act(lambda: order.then(task.wait()) if order.then else task.wait(), order.tab)
        self._startNext()
