"""Writing into users' folders: all or nothing, one run at a time, and never over the user's own work.

A run writes into a hidden staging folder. Only when it has finished are the earlier results renamed away and
the new ones renamed in. A journal covers those renames, so the next run undoes a swap that was cut short.
"""

import errno
import filecmp
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..core.errors import InputError
from .names import discreet_name

STATE_FOLDER = ".breastcad"
# The files by which a job's results look complete leave first and arrive last.
_COMPLETION_MARKS = ("features.csv", "model.json", "results.json")
_WRITTEN = f"{STATE_FOLDER}/written.json"
_EDITED = "edited"
_LARGEST_CHECKSUMMED_BYTES = 2**24
_WRITING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_log = logging.getLogger("BreastCADLogic")


@contextmanager
def results_folder(
    out: Path, *, job: str, inputs: Iterable[Path] = (), expected: Sequence[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder whose content, when the block ends, replaces what `job` last wrote in `out`.

    `expected` names files that the job will write, so that a clash is refused before the work. Results that
    the user has edited are first copied to a new folder `edited-N` in `out`.
    """
    out, inputs = Path(out), [Path(path) for path in inputs]
    with _explaining_failure(out), _taking_over(out):
        _check_way_is_clear(out, job, expected, inputs)
        (out / STATE_FOLDER / "new" / STATE_FOLDER).mkdir(parents=True)
        yield out / STATE_FOLDER / "new"
        _swap_in(out, job, inputs)


def clear_unfinished(out: Path) -> None:
    """Tidy up after a killed run, as the next run would. A folder in use by another run is left alone."""
    if (Path(out) / STATE_FOLDER).is_dir():
        with suppress(OSError, InputError), _taking_over(Path(out)):
            pass


def own_files(folder: Path) -> set[Path]:
    """What runs have written into `folder`, which may lie within an exam's folder but is no part of it."""
    written = _written_by_job(folder)
    copies = folder.glob(f"{_EDITED}-[0-9]*") if written else ()
    return {folder / STATE_FOLDER, *copies, *(folder / name for names in written.values() for name in names)}


def explained(error: OSError) -> InputError:
    """The system's error as a message for the user."""
    subject = discreet_name(Path(error.filename).name) if isinstance(error.filename, str | Path) else "A file"
    return InputError(f"{subject} cannot be read or written: {error.strerror or error}.")


@contextmanager
def _taking_over(out: Path) -> Iterator[None]:
    """Hold the folder's lock, with no unfinished run in it before or after."""
    from filelock import FileLock, Timeout

    state, was_there = out / STATE_FOLDER, out.exists()
    if out.is_file():
        raise InputError(f"{out} is a file, but the results need a folder. Name a folder.")
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state / "lock", timeout=0).acquire()
    except Timeout as cause:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or choose another folder."
        ) from cause
    with lock:
        try:
            _restore_earlier_results(out)
            yield
        finally:
            _restore_earlier_results(out)
            # A refused first run leaves nothing behind.
            with suppress(OSError):
                if {path.name for path in state.iterdir()} <= {"lock"}:
                    shutil.rmtree(state)
                    if not was_there:
                        out.rmdir()


@contextmanager
def results_file(path: Path, *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """`replacing`, for a result that is one file.

    Nothing records whether the user has edited the file that is there, so unless the new one is the same,
    it is kept as `NAME.earlier-N.SUFFIX`.
    """
    path = Path(path)
    _check_replaceable(path, inputs)
    with replacing(path) as partial:
        yield partial
        if path.is_file() and not filecmp.cmp(path, partial, shallow=False):
            copy = shutil.copy2(path, _unused(path.parent, f"{path.stem}.earlier", path.suffix))
            _log.warning("The earlier %s is kept as %s.", path.name, Path(copy).name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place when the block ends."""
    partial = path.parent / f".partial-{os.urandom(4).hex()}"
    try:
        with _explaining_failure(path, partial):
            if path.is_dir():
                raise InputError(f"{path} is a folder, but the result is one file. Name a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _explaining_failure(target: Path, *others: Path) -> Iterator[None]:
    """Blame `target` only for errors that name it, a file in it or a folder above it, or a full disk."""
    try:
        yield
    except OSError as cause:
        is_ours = cause.errno in _WRITING_ERRORS
        if isinstance(cause.filename, str | Path):
            named, own = Path(cause.filename).absolute(), [path.absolute() for path in (target, *others)]
            is_ours = any(named.is_relative_to(path) or named in path.parents for path in own)
        if not is_ours:
            raise explained(cause) from cause
        raise InputError(
            f"Cannot write {target}: {cause.strerror}. Earlier results there are unchanged."
        ) from cause


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    return next(path for number in count(1) if not (path := folder / f"{stem}-{number}{suffix}").exists())


def _signature(path: Path) -> str:
    """Changes when the file is edited. Large maps go by their date, as reading them would slow each run."""
    status = path.stat()
    is_large = status.st_size > _LARGEST_CHECKSUMMED_BYTES
    return f"{status.st_size} {status.st_mtime_ns if is_large else zlib.crc32(path.read_bytes())}"


def _written_by_job(out: Path) -> dict[str, dict[str, str]]:
    """Each job's files, with their signatures. Release 0.1 recorded none, so its files go by their dates."""
    try:
        record, recorded_at = json.loads((out / _WRITTEN).read_bytes()), (out / _WRITTEN).stat().st_mtime

        def by_date(path: Path) -> str:
            return _signature(path) if path.is_file() and path.stat().st_mtime <= recorded_at else ""

        return {
            job: {
                name: by_date(out / name) if isinstance(files, list) else files[name]
                for name in _inside(out, files)
            }
            for job, files in record.items()
        }
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _inside(out: Path, names: Iterable[str]) -> list[str]:
    """A folder from someone else must not make us move files outside it."""
    return [name for name in names if (out / name).parent.resolve().is_relative_to(out.resolve())]


def _check_replaceable(path: Path, inputs: Iterable[Path]) -> None:
    if not path.is_file():
        return
    if any(Path(given).exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input and would be overwritten. Write the results somewhere else.")
    try:
        path.rename(path)  # Windows refuses this while a program, such as Excel, has the file open.
    except OSError as cause:
        raise InputError(
            f"Cannot replace {path}: {cause.strerror}. Close it if it is open in another program."
        ) from cause


def _check_way_is_clear(out: Path, job: str, new_names: Iterable[str], inputs: Sequence[Path]) -> None:
    earlier = set(_written_by_job(out).get(job, []))
    for name in sorted(earlier.union(new_names)):
        _check_replaceable(out / name, inputs)
        if name not in earlier and os.path.lexists(out / name):
            raise InputError(
                f"{out / name} is not from an earlier `{job}` run and would be overwritten. "
                "Move it, or choose another folder."
            )


def _files_in(folder: Path) -> list[str]:
    return _marks_last(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _marks_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name in _COMPLETION_MARKS, name))


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)


def _copy_edited(out: Path, signatures: dict[str, str]) -> None:
    folder = _unused(out, _EDITED)
    for name, signature in signatures.items():
        if (out / name).is_file() and _signature(out / name) != signature:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(out / name, folder / name)
            _log.warning("%s had been edited, and is kept as %s.", name, folder / name)


def _swap_in(out: Path, job: str, inputs: Sequence[Path]) -> None:
    state = out / STATE_FOLDER
    written = _written_by_job(out)
    new_names = _files_in(state / "new")
    _check_way_is_clear(out, job, new_names, inputs)
    _copy_edited(out, written.get(job, {}))
    signatures = {name: _signature(state / "new" / name) for name in new_names}
    (state / "new" / _WRITTEN).write_text(json.dumps(written | {job: signatures}))
    arriving = [_WRITTEN, *new_names]
    with replacing(state / "journal.json") as journal:
        journal.write_text(json.dumps(arriving))
    for name in reversed([_WRITTEN, *_marks_last(written.get(job, []))]):
        if (out / name).is_file():
            _move(name, out, state / "earlier")
    for name in arriving:
        _move(name, state / "new", out)
    (state / "journal.json").unlink()
    for folder in {(out / name).parent for name in written.get(job, [])}:
        with suppress(OSError):
            folder.rmdir()


def _restore_earlier_results(out: Path) -> None:
    """Undo an unfinished swap, and clear away what any run left in the state folder."""
    state = out / STATE_FOLDER
    journal = state / "journal.json"
    if journal.exists():
        for name in reversed(_inside(out, json.loads(journal.read_bytes()))):
            if not (state / "new" / name).exists() and (out / name).exists():
                _move(name, out, state / "new")
        for name in _files_in(state / "earlier"):
            _move(name, state / "earlier", out)
        journal.unlink()
    for leftover in ("new", "earlier"):
        with suppress(FileNotFoundError):
            shutil.rmtree(state / leftover)
