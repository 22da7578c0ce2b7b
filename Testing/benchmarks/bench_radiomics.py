"""The 100 radiomics features beside pyradiomics, flash-radiomics and Pictologics, all on one thread.

flash-radiomics runs in the Python that BREASTCAD_FLASH_PYTHON names, which calls this file as a module.
Pictologics runs in the one that BREASTCAD_PICTOLOGICS_PYTHON names; its first import compiles for minutes.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from BreastCADLogic.features import radiomics
from BreastCADLogic.features.radiomics_set import LesionRadiomics
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.mask import Mask
from Testing.benchmarks.harness import Row, best_seconds
from Testing.features.builders import lobulated_lesion
from Testing.features.reference import as_sitk, by_our_keys, extractor_for_the_100

FLASH_PYTHON = "BREASTCAD_FLASH_PYTHON"
PICTOLOGICS_PYTHON = "BREASTCAD_PICTOLOGICS_PYTHON"
SAME_IN_IBSI = {
    "firstorder.Skewness": "intensity_skewness_KE2A",
    "firstorder.Entropy": "discretised_intensity_entropy_TLU2",
    "glszm.ZoneEntropy": "zone_size_entropy_GU8N",
    "gldm.DependenceEntropy": "dependence_count_entropy_FCBV",
}
"""Pictologics pools its co-occurrences and runs over the directions, where pyradiomics averages features."""
VOXEL_COUNTS = (2_000, 30_000, 300_000)
MESH_FEATURES = ("shape.MeshVolume", "shape.SurfaceArea", "shape.Sphericity", "shape.SurfaceVolumeRatio")
SPACING_MM = (1.5, 1.0, 1.0)


def run() -> Iterator[Row]:
    flash, pictologics = _flash_results(), _pictologics_results()
    for index, voxel_count in enumerate(VOXEL_COUNTS):
        job = f"100 radiomics features, {voxel_count:,} voxels"
        image, mask = _lesion(voxel_count)
        ours = radiomics(image, mask)
        seconds = best_seconds(partial(radiomics, image, mask), 30)  # As often as Pictologics.
        if flash:
            flash_seconds, theirs = flash[index]
            yield Row(job, seconds, "flash-radiomics", flash_seconds, 2, _agreement(ours, theirs))
        else:
            yield Row(job, seconds, "flash-radiomics", None, 2, f"{FLASH_PYTHON} is not set")
        if pictologics:
            peer_seconds, theirs = pictologics[index]
            error = max(abs(ours[key] / theirs[name] - 1) for key, name in SAME_IN_IBSI.items())
            yield Row(
                job, seconds, "Pictologics", peer_seconds, 1, f"shared definitions differ by {error:.0e}"
            )
        else:
            yield Row(job, seconds, "Pictologics", None, 1, f"{PICTOLOGICS_PYTHON} is not set")
        yield _beside_pyradiomics(job, seconds, 3, [image], mask, ours)
    for voxel_count in VOXEL_COUNTS[:2]:
        yield _nine_maps(voxel_count)


def _nine_maps(voxel_count: int) -> Row:
    maps, regions = zip(*(lobulated_lesion(voxel_count, seed) for seed in range(9)), strict=True)

    def ours() -> list[dict[str, float]]:
        mask = Mask.from_voxels(regions[0], Grid.axial(regions[0].shape, SPACING_MM))
        lesion = LesionRadiomics(mask)
        return [lesion.features(values[mask.window][mask.voxels], 25) for values in maps]

    job = f"Nine maps of one lesion, {voxel_count:,} voxels"
    images = [as_sitk(values, SPACING_MM) for values in maps]
    return _beside_pyradiomics(job, best_seconds(ours), 5, images, as_sitk(regions[0], SPACING_MM), ours()[0])


def _beside_pyradiomics(
    job: str,
    seconds: float,
    target: float,
    images: list[sitk.Image],
    mask: sitk.Image,
    ours: dict[str, float],
) -> Row:
    if not find_spec("radiomics"):
        return Row(job, seconds, "pyradiomics", None, target, "pyradiomics is not installed")
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = extractor_for_the_100(RadiomicsFeatureExtractor)
    note = _agreement(ours, by_our_keys(extractor.execute(images[0], mask)))
    peer_seconds = best_seconds(lambda: [extractor.execute(image, mask) for image in images], 3)
    return Row(job, seconds, "pyradiomics", peer_seconds, target, note)


def _flash_results() -> list[tuple[float, dict[str, float]]]:
    if not (python := os.environ.get(FLASH_PYTHON)):
        return []
    command = [python, "-m", "Testing.benchmarks.bench_radiomics"]
    return json.loads(
        subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout
    )


def _pictologics_results() -> list[tuple[float, dict[str, float]]]:
    if not (python := os.environ.get(PICTOLOGICS_PYTHON)):
        return []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{voxel_count}.npz") for voxel_count in VOXEL_COUNTS]
        for path, voxel_count in zip(paths, VOXEL_COUNTS, strict=True):
            values, region = lobulated_lesion(voxel_count, seed=11)
            np.savez(path, values=values, region=region, spacing_mm=SPACING_MM)
        command = [python, Path(__file__).with_name("peer_pictologics.py"), *paths]
        return json.loads(subprocess.check_output(command, env=os.environ | {"NUMBA_NUM_THREADS": "1"}))


def _time_flash(voxel_count: int) -> tuple[float, dict[str, float]]:
    from flash_radiomics import RadiomicsFeatureExtractor

    extractor = extractor_for_the_100(RadiomicsFeatureExtractor, backend="cpu", num_threads=1)
    image, mask = _lesion(voxel_count)

    def extract() -> dict[str, float]:
        # `execute` without its HDF5 output, and without its cache of the last images.
        return extractor.extract_from_preprocessed(extractor.preprocess_case(image, mask))

    features = by_our_keys(extract())
    features["firstorder.Kurtosis"] += 3  # It reports the excess.
    return best_seconds(extract, _repeats(voxel_count)), features


def _lesion(voxel_count: int) -> tuple[sitk.Image, sitk.Image]:
    values, region = lobulated_lesion(voxel_count, seed=11)
    return as_sitk(values, SPACING_MM), as_sitk(region, SPACING_MM)


def _repeats(voxel_count: int) -> int:
    return max(3, 60_000 // voxel_count)


def _agreement(ours: dict[str, float], theirs: dict[str, float]) -> str:
    errors = {key: abs(value / theirs[key] - 1) for key, value in ours.items()}
    mesh_error = max(errors.pop(key) for key in MESH_FEATURES)
    return f"largest relative difference {max(errors.values()):.0e}; mesh {mesh_error:.0e}"


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    json.dump([_time_flash(voxel_count) for voxel_count in VOXEL_COUNTS], sys.stdout)
