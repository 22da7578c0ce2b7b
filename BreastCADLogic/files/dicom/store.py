"""Finds the files in folders and zips. Members are read as streams, so no name in one becomes a path."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

from ...core import limits
from ...core.errors import InputError
from ..damage import refusing_damage
from ..names import discreet_name, natural_key
from ..output import own_files
from .source import StoredFile

DEEPEST_ARCHIVE = 3
PREAMBLE_BYTES = 132
_ENCRYPTED = 1


class FileStore(ExitStack):
    """Opens stored files, and keeps their archives open until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[tuple[Path, tuple[int, ...]], zipfile.ZipFile] = {}

    def find(self, inputs: Sequence[Path]) -> list[StoredFile]:
        """Every file in or under `inputs`, in their order, and then in the order of the names' numbers."""
        limits.FILES.check(len(inputs), "The input")
        pending = [
            StoredFile(path, path.stat().st_size, given=given)
            for given in inputs
            for path in files_under([given])
        ][::-1]
        found: list[StoredFile] = []
        file_count, unpacked_bytes = len(pending), 0
        while pending:
            if not (file := pending.pop()).ends_in(".zip"):
                found.append(file)
                continue
            if len(file.places) == DEEPEST_ARCHIVE:
                raise InputError(f"{file} lies within {DEEPEST_ARCHIVE} archives. Unpack them first.")
            members = [
                StoredFile(file.path, member.file_size, member.filename, (*file.places, place), file.given)
                for place, member in enumerate(self._archive(file).infolist())
                if not member.filename.endswith("/") and not _is_mac_attributes(member.filename)
            ]
            file_count += len(members)
            unpacked_bytes += sum(member.size for member in members)
            limits.FILES.check(file_count, "The input")
            limits.ARCHIVE_BYTES.check(unpacked_bytes, file.name)
            pending += sorted(members, key=lambda member: natural_key(member.member), reverse=True)
        return found

    def read(self, file: StoredFile, most_bytes: int = -1) -> bytes:
        with (
            refusing_damage(file, "{} is damaged and cannot be read. Copy it again."),
            self.open(file) as stream,
        ):
            return stream.read(min(most_bytes, file.size))

    def open(self, file: StoredFile) -> IO[bytes]:
        """An archive tests a member's checksum only when it is read to its end."""
        if not file.places:
            return file.path.open("rb")
        archive = self._archive(replace(file, places=file.places[:-1]))
        member = archive.infolist()[file.places[-1]]
        # Python unpacks the other methods whole, however little is asked for.
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise InputError(f"{file} is encrypted or packed by an unusual method. Unpack the archive first.")
        return archive.open(member)

    def _archive(self, file: StoredFile) -> zipfile.ZipFile:
        if (key := (file.path, file.places)) not in self._archives:
            with refusing_damage(file, "{} is not a whole zip archive. Copy it again."):
                stream = self.enter_context(self.open(file))
                if file.places:  # Seeking is quick in a copy. It has no name, and goes when the process does.
                    packed, stream = stream, self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                    shutil.copyfileobj(packed, stream)
                self._archives[key] = zipfile.ZipFile(stream)
        return self._archives[key]


def looks_like_dicom(start: bytes) -> bool:
    """Old archives leave out the preamble and begin with a low element of group 2 or 8."""
    return start[128:PREAMBLE_BYTES] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def holds_dicom(path: Path) -> bool:
    with FileStore() as store:
        return any(looks_like_dicom(store.read(file, PREAMBLE_BYTES)) for file in store.find([path]))


def files_under(inputs: Sequence[Path]) -> Iterator[Path]:
    """The files named, and those in the folders named, to any depth, but for BreastCAD's own results."""
    visited: set[Path] = set()
    results: set[Path] = set()
    pending = list(reversed(inputs))
    count = 0
    while pending:
        path = pending.pop()
        try:
            if path.is_file():
                yield path
            elif path.is_dir() and path.resolve() not in visited:  # Links may form a loop.
                visited.add(path.resolve())
                names = sorted(os.listdir(path), key=natural_key, reverse=True)  # noqa: PTH208 (quicker)
                limits.FILES.check(count := count + len(names), "The input")
                results |= own_files(path)
                children = (path / name for name in names if not _is_mac_attributes(name))
                pending += (child for child in children if child not in results)
            elif path in inputs and not path.is_dir():
                raise InputError(f"There is no file or folder {path.name}. Check its path.")
        except OSError as error:
            raise InputError(f"{discreet_name(path.name)} cannot be opened: {error.strerror}.") from error


def _is_mac_attributes(name: str) -> bool:
    return name.rpartition("/")[2].startswith("._")
