"""Finds the files in folders and zips. Members are read in place, so no name in one becomes a path."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from ... import limits
from ...errors import InputError
from .header import PREAMBLE_BYTES, looks_like_dicom
from .source import StoredFile


class FileStore(ExitStack):
    """Opens stored files, and keeps their archives open until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[Path, zipfile.ZipFile] = {}

    def find(self, inputs: Sequence[Path]) -> list[tuple[StoredFile, int]]:
        """Every file in or under `inputs`, with its size in bytes."""
        found: list[tuple[StoredFile, int]] = []
        unpacked_bytes = 0
        for path, size in _files_under(inputs):
            if path.suffix.lower() == ".zip":
                members = [member for member in self._archive(path).infolist() if not member.is_dir()]
                unpacked_bytes += sum(member.file_size for member in members)
                limits.ARCHIVE_BYTES.check(unpacked_bytes, path.name)
                found += [(StoredFile(path, member.filename), member.file_size) for member in members]
            else:
                found.append((StoredFile(path), size))
            limits.FILES.check(len(found), "The input")
        return found

    @contextmanager
    def open(self, file: StoredFile) -> Iterator[IO[bytes]]:
        try:
            stream = self._archive(file.path).open(file.member) if file.member else file.path.open("rb", 0)
        except (RuntimeError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{file.name} is encrypted, damaged or packed by an unusual method. Unpack the archive first."
            ) from error
        except OSError as error:
            raise InputError(f"{file.name} cannot be opened: {error.strerror}.") from error
        try:
            with stream:
                yield stream
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
            raise InputError(f"{file.name} is damaged and cannot be read. Copy it again.") from error

    def read(self, file: StoredFile) -> bytes:
        with self.open(file) as stream:
            return stream.read()

    def _archive(self, path: Path) -> zipfile.ZipFile:
        if path not in self._archives:
            try:
                self._archives[path] = self.enter_context(zipfile.ZipFile(path))
            except (zipfile.BadZipFile, OSError, NotImplementedError, ValueError) as error:
                raise InputError(f"{path.name} is not a whole zip archive. Copy it again.") from error
        return self._archives[path]


def holds_dicom(folder: Path) -> bool:
    with FileStore() as store:
        for file, _ in store.find([folder]):
            with store.open(file) as stream:
                if looks_like_dicom(stream.read(PREAMBLE_BYTES)):
                    return True
    return False


def _files_under(inputs: Sequence[Path]) -> Iterator[tuple[Path, int]]:
    visited: set[Path] = set()
    pending = list(reversed(inputs))
    while pending:
        path = pending.pop()
        if path.is_file():
            yield path, path.stat().st_size
        elif not path.is_dir():
            raise InputError(f"There is no file or folder {path.name}. Check its path.")
        elif path.resolve() not in visited:  # Links may form a loop.
            visited.add(path.resolve())
            try:
                entries = sorted(os.scandir(path), key=lambda entry: entry.name)
            except OSError as error:
                raise InputError(f"The folder {path.name} cannot be opened: {error.strerror}.") from error
            for entry in entries:
                if entry.is_dir():
                    pending.append(path / entry.name)
                elif entry.is_file() and not entry.name.startswith("._"):  # macOS keeps attributes in these.
                    yield path / entry.name, entry.stat().st_size
