"""Outlines and points that viewers save as text: Slicer's markups, LabelMe's shapes and OsiriX's ROIs."""

import base64
import csv
import io
import json
import plistlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import ndimage

from ...core import limits
from ...core.errors import InputError
from ...imaging.alignment import has_default_place, pixel_for_pixel
from ...imaging.grid import Grid
from ...imaging.mask import Mask
from ..damage import refusing_damage
from ..dicom.source import DicomSource
from .drawing import Drawing, Pointer, fill_outlines
from .labels import read_picture_labels

Kind = Literal["outline", "point", "box", "oval"]
OSIRIX_POINTERS: dict[int, Kind] = {6: "box", 9: "oval", 19: "point"}
OSIRIX_OUTLINES = (10, 11, 15, 20)
"""The numbers of the tools: open and closed polygon, pencil and brush."""
_TOOL_NAME = re.compile(r"(CC|OC|Polygon|Pencil|Oval|Unnamed)([-_ ]\d+)*", re.IGNORECASE)
_TURN = np.linspace(0, 2 * np.pi, 180, endpoint=False)


class Annotation(NamedTuple):
    name: str
    kind: Kind
    points_lps: np.ndarray
    group: object = None
    """Outlines of one name and group are one lesion. Without a group, those that touch are."""


def read_annotations(path: Path, grid: Grid, exam: DicomSource | None) -> list[Drawing]:
    """Lines, angles and text measure something, and mark no lesion."""
    limits.ANNOTATION_BYTES.check(path.stat().st_size, path.name)
    with refusing_damage(
        path.name, "{} is damaged, or holds no Slicer markups, LabelMe shapes or OsiriX ROIs."
    ):
        return _drawings(_annotations(path, grid, exam), grid, path.name)


def _drawings(shapes: Iterable[Annotation], grid: Grid, title: str) -> list[Drawing]:
    drawn: list[tuple[str, Mask | Pointer]] = []
    outlines: dict[tuple[str, object], list[np.ndarray]] = defaultdict(list)
    for name, kind, points, group in shapes:
        points = np.asarray_chkfinite(points).reshape(len(points), 3)
        # In a volume, an oval is a cross-section like any other.
        if kind != "outline" and (kind != "oval" or 1 in grid.shape):
            drawn.append((name.strip(), Pointer(kind, points)))
        elif len(points) > 2:
            outlines["" if _TOOL_NAME.fullmatch(name) else name.strip(), group].append(points)
    for (name, group), own in outlines.items():
        if mask := fill_outlines(own, grid, title):
            parts = ndimage.label(mask.voxels, np.ones((3, 3, 3)))[0] if group is None else mask.voxels
            limits.LESIONS.check(len(drawn) + parts.max(), title)
            for part in range(1, parts.max() + 1):
                drawn.append((name, Mask.from_voxels(parts == part, mask.grid, mask.window)))
    return [Drawing.numbered(number, shape, name) for number, (name, shape) in enumerate(drawn, 1)]


def _annotations(path: Path, grid: Grid, exam: DicomSource | None) -> Iterable[Annotation]:
    content, suffix = path.read_bytes(), path.suffix.lower()
    if suffix in (".csv", ".fcsv"):
        lines = content.decode("utf-8-sig", errors="replace").splitlines()
        document = {"markups": [_fcsv_markup(lines)]} if suffix == ".fcsv" else _csv_rois(lines)
    else:
        document = json.loads(content) if suffix == ".json" else plistlib.loads(content)
    if "shapes" in document:
        return _labelme_annotations(document, grid, path.name)
    if "markups" not in document:
        return _osirix_annotations(document, grid, path.name)
    if exam and exam.has_two_pixel_sizes:
        raise InputError(
            f"{path.name} is in millimetres, but this image has more than one pixel size, such as at the "
            "detector and in the breast, so its place is in doubt. Save the outline as a mask picture."
        )
    shapes = [shape for markup in document["markups"] for shape in _slicer_annotations(markup)]
    # Slicer gives a picture whose file states no size 1 mm for each pixel.
    is_picture = grid.shape[0] == 1 and has_default_place(grid)
    if is_picture and any(
        (grid.to_index(shape.points_lps)[:, 1:] > grid.shape[1:]).all(axis=0).any() for shape in shapes
    ):
        return [shape._replace(points_lps=shape.points_lps * grid.spacing_mm[::-1]) for shape in shapes]
    return shapes


def _slicer_annotations(markup: dict[str, Any]) -> Iterator[Annotation]:
    to_lps = np.array([-1, -1, 1]) if markup.get("coordinateSystem") == "RAS" else np.ones(3)
    to_lps = to_lps * (1e-3 if "um" in markup.get("coordinateUnits", "") else 1)
    controls = markup.get("controlPoints", ())
    placed = [each for each in controls if each.get("positionStatus", "defined") == "defined"]
    points = np.reshape([each["position"] for each in placed], (-1, 3)) * to_lps
    name, kind = markup.get("name", ""), markup["type"]
    if kind == "Fiducial":
        for each, point in zip(placed, points, strict=True):
            yield Annotation(each.get("label", ""), "point", point[None])
    elif kind == "ROI":
        axes = np.reshape(markup.get("orientation", np.eye(3)), (3, 3))
        corners = np.multiply(list(product((-0.5, 0.5), repeat=3)), markup["size"])
        yield Annotation(name, "box", (markup["center"] + corners @ axes.T) * to_lps)
    elif len(points) > 2 and (kind == "ClosedCurve" or (kind == "Curve" and _is_nearly_closed(points))):
        from scipy import interpolate  # Slow to import.

        # The file holds only the control points, through which Slicer shows a spline.
        ring = points if (points[0] == points[-1]).all() else np.r_[points, points[:1]]
        spline = interpolate.CubicSpline(np.arange(len(ring)), ring, bc_type="periodic")
        yield Annotation(name, "outline", spline(np.arange(0, len(ring) - 1, 0.1)))


def _fcsv_markup(lines: list[str]) -> dict[str, Any]:
    """Slicer's older point lists, which are in RAS unless they say otherwise."""
    is_lps = any(re.match(r"#\s*CoordinateSystem\s*=\s*(LPS|1)", line) for line in lines)
    rows = csv.reader(line for line in lines if line.strip() and not line.startswith("#"))
    points = [{"position": list(map(float, row[1:4])), "label": "".join(row[11:12])} for row in rows]
    return {"type": "Fiducial", "coordinateSystem": "LPS" if is_lps else "RAS", "controlPoints": points}


def _labelme_annotations(document: dict[str, Any], grid: Grid, title: str) -> Iterator[Annotation]:
    size = (document.get("imageHeight") or grid.shape[1], document.get("imageWidth") or grid.shape[2])
    pixel_for_pixel((1, *size), grid, title)
    for number, shape in enumerate(document["shapes"]):
        name, kind = str(shape.get("label") or ""), shape.get("shape_type") or "polygon"
        points = np.array(shape["points"], float).reshape(-1, 2)
        group = (number,) if shape.get("group_id") is None else shape["group_id"]
        if name in ("_background_", "__ignore__"):
            continue
        if kind == "circle":
            rim = np.linalg.norm(points[1] - points[0]) * np.c_[np.cos(_TURN), np.sin(_TURN)]
            yield Annotation(name, "oval", _at_pixels(_centred(points)[0] + rim, grid))
        elif kind == "mask":  # A painted patch becomes one small outline for each run of pixels in a row.
            painted = read_picture_labels(io.BytesIO(base64.b64decode(shape["mask"])), title)[0] != 0
            rows, ends = np.nonzero(np.diff(painted, axis=1, prepend=False, append=False))
            corner = points.min(axis=0).astype(int)
            for row, (start, stop) in zip(rows[::2], ends.reshape(-1, 2), strict=True):
                run = np.array([(start, row), (stop, row), (stop, row + 1), (start, row + 1)]) - 0.5
                yield Annotation(name, "outline", _at_pixels(corner + run, grid), group)
        elif kind == "polygon" or (kind == "linestrip" and _is_nearly_closed(points)):
            yield Annotation(name, "outline", _at_pixels(_centred(points), grid), group)
        elif kind in ("rectangle", "oriented_rectangle", "point"):
            yield Annotation(name, "point" if kind == "point" else "box", _at_pixels(_centred(points), grid))


def _osirix_annotations(document: dict[str, Any], grid: Grid, title: str) -> Iterator[Annotation]:
    """As the Export ROIs plugin of OsiriX and Horos writes them."""
    for image, roi in ((each, roi) for each in document["Images"] for roi in each["ROIs"]):
        tool, unit = roi.get("Type", 11), "px" if grid.shape[0] == 1 else "mm"
        if not (kind := "outline" if tool in OSIRIX_OUTLINES else OSIRIX_POINTERS.get(tool)):
            continue
        points = np.array([text.strip("()[]{} ").split(",") for text in roi.get(f"Point_{unit}", ())], float)
        if not points.any():
            raise InputError(f"{title} does not say where its ROIs lie. Export them from this exam.")
        if unit == "px":
            size = (image.get("ImageHeight", grid.shape[1]), image.get("ImageWidth", grid.shape[2]))
            points = _at_pixels(_centred(points), pixel_for_pixel((1, *size), grid, title))
        yield Annotation(str(roi.get("Name") or ""), kind, points)


def _csv_rois(lines: list[str]) -> dict[str, Any]:
    """That plugin's table. Each row ends in five numbers for each point: three in mm and two in pixels."""
    headings, *rows = csv.reader(filter(None, lines))
    name, kind, start = map(headings.index, ("RoiName", "RoiType", "mmX"))
    rois = []
    for row in rows:
        points = np.reshape(list(filter(None, row[start:])), (-1, 5))
        in_mm, in_pixels = (list(map(",".join, part)) for part in (points[:, :3], points[:, 3:]))
        rois.append({"Name": row[name], "Type": int(row[kind]), "Point_mm": in_mm, "Point_px": in_pixels})
    return {"Images": [{"ROIs": rois}]}


def _is_nearly_closed(points: np.ndarray) -> bool:
    *sides, opening = np.linalg.norm(points - np.roll(points, -1, axis=0), axis=1)
    return bool(opening < sum(sides) / 4)


def _centred(points: np.ndarray) -> np.ndarray:
    """Clicks count from the picture's corner. Whole numbers were traced from a mask, and name its pixels."""
    return points - 0.5 * (points % 1).any()


def _at_pixels(points: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.to_lps(np.c_[np.zeros(len(points)), points[:, ::-1]])
