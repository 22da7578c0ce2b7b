"""Starts the worker, hands it jobs and reads its replies, without ever blocking the caller."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

JOBS_FILE = "jobs.jsonl"
EVENTS_FILE = "events.jsonl"
OUTPUT_FILE = "output.txt"
PACKAGE_ROOT = Path(__file__).parents[2]
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def windows_kill_command(pid: int) -> list[str]:
    return ["taskkill", "/PID", str(pid), "/T", "/F"]


class Messages:
    """Lines of JSON that one process appends and another reads.

    Nothing is renamed or deleted, which on Windows fails while another process has the file open.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._bytes_read = path, 0

    def send(self, message: Any) -> None:
        with self._path.open("ab") as file:
            file.write(json.dumps(message, default=os.fspath).encode() + b"\n")

    def receive(self) -> list[Any]:
        """Those that have arrived whole since the last call."""
        with self._path.open("rb") as file:
            file.seek(self._bytes_read)
            *lines, unfinished = file.read().split(b"\n")
            self._bytes_read = file.tell() - len(unfinished)
        return [json.loads(line) for line in lines]


class Worker:
    """One child process, started on the first job, and a folder that only this user can read."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @property
    def folder(self) -> Path:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="BreastCAD-", ignore_cleanup_errors=True)
        return Path(self._folder.name)

    def submit(self, job: str, **arguments: Any) -> None:
        """Start a method of `jobs.Jobs`. Only one may run at a time."""
        if self.process is None or self.process.poll() is not None:
            self._start()
        self._jobs.send({"job": job, **arguments})

    def events(self) -> list[dict[str, Any]]:
        """What has happened since the last call: `progress`, then one of `reply`, `refused` and `fault`."""
        assert self.process
        exit_code = self.process.poll()
        events = self._events.receive()
        if exit_code is not None:
            output = (self.folder / OUTPUT_FILE).read_text(encoding="utf-8", errors="replace")
            ending = f"The background process ended with code {exit_code}, perhaps for lack of memory."
            events.append({"fault": f"{output[-2000:]}\n{ending}"})
        return events

    def stop(self) -> None:
        """End the process and all that it started, and delete the folder. The next job starts afresh."""
        if self.process is not None:
            if sys.platform == "win32":
                command = windows_kill_command(self.process.pid)
                subprocess.run(command, check=False, capture_output=True, creationflags=_NO_WINDOW)
            else:
                # Not SIGKILL: a process pool's tracker outlives SIGTERM just long enough to free semaphores.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait()
            self.process = None
        if self._folder is not None:
            self._folder.cleanup()
            self._folder = None

    def _start(self) -> None:
        for name in (JOBS_FILE, EVENTS_FILE):
            (self.folder / name).write_bytes(b"")
        self._jobs, self._events = Messages(self.folder / JOBS_FILE), Messages(self.folder / EVENTS_FILE)
        # Libraries' own temporary files, such as an unpacked archive, then go when this folder goes.
        environment = os.environ | {"TMPDIR": str(self.folder)}
        with (self.folder / OUTPUT_FILE).open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __package__, self.folder, str(os.getpid())],
                cwd=PACKAGE_ROOT,  # `-m` looks there, whatever Slicer's launcher does to PYTHONPATH.
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=_NO_WINDOW,
            )
