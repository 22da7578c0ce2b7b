"""Masses and distortions on mammograms, from an enclosing ellipse (after Buchbinder 2004)."""

from ..case.contract import Modality
from .catalogue import PRETRAINED
from .measure import EMBEDDED_MODEL, FUSED_MODEL, OWN_FEATURES, TERMS, measure_lesion
from .phantom import write_phantom
from .reading import read_mammograms
from .segmentation import ellipse_mask
from .settings import MammographySettings

PAPER_MODEL = "mammography-buchbinder"

MODALITY = Modality(
    name="mammography",
    title="Mammography",
    settings=MammographySettings,
    features=[*OWN_FEATURES, *PRETRAINED],
    marks=("ellipse", "mask"),
    read=read_mammograms,
    segment=ellipse_mask,
    measure=measure_lesion,
    descriptors=("shape", "margin"),
    suggest=TERMS.suggest,
    shipped_models=(FUSED_MODEL, EMBEDDED_MODEL, PAPER_MODEL),
    write_phantom=write_phantom,
)
