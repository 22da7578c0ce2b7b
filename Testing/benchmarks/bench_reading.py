"""Reading a whole DICOM exam, and writing a whole-breast map, beside SimpleITK."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from BreastCADLogic.dce.reading import read_dce
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.files.dicom import header
from BreastCADLogic.files.marks.masks import read_masks, write_segmentation
from BreastCADLogic.files.volumes.images import write_image
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.imaging.sitk import to_sitk
from Testing.benchmarks.harness import Row, best_seconds
from Testing.files.builders import enhanced, lesion_of, save, write_large_dce


def read_with_simpleitk(folder: Path) -> list[sitk.Image]:
    """The exam of `write_large_dce`. SimpleITK is told which folder holds each phase."""
    reader = sitk.ImageSeriesReader()
    phases = []
    for phase_folder in sorted(folder.iterdir()):
        reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(phase_folder)))
        phases.append(reader.Execute())
    return phases


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield _reading(Path(scratch, "small"), (24, 128, 128))
        yield _reading(Path(scratch, "usual"), (160, 448, 448))
        for size, has_lengths in product(("small", "usual"), (True, False)):
            yield _enhanced(Path(scratch, size), Path(scratch, f"{size} {has_lengths}"), has_lengths)
        yield from _writing(read_dce([Path(scratch, "usual")], DceSettings()).frames, Path(scratch))


def _read_afresh(folder: Path) -> None:
    header._converted.cache_clear()
    read_dce([folder], DceSettings())


def _enhanced(classic: Path, folder: Path, has_lengths: bool) -> Row:
    """The same exam, with a file for each phase. Sequences that state no length are slower to parse."""
    paths = []
    for phase in sorted(classic.iterdir()):
        dataset = enhanced([pydicom.dcmread(path) for path in sorted(phase.iterdir())])
        for element in dataset.iterall():
            element.is_undefined_length = element.VR == "SQ" and not has_lengths
        paths += save(folder, dataset, prefix=phase.name)
    return Row(
        f"Read the {classic.name} exam as enhanced files, {'with' if has_lengths else 'without'} lengths",
        best_seconds(lambda: _read_afresh(folder), 3),
        "SimpleITK",
        best_seconds(lambda: [sitk.ReadImage(path) for path in paths], 3),
        target_ratio=1 if classic.name == "usual" else None,
    )


def _reading(folder: Path, shape: tuple[int, int, int]) -> Row:
    write_large_dce(folder, shape)
    tracemalloc.start()
    frames = read_dce([folder], DceSettings()).frames
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pixel_bytes = sum(frame.voxels.nbytes for frame in frames)
    is_equal = all(
        np.array_equal(frame.voxels, sitk.GetArrayViewFromImage(phase))
        for frame, phase in zip(frames, read_with_simpleitk(folder), strict=True)
    )
    return Row(
        f"Read a DICOM exam, {' x '.join(map(str, shape[::-1]))} x 5",
        best_seconds(lambda: _read_afresh(folder), 3),
        "SimpleITK series reader",
        best_seconds(lambda: read_with_simpleitk(folder), 3),
        target_ratio=1 if shape[0] > 100 else None,
        note=f"{'same' if is_equal else 'DIFFERENT'} voxels; "
        f"peak memory {peak_bytes / pixel_bytes:.2f}x the pixels",
    )


def _writing(frames: list[Image], folder: Path) -> Iterator[Row]:
    before, after, grid = frames[0].voxels, frames[1].voxels, frames[0].grid
    enhancement = np.divide(after - before, before, out=np.full(grid.shape, np.nan, "f4"), where=before > 50)
    image = Image(enhancement, grid)
    # New files each time: overwriting one waits for the disk.
    paths = (folder / f"map{number}.nrrd" for number in range(6))
    yield Row(
        "Write a whole-breast map",
        best_seconds(lambda: write_image(image, next(paths)), 3),
        "SimpleITK, uncompressed",
        best_seconds(lambda: sitk.WriteImage(to_sitk(image), str(next(paths))), 3),
    )
    masks = {
        "Lesion": Mask.from_voxels(
            lesion_of((40, 60, 60)), grid, (slice(20, 60), slice(90, 150), slice(90, 150))
        )
    }
    path = folder / "lesions.seg.nrrd"
    yield Row("Write a segmentation of that exam", best_seconds(lambda: write_segmentation(masks, path), 3))
    yield Row("Read that segmentation", best_seconds(lambda: read_masks(path, grid), 3))
