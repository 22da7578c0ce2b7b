"""Each modality through the Slicer module's scene code, on real MRML and with its child process."""

import dataclasses
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from BreastCADLogic import CaseRequest, MaskFile, Seed
from BreastCADLogic.dwi import DwiPhantom
from BreastCADLogic.files.marks.masks import write_segmentation
from BreastCADLogic.files.volumes.images import write_frames, write_image
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.mammography.phantom import mammogram_phantom
from BreastCADLogic.modalities import modality_names
from BreastCADLogic.phantoms.anatomy import centred_grid
from BreastCADLogic.ultrasound.phantom import simulate
from Testing.benchmarks.bench_reading import read_with_simpleitk
from Testing.benchmarks.harness import Row, best_seconds
from Testing.files.builders import write_large_dce
from Testing.phantoms import phantom

sys.path.append(str(Path(__file__).parents[2] / "BreastCAD"))


def run() -> Iterator[Row]:
    from BreastCADLib.scene.logic import Logic
    from Testing.host import mrml

    mrml.start()
    logic = Logic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        requests = {f"{name} phantom": phantom(name, folder / name) for name in modality_names()}
        for title, request in (requests | _large_requests(folder)).items():
            mrml.close_scene()
            peer = {}
            if request.inputs[0].is_dir():
                read_s = best_seconds(lambda request=request: read_with_simpleitk(request.inputs[0]), 3)
                peer = {"peer": "SimpleITK reading the exam", "peer_seconds": read_s}
            yield from _case(logic, title, request, peer)
    logic.close()


def _case(logic, title, request, peer):
    yield Row(
        f"{title}: start the worker, as opening the module does", _warmed_up(logic, request.modality), **peer
    )
    open_s, open_pause_s, case = _timed(logic, logic.openRequest(request))
    yield Row(f"{title}: open", open_s, **peer, note=_note(logic, open_pause_s))
    first_s, pause_s, _ = _timed(logic, logic.analyze(case))
    yield Row(
        f"{title}: from files to all results",
        open_s + first_s,
        **peer,
        target_ratio=1 / 6 if peer else None,
        note=_note(logic, max(pause_s, open_pause_s)),
    )
    for survey in (True, False) if case.modality.survey else (False,):
        case.survey = survey
        seconds, pause_s = min(_timed(logic, logic.analyze(case))[:2] for _ in range(2))
        job = f"{title}: Analyze again" + (", with whole-exam maps" if survey else "")
        target = 1 if peer and not survey else None
        yield Row(job, seconds, **peer, target_ratio=target, note=_note(logic, pause_s))


def _warmed_up(logic, modality):
    """The CPU time that the worker spends before it falls idle."""
    logic.worker.start(modality)
    process = psutil.Process(logic.worker.process.pid)
    while process.cpu_percent(0.2):
        pass
    return sum(process.cpu_times()[:2])


def _timed(logic, task):
    """The task's time, the longest that it kept the application from its user, and its result."""
    start_s, pause_s = time.perf_counter(), 0.0
    while not task.done:
        step_start_s = time.perf_counter()
        task.poll()
        pause_s = max(pause_s, time.perf_counter() - step_start_s)
        time.sleep(0.005 if logic.worker.job else 0)
    return time.perf_counter() - start_s, pause_s, task.wait()


def _note(logic, pause_s):
    scene_mb, worker_mb = (
        psutil.Process(pid).memory_info().rss / 1e6 for pid in (None, logic.worker.process.pid)
    )
    return (
        f"longest pause {1000 * pause_s:.0f} ms; then {scene_mb:.0f} MB, and {worker_mb:.0f} MB in the worker"
    )


def _large_requests(folder):
    centre = write_large_dce(folder / "dicom")

    diffusion = dataclasses.replace(
        DwiPhantom.random(1, True), grid=centred_grid((40, 160, 256), (3, 1.2, 1.2))
    )
    write_frames(diffusion.exam().frames, folder / "dwi.nrrd")
    write_segmentation({"Lesion": diffusion.mask()}, folder / "dwi.seg.nrrd")

    echoes = simulate(1, True, pixel_mm=0.03)
    grid = Grid.axial((1, *echoes.inside.shape), (1, 0.03, 0.03))
    write_image(Image(echoes.b_mode[None], grid), folder / "b-mode.nrrd")
    write_segmentation({"Lesion": Mask.from_voxels(echoes.inside[None], grid)}, folder / "b-mode.seg.nrrd")

    film, ellipse = mammogram_phantom(1, True, pixel_mm=0.018)
    write_image(film, folder / "film.nrrd")
    return {
        "dce, 448 x 448 x 160 x 5 DICOM, one click": CaseRequest("dce", [folder / "dicom"], [Seed(*centre)]),
        f"dwi, 256 x 160 x 40 x {len(diffusion.b_values)}": CaseRequest(
            "dwi",
            [folder / "dwi.nrrd"],
            [MaskFile(folder / "dwi.seg.nrrd")],
            {"b_values": diffusion.b_values},
        ),
        f"ultrasound, {grid.shape[2]} x {grid.shape[1]}": CaseRequest(
            "ultrasound", [folder / "b-mode.nrrd"], [MaskFile(folder / "b-mode.seg.nrrd")]
        ),
        f"mammography, {film.grid.shape[2]} x {film.grid.shape[1]}": CaseRequest(
            "mammography", [folder / "film.nrrd"], [ellipse]
        ),
    }
