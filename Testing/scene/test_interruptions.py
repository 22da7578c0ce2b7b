"""However work is cut short, it leaves no half result, no process and no file."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from BreastCADLib.scene import state
from BreastCADLib.scene.nodes import dataTree
from BreastCADLib.scene.task import Cancelled, WorkerFault
from BreastCADLib.scene.volumes import pixelsOf
from BreastCADLogic import InputError, read_exam
from BreastCADLogic.cohort.sheet import CohortCase, write_cases
from BreastCADLogic.core.options import options_of
from BreastCADLogic.modalities import load_modality, modality_names
from BreastCADLogic.worker import process
from BreastCADLogic.worker.handover import Handover
from BreastCADLogic.worker.jobs import Jobs, reading_settings
from BreastCADLogic.worker.process import PACKAGE_ROOT
from Testing.host import mrml
from Testing.phantoms import phantom
from Testing.scene.test_results import clicked_case


@pytest.fixture
def plane_by_plane(monkeypatch):
    monkeypatch.setattr(process, "_BUSY_S", -1)


def poll_until(task, condition):
    while not condition():
        assert not task.poll(), task.error
        time.sleep(0.001)


def assert_gone(processes, folder):
    deadline_s = time.monotonic() + 20
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    assert not folder.exists()


def test_cancelling_at_any_step_leaves_the_earlier_results(logic, scene, plane_by_plane):
    case = clicked_case(logic)
    nodes, document = set(scene.GetNodes()), case.results
    for step in ("Loading the images", "Checking the exam"):
        task = logic.analyze(case)
        poll_until(task, lambda task=task, step=step: task.step == step)
        task.poll()
        logic.cancel()
        with pytest.raises(Cancelled):
            task.wait()
        assert (set(scene.GetNodes()), case.results) == (nodes, document)
        assert not list(logic.worker.folder.glob("tmp*"))

    task = logic.analyze(case)
    with pytest.raises(InputError, match="still working"):
        logic.analyze(case)
    poll_until(task, lambda: logic.worker.job)
    psutil.Process(logic.worker.process.pid).kill()
    with pytest.raises(WorkerFault, match="ended with code"):
        task.wait()
    assert logic.analyze(case).wait() == document


def test_a_failure_while_voxels_arrive_does_not_reach_the_next_task(logic, plane_by_plane):
    case = clicked_case(logic)
    document, task = case.results, logic.openPhantom("dce")
    poll_until(task, lambda: task.step == "Loading the images")
    psutil.Process(logic.worker.process.pid).kill()
    with pytest.raises(WorkerFault, match="ended with code"):
        task.wait()
    assert logic.analyze(case).wait() == document


@pytest.mark.parametrize("cause", ["cancel", "deleted", "closed"])
def test_a_running_job_is_stopped(logic, scene, cause):
    case = clicked_case(logic)
    task = logic.analyze(case)
    poll_until(task, lambda: logic.worker.job)
    process, folder = psutil.Process(logic.worker.process.pid), logic.worker.folder
    {
        "cancel": logic.cancel,
        "deleted": lambda: scene.RemoveNode(case.markups(0)[0]),
        "closed": mrml.close_scene,
    }[cause]()
    with pytest.raises(Cancelled, match=f"(?i){cause}"):
        task.wait()
    assert_gone([process], folder)


@pytest.mark.skipif(sys.platform == "win32", reason="The launcher here is a shell script")
def test_the_worker_is_stopped_behind_a_launcher(logic, tmp_path, monkeypatch):
    """In Slicer, `sys.executable` is a launcher that runs Python as its child."""
    launcher = tmp_path / "Python Slicer"
    launcher.write_text(f'#!/bin/sh\nprintf "It may print."\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(launcher))
    request = phantom("mammography", tmp_path)
    case = logic.openRequest(request).wait()
    assert np.array_equal(pixelsOf(case.views[0]), read_exam(request).frames[0].voxels)
    started, folder = psutil.Process(logic.worker.process.pid), logic.worker.folder
    (python,) = started.children()
    mrml.close_scene()
    assert_gone([started, python], folder)


def test_cancelling_a_report_or_a_cohort_entry_leaves_no_file(logic, tmp_path):
    case = clicked_case(logic)
    task = logic.writeReport(case, tmp_path / "report")
    poll_until(task, lambda: task.step == "Writing the report")
    logic.cancel()
    assert list(tmp_path.iterdir()) == []

    task = logic.addToCohort(case, "=Mass é", tmp_path / "cases.csv", patientId="1", malignant=True)
    # Polling stops once the copy is asked for, so that the task cannot finish first.
    poll_until(task, lambda: logic.worker.job == "write_row")
    while not list(tmp_path.glob(".partial-*")):
        time.sleep(0.01)
    logic.cancel()
    assert list(tmp_path.iterdir()) == []


def test_cancelling_an_opening_leaves_no_case(logic, scene, plane_by_plane):
    state.parameters()
    dataTree()
    nodes = set(scene.GetNodes())
    task = logic.openPhantom("dwi")
    poll_until(task, lambda: task.step == "Loading the images")
    task.poll()
    logic.cancel()
    assert set(scene.GetNodes()) == nodes


def test_cancelling_a_cohort_ends_its_own_processes_too(logic, tmp_path):
    request = load_modality("mammography").write_phantom(tmp_path / "images", 0, True)
    rows = [
        CohortCase(
            str(row),
            str(row),
            1,
            type(request)(**vars(request) | {"settings": {"pixel_mm": 0.1 + row / 1e4}}),
        )
        for row in range(300)
    ]
    write_cases(tmp_path / "cases.csv", rows)
    task = logic.runCohort("mammography", tmp_path / "cases.csv", workers=2)
    poll_until(task, lambda: logic.worker.job)
    worker, folder = psutil.Process(logic.worker.process.pid), logic.worker.folder
    poll_until(task, lambda: len(worker.children()) >= 3)
    family = [worker, *worker.children(recursive=True)]
    logic.cancel()
    assert_gone(family, folder)
    left = {
        path.relative_to(tmp_path).parts[:3] for path in tmp_path.glob("cases-results/**/*") if path.is_file()
    }
    assert left <= {("cases-results", ".breastcad", "lock"), ("cases-results", ".breastcad", "cases")}


def test_the_worker_cleans_up_after_a_crashed_slicer():
    script = (
        "import os; from BreastCADLogic.worker.process import Worker; worker = Worker(); "
        "next(job := worker.run(bool)); print(worker.process.pid, worker.folder, flush=True); "
        "input(); os._exit(1)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=PACKAGE_ROOT, stdin=-1, stdout=-1, text=True
    ) as parent:
        pid, folder = parent.stdout.readline().strip().split(" ", 1)
        worker = psutil.Process(int(pid))
        parent.communicate("\n")
    assert_gone([worker], Path(folder))


def test_only_a_setting_that_readers_look_at_rereads_the_exam(tmp_path):
    steps = []
    jobs = Jobs(lambda share_done, step: steps.append(step))
    case = Handover(jobs.phantom("dce", tmp_path, 1, True), "", {})
    thresholds = {"enhancement_threshold": 80, "membership_threshold": 0.4, "box_mm": 30}
    for settings, reads in (({}, 1), (thresholds, 1), ({"flip_angle_deg": 12}, 2)):
        jobs.inspect(case.asking(settings=settings))
        assert steps.count("Reading the exam") == reads


@pytest.mark.parametrize("name", modality_names())
def test_no_reader_looks_at_a_setting_that_would_not_reread_the_exam(name, tmp_path):
    modality, looked_at = load_modality(name), set()

    class Watched(modality.settings):
        def __getattribute__(self, name):
            looked_at.add(name)
            return super().__getattribute__(name)

    request, settings = modality.write_phantom(tmp_path, 1, True), Watched()
    looked_at.clear()
    modality.read(request.inputs, settings)
    assert set() < looked_at & set(options_of(modality.settings)) <= set(reading_settings(request))
