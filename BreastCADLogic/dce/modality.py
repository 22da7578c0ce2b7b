"""What DCE-MRI contributes to the path of a case."""

from ..case.contract import Companion, FrameAxis, Modality
from . import catalogue
from .anatomy import location
from .assessment import assess, suggest_findings
from .detection import detect_lesions
from .measure import measure_lesion
from .motion import exam_dynamics
from .phantom import write_phantom
from .reading import read_dce
from .segmentation.seed import segment_lesion
from .settings import DceSettings
from .survey import survey_exam
from .timeline import Timeline


def _signature(*textures: str) -> list[str]:
    return [*(f"dce.texture.{name}" for name in textures), "dce.hotspot.kep_capped"]


NEWELL_SETS = {
    "newell.hot_spot": ["dce.hotspot.ktrans_capped", "dce.hotspot.kep_capped"],
    "newell.whole_mask": ["dce.lesion.ktrans_capped", "dce.lesion.kep_capped"],
    "newell.signature.all": _signature("homogeneity", "maximum_probability", "sum_average"),
    "newell.signature.mass": [
        "shape.compactness_mm",
        "shape.nrl_entropy",
        *_signature("homogeneity", "sum_average"),
    ],
    "newell.signature.non-mass": _signature("sum_average", "maximum_probability", "correlation", "energy"),
}

MODALITY = Modality(
    name="dce",
    title="DCE-MRI",
    settings=DceSettings,
    features=[*catalogue.FEATURES, *location.FEATURES, *catalogue.PERCENT_TOFTS, *catalogue.QUANTITATIVE],
    feature_sets=NEWELL_SETS,
    marks=("mask", "seed"),
    frame_axis=FrameAxis("times_s", "Time from injection", "s"),
    read=read_dce,
    companions=(
        Companion(
            "dwi",
            {
                "dwi.darkest_adc": "dce.diffusion.darkest_adc",
                "dwi.adc_clinical.firstorder.Mean": "dce.diffusion.mean_adc",
            },
            facts=("Clinical ADC",),
            map_name="adc_clinical",
        ),
    ),
    prepare=exam_dynamics,
    segment=segment_lesion,
    detect=detect_lesions,
    measure=measure_lesion,
    summarize=location.describe_breasts,
    survey=survey_exam,
    assess=assess,
    headline_facts=("Pre-contrast T1", "Total extent"),
    descriptors=("lesion_type", "shape", "margin", "internal_enhancement"),
    suggest=suggest_findings,
    backdrop=lambda exam: Timeline(exam.times_s).backdrop,
    shipped_models=("dce", "dce-late-start"),
    write_phantom=write_phantom,
)
