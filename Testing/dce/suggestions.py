"""The suggested findings on phantoms outlined from a click: `python -m Testing.dce.suggestions`."""

import dataclasses
from collections import Counter

import numpy as np

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce import DcePhantom
from BreastCADLogic.dce.assessment import suggest_findings
from Testing.dce.builders import clicked, close_up, measured

PATTERNS = {"homogeneous": (0.02, 0), "heterogeneous": (0.2, 0), "rim": (0.1, 0.55)}
KINDS = ("smooth", "lobulated", "spiculated", "non-mass")


def suggested(kind, pattern, seed):
    """For a lesion of 10 to 24 mm on 1 to 3 mm slices; nothing if the click is refused."""
    random, phantom = np.random.default_rng(seed), DcePhantom.random(seed, True, kind)
    shape = dataclasses.replace(phantom.lesions[0].shape, radius_mm=random.uniform(5, 12))
    spacing_mm = (random.choice([1, 2, 3]), *[random.choice([0.7, 1, 1.3])] * 2)
    heterogeneity, necrosis = PATTERNS[pattern]
    phantom = close_up(
        phantom,
        spacing_mm,
        16 + 4 * shape.radius_mm,
        shape=shape,
        heterogeneity=heterogeneity,
        necrosis=necrosis,
    )
    exam = dataclasses.replace(phantom, times_s=(-45, 90, 400)).exam()
    try:
        features = measured(exam, clicked(exam, shape.centre_lps, motion="off"), motion="off").features
    except InputError:
        return {}
    return {each.key: each.term for each in suggest_findings(features)}


if __name__ == "__main__":
    patterns = {pattern: Counter() for pattern in PATTERNS}
    for kind in KINDS:
        counts = Counter()
        for seed in range(100, 130):
            pattern = list(PATTERNS)[seed % (2 if kind == "non-mass" else 3)]
            terms = suggested(kind, pattern, seed)
            patterns[pattern][terms.pop("internal_enhancement", "none")] += 1
            counts.update(f"{key} {term}" for key, term in terms.items())
        print(kind, sorted(counts.items()))
    print(patterns)
