"""`python -m BreastCADLogic.worker FOLDER [MODALITY...]` runs the jobs on its input, until that closes.

It stays alive between jobs, so that a second click pays neither for imports nor for reading the exam.
"""

import importlib
import io
import os
import pickle
import pkgutil
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import IO

import numpy as np

from ..core.errors import InputError
from .process import EVENTS_FILE, VOXELS_FOLLOW, Packer, Progressed, WorkerFault, next_message

CLEAN_UP_S = 10
PIPE_BYTES = 2**20


def listen(pipe: IO[bytes], waiting: SimpleQueue[bytes], folder: Path) -> None:
    """When the pipe closes, even in the middle of a job, leave neither the patient's pixels nor a process."""
    try:
        while job := next_message(pipe):
            waiting.put(job)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def serve(waiting: SimpleQueue[bytes], folder: Path, voxels: IO[bytes]) -> None:
    from .jobs import Jobs

    def tell(event: object) -> list[np.ndarray]:
        packer = Packer(message := io.BytesIO())
        packer.arrays = []
        packer.dump(event)
        with (folder / EVENTS_FILE).open("r+b") as events:  # Never made anew in a folder that is going.
            events.seek(0, os.SEEK_END)
            events.write(pickle.dumps(message.getvalue()))
        return packer.arrays

    def progress(share_done: float, step: str) -> None:
        tell(Progressed(share_done, step))

    jobs = Jobs(progress)
    while job := waiting.get():
        importlib.invalidate_caches()  # Packages may have been installed since the last job.
        try:
            arrays = tell(pickle.loads(job)(jobs))
        except Exception as error:
            arrays = tell(_for_the_user(error))
        voxels.write(VOXELS_FOLLOW if arrays else b"")
        while arrays:  # Each is let go once it is sent, so that Slicer can use its memory for the next.
            voxels.writelines(np.ascontiguousarray(plane).data for plane in arrays.pop(0))
        voxels.flush()


def warm_up(waiting: SimpleQueue[bytes], modalities: list[str]) -> None:
    """Import while the user chooses an exam, rather than after the click. A job stops it at once."""
    for modality in modalities:
        package = importlib.import_module(f"..{modality}", __package__)
        own = (module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))
        for name in chain([f"{__package__}.jobs"], own, ["SimpleITK"]):
            if not waiting.empty():
                return
            importlib.import_module(name)


def _for_the_user(error: Exception) -> Exception:
    from ..files.output import explained

    match error:
        case InputError():
            return InputError(str(error))
        case OSError():
            return explained(error)
        case MemoryError():
            return InputError("There is not enough memory. Crop the exam, or delete other cases.")
        case ModuleNotFoundError():
            return InputError(f"This needs the Python package {error.name}, which is not installed.")
    return WorkerFault("".join(traceback.format_exception(error)))


if __name__ == "__main__":
    # The pipe leaves standard input: on Windows, loading a library hangs while a thread waits on that.
    job_pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    voxel_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may land among the voxels.
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # With the usual 64 kB, each process keeps waiting for the other.
            fcntl.fcntl(voxel_pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    queue: SimpleQueue[bytes] = SimpleQueue()
    listener = threading.Thread(target=listen, args=(job_pipe, queue, Path(sys.argv[1])), daemon=True)
    listener.start()
    warm_up(queue, sys.argv[2:])
    try:
        serve(queue, Path(sys.argv[1]), voxel_pipe)
    finally:
        listener.join(CLEAN_UP_S)  # It fails when Slicer goes, and the listener is then deleting the folder.
