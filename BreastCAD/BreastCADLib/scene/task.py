"""Long work in short steps, so that the application stays responsive and the work can be cancelled."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, Generic

from BreastCADLogic.files.output import explained
from BreastCADLogic.worker.process import Given, Progressed, Result, Steps, Worker, WorkerFault as WorkerFault

from .nodes import isInScene
from .state import Case

WAIT_POLL_S = 0.005


class Cancelled(Exception):
    """The task was stopped before it changed anything."""


class Task(Generic[Result]):
    """Advances whenever `poll` is called: by the panel's timer, or by `wait`."""

    def __init__(self, steps: Steps[Result], worker: Worker, case: Case | None) -> None:
        self.shareDone = 0.0
        self.step = "Starting"
        self.done = False
        self.error: Exception | None = None
        self._steps, self._worker, self._case = steps, worker, case
        self._inputs = case.inputNodes() if case else []
        self._result: Result

    def wait(self) -> Result:
        """Block until the task ends, and return its result or raise its error."""
        try:
            while not self.poll():
                time.sleep(WAIT_POLL_S if self._worker.job else 0)
        finally:
            self.cancel("Interrupted.")
        if self.error:
            raise self.error
        return self._result

    def poll(self) -> bool:
        """Do a little of the work. Returns whether the task has ended."""
        # A step can run the event loop, for example by changing the layout, and so the panel's timer.
        if self.done or getattr(self._steps, "gi_running", False):
            return self.done
        try:
            if not all(map(isInScene, self._inputs)):
                raise Cancelled("Cancelled, because one of its inputs was deleted.")
            match next(self._steps):
                case Progressed(shareDone, step):
                    self.shareDone, self.step = shareDone, step
                case str(step):
                    self.step = step
            self._inputs = self._case.inputNodes() if self._case else []
        except StopIteration as end:
            self.done, self._result = True, end.value
        except Exception as error:
            self._fail(explained(error) if isinstance(error, OSError) else error)
        return self.done

    def cancel(self, reason: str = "Cancelled.") -> None:
        if not self.done:
            self._fail(Cancelled(reason))

    def _fail(self, error: Exception) -> None:
        self.done, self.error = True, error
        self._steps.close()


def asTask(
    method: Callable[Concatenate[Any, Given], Steps[Result]],
) -> Callable[Concatenate[Any, Given], Task[Result]]:
    """Make a method of the logic start its steps as a task, which ends if its case loses an input."""

    @wraps(method)
    def start(logic: Any, /, *given: Given.args, **named: Given.kwargs) -> Task[Result]:
        case = next((each for each in (*given, *named.values()) if isinstance(each, Case)), None)
        logic.refuseIfBusy()
        logic.task = task = Task(method(logic, *given, **named), logic.worker, case)
        logic.onTaskStarted()
        return task

    return start
