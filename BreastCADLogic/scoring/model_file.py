"""The model file: plain JSON, read field by field into known types, so that it can never run code."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from ..core.errors import InputError
from ..core.limits import MODEL_BYTES
from .model import Model
from .steps import STEP_TYPES, Floats, Indices, Step

FORMAT = "BreastCAD model"
FORMAT_VERSION = 1
SHIPPED_FOLDER = Path(__file__).parent.parent / "models"


def shipped_model_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED_FOLDER.glob("*.json"))


def save_model(model: Model, path: str | Path) -> None:
    """Write a model as the JSON file that `load_model` reads. Equal models give equal bytes."""
    fields = {"format": FORMAT, "format_version": FORMAT_VERSION, **_plain(model)}
    fields["checksum"] = _checksum(model)
    lines = [
        f'"{name}": {json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":"))}'
        for name, value in fields.items()
    ]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    MODEL_BYTES.check(len(text), "The model")
    Path(path).write_bytes(text.encode())


def load_model(source: str | Path) -> Model:
    """Read a model. Nothing in the file is run as code.

    Parameters
    ----------
    source
        A model file, the folder that training wrote it to, or the name of a shipped model.

    Raises
    ------
    InputError
        If it is no model, is damaged, or has a later release's format.
    """
    path = locate_model(source)
    stored = _read_json(path)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{path} is not a BreastCAD model. Give the model.json that training wrote.")
    version = stored.get("format_version")
    if type(version) is int and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, and this release reads up to format {FORMAT_VERSION}. "
            "Update BreastCAD."
        )
    try:
        if version != FORMAT_VERSION:
            raise ValueError("its format version is unknown")
        model = _typed(stored, Model, "model")
        if stored.get("checksum") != _checksum(model):
            raise ValueError("its parameters do not match its checksum")
    except (ValueError, OverflowError, RecursionError, MemoryError) as fault:
        raise InputError(f"The model {path} is damaged: {fault}. Copy it again, or train it again.") from None
    if model.modality and "covariates" not in stored:
        # Release 0.1 did not list them. Only a sheet's columns have keys without a dot.
        return dataclasses.replace(
            model, covariates={key: [] for key in model.feature_keys if "." not in key}
        )
    return model


def locate_model(source: str | Path) -> Path:
    path = Path(source)
    if str(source) in shipped_model_names() and not path.is_file():
        return SHIPPED_FOLDER / f"{source}.json"
    with suppress(OSError):
        for candidate in (path, path / "model.json"):
            if candidate.is_file():
                return candidate
    shipped = ", ".join(shipped_model_names())
    raise InputError(f"There is no model file {source}. Give a model.json or a shipped model: {shipped}.")


def _read_json(path: Path) -> object:
    try:
        MODEL_BYTES.check(path.stat().st_size, path)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror}. Check the file.") from None
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is damaged, or is not a BreastCAD model: it cannot be read as JSON. "
            "Give the model.json that training wrote."
        ) from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    fields = {
        field.name: getattr(value, field.name)
        for field in dataclasses.fields(value)
        if not _optional(field) or getattr(value, field.name)
    }
    return {"kind": value.kind, **fields} if isinstance(value, Step) else fields


def _optional(field: dataclasses.Field) -> bool:
    """A field with a default, which is empty, is written only where it holds something."""
    return not (field.default is field.default_factory is dataclasses.MISSING)


_field_types = cache(get_type_hints)


def _typed(value: Any, wanted: Any, name: str) -> Any:
    """`value` as the annotated type `wanted`, or ValueError naming the field."""
    if wanted is float:
        if type(value) in (int, float) and math.isfinite(value):
            return float(value)
    elif wanted in (str, bool, int, NoneType):
        if type(value) is wanted:
            # JSON can hold half of a surrogate pair, which no file or terminal could take later.
            return value.encode().decode() if wanted is str else value
    elif wanted in (Floats, Indices):
        with suppress(ValueError):
            array = np.array(value)
            if array.dtype.kind in ("if" if wanted == Floats else "i") and np.isfinite(array).all():
                return array.astype(float if wanted == Floats else np.intp)
    elif isinstance(wanted, UnionType):
        for member in get_args(wanted):
            with suppress(ValueError):
                return _typed(value, member, name)
    elif get_origin(wanted) is list:
        if isinstance(value, list):
            return [_typed(item, get_args(wanted)[0], name) for item in value]
    elif isinstance(value, dict):
        if get_origin(wanted) is dict:
            return {_typed(key, str, name): _typed(value[key], get_args(wanted)[1], name) for key in value}
        return _record(value, wanted)
    raise ValueError(f"its field {name!r} holds the wrong kind of value, or a number that is not finite")


def _record(stored: dict[str, Any], record_type: Any) -> Any:
    if record_type is Step:
        record_type = STEP_TYPES.get(str(stored.get("kind")))
        if record_type is None:
            raise ValueError("it has a step of unknown kind")
    values = {}
    for field in dataclasses.fields(record_type):
        if field.name in stored:
            values[field.name] = _typed(stored[field.name], _field_types(record_type)[field.name], field.name)
        elif not _optional(field):
            raise ValueError(f"it lacks the field {field.name!r}")
    return record_type(**values)


def _checksum(model: Model) -> str:
    """SHA-256 of the numbers that make a probability, as little-endian doubles, so a changed digit shows."""
    digest = hashlib.sha256()
    for numbers in _numbers([model.prevalence, model.calibration, model.medians, model.steps]):
        # Adding zero removes the sign of −0, which other JSON tools may drop.
        digest.update((np.asarray(numbers) + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def _numbers(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list):
        for item in value:
            yield from _numbers(item)
    else:
        yield value
