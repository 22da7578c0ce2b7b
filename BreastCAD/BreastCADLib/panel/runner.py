"""Drives the logic's tasks from a timer, and shows their progress and their outcome."""

from collections.abc import Callable
from functools import partial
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
    then: Callable[[Any], object] | None
    isCheck: bool
    tab: int


class Runner:
    """Messages stay in the panel: Slicer's error dialog would log them, and a file can name a patient."""

    def __init__(self, logic: Logic, ui: Any, onChange: Callable[[], None]) -> None:
        self.message, self.isProblem = "", False
        self._logic, self._tabs, self._onChange = logic, ui.tabs, onChange
        parts = "Progress", "CancelButton", "Message"
        self._bars = [[getattr(ui, tab + part) for part in parts] for tab in TABS]
        self._messageTab = 0
        self._running: _Order | None = None
        self._queued: list[tuple[Callable[[], object], _Order]] = []
        self.timer = qt.QTimer()
        self.timer.interval = POLL_MS
        self.timer.connect("timeout()", self._poll)
        for _, cancelButton, _ in self._bars:
            cancelButton.connect("clicked()", self._onCancel)
        logic.onTaskStarted = self._onTaskStarted

    @property
    def isIdle(self) -> bool:
        return not (self._running or self._queued)

    @property
    def blocker(self) -> str:
        """Why no job can start. Checking an exam is no reason: a click that ends some typing must count."""
        orders = [self._running, *(order for _, order in self._queued)]
        isWorking = any(order and not order.isCheck for order in orders)
        return "Wait for the running job, or cancel it." if isWorking else ""

    def run(
        self,
        start: Callable[[], Task[Any]],
        then: Callable[[Any], object] | None = None,
        isCheck: bool = False,
    ) -> None:
        """Start a task once those before it have ended. `then` gets its result."""
        self._queued.append((start, _Order(then, isCheck, self._tabs.currentIndex)))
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
            self._queued.clear()
            self.tell(str(reason))
        finally:
            self._onChange()

    def tell(self, message: str, *, isProblem: bool = False) -> None:
        self.message, self.isProblem = message, isProblem

    def show(self, sceneProblem: str, shownElsewhere: str) -> None:
        """A message appears on the tab of its action, and a problem of the scene on the first."""
        for tab, (progress, cancelButton, label) in enumerate(self._bars):
            progress.visible = cancelButton.visible = not self.isIdle
            texts = [self.message] if tab == self._messageTab else []
            if tab == 0:
                texts = [text for text in dict.fromkeys([*texts, sceneProblem]) if text != shownElsewhere]
            label.styleSheet = NOTICE_STYLE if sceneProblem or self.isProblem else ""
            setText(label, "\n".join(texts).strip())

    def _startNext(self) -> None:
        while self._queued and not self._running:
            start, order = self._queued.pop(0)
            self.act(partial(self._start, start, order), order.tab)

    def _start(self, start: Callable[[], object], order: _Order) -> None:
        start()
        self._running = order

    def _onTaskStarted(self) -> None:
        """Also for tasks that a script starts."""
        self._running = _Order(None, False, self._tabs.currentIndex)
        self.timer.start()

    def _onCancel(self) -> None:
        self._logic.cancel()
        self._poll()

    def _poll(self) -> None:
        order, task = self._running, self._logic.task
        if not (order and task):
            return
        if not task.poll():
            for progress, _, _ in self._bars:
                progress.value, progress.format = round(100 * task.shareDone), task.step
            return
        self.timer.stop()
        self._running = None
        self.act(lambda: order.then(task.wait()) if order.then else task.wait(), order.tab)
        self._startNext()
