"""Runs a function on many cases, on this machine's cores or a Dask cluster, and outlives dead workers."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any, TypeVar

from ..core.errors import InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Cases run side by side, so threads inside one would only compete.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"),
    "1",
)
_CONNECT_TIMEOUT_S = 10


def run_locally(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], workers: int | None = None
) -> Generator[tuple[Task, Outcome | None], None, None]:
    """Yield each task with its outcome as it finishes, or with None if it kills even a worker of its own."""
    import loky

    def in_new_pool(given: list[Task], size: int) -> Generator[tuple[Task, Outcome], None, list[Task]]:
        their_end, our_end = multiprocessing.Pipe(duplex=False)
        pool = loky.ProcessPoolExecutor(size, env=_ONE_THREAD, initializer=_exit_with, initargs=(their_end,))
        try:
            return (yield from _completed(pool, work, given, BrokenExecutor))
        finally:
            pool.shutdown(kill_workers=True)
            our_end.close()

    waiting = list(tasks)
    while waiting:
        size = min(workers or loky.cpu_count(), len(waiting))
        lost = yield from in_new_pool(waiting, size)
        # One death takes all tasks with it. The first were running; alone, each shows if it was the cause.
        for suspect in lost[:size]:
            if (yield from in_new_pool([suspect], 1)):
                yield suspect, None
        waiting = lost[size:]


def run_on_cluster(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], address: str
) -> Generator[tuple[Task, Outcome | None], None, None]:
    """`run_locally` on a Dask cluster, which itself moves a lost worker's tasks to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as cause:
        raise InputError('A scheduler needs Dask: pip install "dask[distributed]".') from cause
    _require_scheduler(address)
    with Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False) as client:
        try:
            for deadly in (yield from _completed(client.get_executor(pure=False), work, tasks, KilledWorker)):
                yield deadly, None
        except Exception as cause:
            # Dask has several errors for this, depending on what the client was doing.
            if client.status == "running" and not isinstance(cause, CancelledError):
                raise
            raise InputError(f"The Dask scheduler at {address} was lost. Run again to resume.") from cause


def _require_scheduler(address: str) -> None:
    """Dask's client waits for ever on a port that is open but not a scheduler's, such as the dashboard's."""
    import asyncio

    from distributed import Security
    from distributed.comm import connect

    async def shake_hands() -> None:
        opening = connect(address, **Security().get_connection_args("client"))
        (await asyncio.wait_for(opening, _CONNECT_TIMEOUT_S)).abort()

    # In a thread, because a notebook already runs an event loop in this one.
    with ThreadPoolExecutor(1) as thread:
        if cause := thread.submit(asyncio.run, shake_hands()).exception():
            raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from cause


def _completed(
    executor: Executor, work: Callable[[Task], Outcome], tasks: Iterable[Task], death: type[Exception]
) -> Generator[tuple[Task, Outcome], None, list[Task]]:
    """Yield tasks with their outcomes as they finish, keeping none. Return those that a death has cost."""
    unfinished, places = dict(enumerate(tasks)), {}
    with suppress(death):
        for place, task in unfinished.items():
            places[executor.submit(work, task)] = place
    for future in as_completed(places):
        if not isinstance(future.exception(), death):
            yield unfinished.pop(places.pop(future)), future.result()
    return list(unfinished.values())


def _exit_with(pipe: Any) -> None:
    """End this worker when the pipe from its parent closes, as it does even if the parent is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            pipe.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
