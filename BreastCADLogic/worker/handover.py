"""What the scene and the worker pass each other: their messages, and the files that hold a scene's exam."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..case.marks import Outline
from ..case.request import CaseRequest
from ..files.volumes.images import write_frames, write_image
from ..imaging.grid import Grid
from ..imaging.image import Image


class Handover(NamedTuple):
    """A case for the worker. Its outlines may lie on any grid."""

    request: CaseRequest
    token: str
    """Changes whenever the inputs must be read again though their paths are the same."""
    origin: Mapping[str, Any]
    """The `Description` of the files behind an exam that now comes from the scene's nodes, if any."""

    def asking(self, **fields: Any) -> "Handover":
        """The same exam with other fields of the request, such as its marks."""
        return self._replace(request=dataclasses.replace(self.request, **fields))


class Description(TypedDict):
    """An exam as it was read, in JSON's types, because the scene stores it. The first five are `Exam`'s."""

    found: dict[str, Any]
    acquisition: dict[str, float | str]
    notes: list[str]
    warnings: list[str]
    synthetic: bool
    grids: list[dict[str, Any]]
    """One per view."""
    frame_count: int
    backdrop: int
    order: list[int] | None
    """For each frame, which of the scene's it is; None if the scene holds other images. The scene sets it."""
    has_dicom: bool


class Analysis(NamedTuple):
    document: dict[str, Any]
    """The content of results.json."""
    maps: list[Image]
    outlines: list[Outline]


class CohortRun(TypedDict):
    """A `CohortSummary` as the scene stores it."""

    features: str
    measured: int
    reused: int
    failures: list[tuple[str, str]]
    warnings: list[tuple[str, str, str]]
    notes: list[str]


def grid_to_json(grid: Grid) -> dict[str, Any]:
    return {"shape": grid.shape, "index_to_lps": grid.index_to_lps.tolist(), "calibrated": grid.calibrated}


def grid_from_json(stored: Mapping[str, Any]) -> Grid:
    return Grid(tuple(stored["shape"]), np.array(stored["index_to_lps"]), stored["calibrated"])


def write_pictures(pictures: Sequence[np.ndarray], folder: Path, synthetic: bool) -> list[Path]:
    """Arrays of shape (1, row, column), with a last axis if in colour. The files state no pixel size."""
    paths = [folder / f"view{view + 1}.nrrd" for view in range(len(pictures))]
    for pixels, path in zip(pictures, paths, strict=True):
        grid = Grid.axial(pixels.shape[:3], calibrated=False)
        channels = [Image(channel, grid) for channel in np.moveaxis(colour_or_grey(pixels), -1, 0)]
        if len(channels) > 1:
            write_frames(channels, path, synthetic=synthetic)
        else:
            write_image(channels[0], path, synthetic=synthetic)
    return paths


def colour_or_grey(pixels: np.ndarray) -> np.ndarray:
    """A picture with a last axis of three channels or one; opacity is dropped."""
    channels = pixels.reshape(*pixels.shape[:3], -1)
    return channels[..., : 3 if channels.shape[-1] >= 3 else 1]
