"""Finished cases, kept so that a run resumes and redoes only what has changed."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import __version__, limits
from ..case.analysis import settings_of
from ..case.request import CaseRequest
from ..case.result_files import lesion_from_json
from ..case.results import LesionResult
from ..errors import InputError
from ..jobs import measured_files
from ..output import results_file


@dataclass(frozen=True)
class CaseStore:
    folder: Path

    def has(self, key: str) -> bool:
        try:
            self.load(key)
        except (OSError, ValueError, KeyError, TypeError):
            return False
        return True

    def save(self, key: str, lesions_json: str) -> None:
        with results_file(self.folder / f"{key}.json") as partial:
            partial.write_text(lesions_json, encoding="utf-8")

    def load(self, key: str) -> list[LesionResult]:
        return [lesion_from_json(lesion) for lesion in json.loads((self.folder / f"{key}.json").read_bytes())]


def fingerprint(request: CaseRequest) -> str:
    """Changes with the version, any setting, any mark and any input file; not with the label or the model."""
    spelled_out = dataclasses.replace(request, settings=vars(settings_of(request)), model=None)
    digest = hashlib.sha256(f"{__version__} {spelled_out.to_json()}".encode())
    for given in measured_files(request):
        try:
            for path in _files_under(given):
                status = path.stat()
                # The change time also catches a file replaced by one of the same size and date.
                digest.update(f"{path!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        except OSError as cause:
            raise InputError(f"{given} cannot be read: {cause.strerror}.") from cause
    return digest.hexdigest()[:32]


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        # Headers and b-values lie beside an image under the same stem.
        stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
        companions = (
            path.with_name(stem + suffix)
            for suffix in (".bval", ".bvals", ".json", ".raw", ".raw.gz", ".zraw", ".img")
        )
        yield from [path, *filter(Path.is_file, companions)]
        return
    for count, member in enumerate(sorted(path.rglob("*")), 1):
        limits.FILES.check(count, path)
        if member.is_file():
            yield member
