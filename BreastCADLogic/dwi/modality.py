"""Lesions on diffusion MRI, from a mask or a click (after Sun 2021)."""

import math

from ..case.contract import FrameAxis, Modality
from ..core.errors import ChoiceNeededError
from ..files.dicom.inventory import Inventory
from ..imaging.grid import Grid
from .assessment import assess
from .catalogue import FEATURES, MAP_FEATURES
from .exam import DwiExam
from .measure import measure
from .phantom import write_phantom
from .reading import NoDiffusionError, read_dwi
from .segmentation import segment_lesion
from .settings import DwiSettings
from .survey import survey


def _read_beside(inventory: Inventory, grid: Grid) -> DwiExam | None:
    try:
        return read_dwi(inventory, DwiSettings())
    except NoDiffusionError:
        return None
    except ChoiceNeededError as undecided:
        slabs = [read_dwi(inventory, DwiSettings().updated(choice)) for choice in undecided.choices]
        middle = grid.corners_lps().mean(axis=0)
        return min(slabs, key=lambda slab: math.dist(slab.frames[0].grid.corners_lps().mean(axis=0), middle))


def _sun_sets() -> dict[str, list[str]]:
    """Each map's features, and its mean. The paper recommends IVIM D, so that comes first."""
    sets = {}
    for name in sorted(MAP_FEATURES, key=lambda name: name != "ivim_d"):
        sets[f"sun.map.{name}"] = [feature.key for feature in MAP_FEATURES[name]]
        sets[f"sun.mean.{name}"] = [f"dwi.{name}.firstorder.Mean"]
    return sets


MODALITY = Modality(
    name="dwi",
    title="Diffusion MRI",
    settings=DwiSettings,
    features=FEATURES,
    feature_sets=_sun_sets(),
    marks=("mask", "seed"),
    frame_axis=FrameAxis("b_values", "b-value", "s/mm²"),
    read=read_dwi,
    read_beside=_read_beside,
    segment=segment_lesion,
    measure=measure,
    survey=survey,
    assess=assess,
    backdrop=lambda exam: exam.backdrop,
    write_phantom=write_phantom,
)
