"""The whole product on phantoms: what `breastcad demo` does for each modality."""

import dataclasses
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..case.results import CaseResult
from ..cohort.sheet import CohortCase, read_cases, write_cases
from ..core.progress import Progress, part_of, silent
from ..files.output import results_folder
from ..jobs import run_case
from ..modalities import load_modality

COHORT_SIZE = 40
NEW_CASE_SEED = 1001


def run_demo(modality_name: str, out: Path, progress: Progress = silent) -> CaseResult:
    """Analyse a new phantom. MRI first shows the research path, by training on a cohort of them."""
    modality = load_modality(modality_name)
    cohort_size = COHORT_SIZE if modality.frame_axis else 0
    with results_folder(out, job="demo") as staging:

        def simulate(name: str, folder: Path, seed: int) -> CohortCase:
            folder.mkdir(parents=True)
            return CohortCase(name, name, seed % 2, modality.write_phantom(folder, seed, bool(seed % 2)))

        write_cases(staging / "case.csv", [simulate("new", staging / "case", NEW_CASE_SEED)])
        cases = []
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for case in pool.map(
                lambda seed: simulate(f"phantom{seed:02}", staging / "phantoms" / f"{seed:02}", seed),
                range(cohort_size),
            ):
                cases.append(case)
                progress(0.3 * len(cases) / cohort_size, "Simulating exams")
        if cases:
            write_cases(staging / "cases.csv", cases)

    request = read_cases(modality_name, out / "case.csv")[0].request
    if cases:
        from ..cohort.run import run_cohort
        from ..learning import TrainingSettings, train

        cohort = run_cohort(
            modality_name, out / "cases.csv", out / "cohort", progress=part_of(progress, 0.3, 0.7)
        )
        settings = TrainingSettings(name=f"{modality_name}-demo")
        train([cohort.features], out / "model", settings, part_of(progress, 0.7, 0.9))
        request = dataclasses.replace(request, model=out / "model" / "model.json")
    return run_case(request, out / "result", progress=part_of(progress, 0.9, 1))
