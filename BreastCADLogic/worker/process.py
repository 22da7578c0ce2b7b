"""Starts the worker, hands it jobs and takes its replies, without waiting for them.

Jobs go down a pipe, and the worker ends when that pipe closes, whether Slicer cancelled, quit or crashed.
Events come back through a file, because Slicer's Python has no working threads with which to wait on a pipe.
Both are pickles, which pass only between these two processes. The voxels of a reply follow it through a
second pipe, straight into the memory that Slicer will show.
"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import IO, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

EVENTS_FILE = "events"
VOXELS_FOLLOW = b"BreastCAD voxels\n"
"""Sets them apart from anything that Slicer's launcher has printed."""
PACKAGE_ROOT = Path(__file__).parents[2]
_ENDING_S = 2
_BUSY_S = 0.05
Result = TypeVar("Result")
Given = ParamSpec("Given")


class WorkerFault(RuntimeError):
    """An error in the child process that is not the input's fault. The message holds its traceback."""


class Progressed(NamedTuple):
    share_done: float
    step: str


Steps = Generator[Progressed | str | None, None, Result]
"""Work that yields often, to let the application breathe: its progress, the title of a step, or nothing."""


class Packer(pickle.Pickler):
    """Leaves the voxels of images out of the pickle, and adds them to `arrays`."""

    arrays: list[np.ndarray]

    def persistent_id(self, part: Any) -> Any:
        if not (isinstance(part, np.ndarray) and part.ndim >= 3 and part.size):
            return None
        self.arrays.append(part)
        return part.shape, part.dtype.str


class _Unpacker(pickle.Unpickler):
    """Gives each image an array that is yet to be filled, and adds it to `arrays`."""

    arrays: list[np.ndarray]

    def persistent_load(self, shape_and_type: Any) -> np.ndarray:
        self.arrays.append(np.empty(*shape_and_type))
        return self.arrays[-1]


def next_message(stream: IO[bytes]) -> bytes | None:
    """The next pickled bytes, or None if the stream ends before they do."""
    with suppress(EOFError, pickle.UnpicklingError):
        return pickle.load(stream)
    return None


class Worker:
    """One child process, started by the first job at the latest, and a folder that only this user reads."""

    def __init__(self) -> None:
        self.process: Any = None
        self.job = ""
        """The name of the job whose reply is awaited, if any."""
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="BreastCAD-", ignore_cleanup_errors=True)
        return Path(self._folder.name)

    def start(self, *modalities: str) -> None:
        """Unless it is running. Until its first job, it imports what these modalities will need."""
        if self.process and self.process.poll() is None:
            return
        self._end_process()
        # Outside the folder, which on Windows the worker could not delete with this file open in it.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", __package__, self.folder, *modalities],
            cwd=PACKAGE_ROOT,  # `-m` looks there, whatever Slicer's launcher does to PYTHONPATH.
            # Libraries' own temporary files, such as an unpacked archive, then go when this folder goes.
            env=os.environ | {"TMPDIR": str(self.folder), "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            start_new_session=True,  # Ctrl-C in Slicer's terminal must not kill it before it has tidied up.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def run(
        self, method: Callable[Concatenate[Any, Given], Result], *given: Given.args, **named: Given.kwargs
    ) -> Steps[Result]:
        """Call one of `Jobs` in the child process, one at a time. Returns its reply or raises its error."""
        self.start()
        try:
            self.job = method.__name__
            reply, arrays = yield from self._reply_to(methodcaller(self.job, *given, **named))
            self.job = ""
            yield from self._fill(arrays)
        except BaseException:
            self.stop()  # Or the next job would take this one's reply for its own.
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        """End the process and all that it started, and delete the folder. The next job starts afresh."""
        self._end_process()
        if self._folder:
            self._folder.cleanup()
        self._folder, self.job = None, ""

    def _reply_to(self, job: methodcaller) -> Steps[tuple[Any, list[np.ndarray]]]:
        with (self.folder / EVENTS_FILE).open("w+b") as events:
            with suppress(OSError):  # It has died, which is reported below.
                self.process.stdin.write(pickle.dumps(pickle.dumps(job)))
                self.process.stdin.flush()
            event, read_up_to = None, 0
            while self.process.poll() is None:
                yield event
                events.seek(read_up_to)
                while message := next_message(events):
                    unpacker, read_up_to = _Unpacker(io.BytesIO(message)), events.tell()
                    unpacker.arrays = []
                    if not isinstance(event := unpacker.load(), Progressed):
                        return event, unpacker.arrays
        raise self._death()

    def _fill(self, arrays: list[np.ndarray]) -> Steps[None]:
        if arrays and not any(line.endswith(VOXELS_FOLLOW) for line in self.process.stdout):
            raise self._death()
        pause_at = time.monotonic() + _BUSY_S
        for plane in (plane for array in arrays for plane in array):
            if self.process.stdout.readinto(plane.data) != plane.nbytes:
                raise self._death()
            if time.monotonic() > pause_at:
                yield "Loading the images"
                pause_at = time.monotonic() + _BUSY_S

    def _death(self) -> WorkerFault:
        code = self.process.wait()
        self._output.seek(0)
        output = self._output.read()[-2000:].decode(errors="replace")
        return WorkerFault(
            f"{output}\nThe background process ended with code {code}, perhaps for lack of memory."
        )

    def _end_process(self) -> None:
        if self.process:
            try:
                self.process.communicate(timeout=_ENDING_S)
            except subprocess.TimeoutExpired:
                self.process.kill()
            self._output.close()
            self.process = None
