"""The settings of a DCE analysis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..case.settings import Settings
from ..core.options import MethodEntry, option
from ..scoring.method import DEFINITIONS
from .catalogue import MARGIN, MASS_SHAPE

T1_BOUNDS_MS = (50.0, 10_000.0)
FITTED = ("dce.hotspot.*", "dce.lesion.*", "dce.pyradiomics.k*", "dce.pyradiomics.tofts_*")
QUANTITATIVE = ("dce.quantitative.*", "dce.pyradiomics.quantitative_*")
"""The keys of the features that rest on each of the two Tofts fits."""
MOVED_KEYS = ("dce.[!dl]*", "dce.lesion.*")
"""Every feature but those of the outline alone: its shape, diameters and location."""


@dataclass(frozen=True, kw_only=True)
class DceSettings(Settings):
    """The settings of a DCE analysis. Their names are the keys of `CaseRequest.settings`."""

    times_s: tuple[float, ...] | None = option(
        None,
        "exam",
        "Frame times (s)",
        "Seconds from injection to the middle of each frame; at most 0 before contrast.",
        alias="times",
    )
    series: tuple[float, ...] | None = option(
        None, "processing", "Series numbers", "The DICOM series to read, in place of the automatic choice."
    )
    slab: Literal["left", "right"] | None = option(
        None, "exam", "Slab", "Which to read of two sagittal slabs, one for each breast; else the marked one."
    )
    lesion_type: Literal["mass", "non-mass"] | None = option(
        None,
        "lesion",
        "Lesion type",
        "A lesion is measured as a mass, with shape and margin, unless it is stated to be non-mass.",
        shortcuts=("non-mass",),
        changes=tuple(feature.key for feature in (*MASS_SHAPE, *MARGIN)),
    )
    motion: Literal["deformable", "lesion", "off"] = option(
        "deformable",
        "method",
        "Motion correction",
        "deformable: across the breasts and at each lesion. lesion: at the lesions alone.",
    )
    nipple_lps: tuple[float, ...] | None = option(
        None,
        "processing",
        "Nipple (L, P, S in mm)",
        "Where the nipple is, in place of the one found. Six numbers give both nipples.",
    )
    membership_threshold: float = option(
        0.5,
        "processing",
        "Segmentation threshold",
        "The least fuzzy membership of a lesion voxel after a click; lower gives a larger mask.",
        bounds=(0.05, 0.95),
        changes=("*",),
    )
    box_mm: float = option(
        40.0,
        "processing",
        "Segmentation box (mm)",
        "The side of the box searched about a click. It grows while the lesion touches it.",
        bounds=(10, 400),
    )
    enhancement_threshold: float = option(
        50.0,
        "method",
        "Enhancement threshold (%)",
        "The initial enhancement from which a voxel gets a curve type.",
        bounds=(0, 1000),
        changes=("dce.share.*", "dce.worst.*", "dce.pyradiomics.curve_type.*"),
    )
    root_sign: bool | None = option(
        None, "lesion", "Root sign", "Kaiser score: the lesion has at least one spicule."
    )
    shape: Literal["oval", "round", "irregular"] | None = option(None, "lesion", "Shape", "The mass's shape.")
    margin: Literal["circumscribed", "irregular", "spiculated"] | None = option(
        None, "lesion", "Margin", "Kaiser score: the lesion's margin. A spiculated one has the root sign."
    )
    internal_enhancement: Literal["homogeneous", "heterogeneous", "rim"] | None = option(
        None, "lesion", "Internal enhancement", "Kaiser score: the pattern of enhancement in the lesion."
    )
    oedema: bool | None = option(
        None, "lesion", "Oedema", "Kaiser score: oedema about the lesion or across its breast, seen on T2."
    )

    t1_ms: float | None = option(
        None,
        "processing",
        "Stated T1 (ms)",
        "One pre-contrast T1 for the whole lesion. By default that of gland is assumed.",
        bounds=T1_BOUNDS_MS,
    )
    t1_map: Path | None = option(None, "processing", "T1 map", "A volume of pre-contrast T1, in ms or s.")
    t1_images: Path | None = option(
        None,
        "processing",
        "Variable-flip images",
        "One volume per flip angle, to map T1: a DICOM folder or zip, a 4D file, or numbered files.",
    )
    t1_flip_angles_deg: tuple[float, ...] | None = option(
        None,
        "processing",
        "Variable flip angles (°)",
        "One per variable-flip volume, in the order stored. DICOM gives its own.",
        alias="t1_flip_angles",
        bounds=(0.5, 90),
    )
    t1_repetition_time_ms: float | None = option(
        None,
        "processing",
        "Variable-flip TR (ms)",
        "The repetition time of the variable-flip images, by default their own or else the dynamic series'.",
        bounds=(0.5, 1000),
    )
    repetition_time_ms: float | None = option(
        None, "exam", "TR (ms)", "Of the dynamic series, in place of the files' own.", bounds=(0.5, 1000)
    )
    flip_angle_deg: float | None = option(
        None,
        "exam",
        "Flip angle (°)",
        "Of the dynamic series, in place of the files' own.",
        alias="flip_angle",
        bounds=(1, 90),
    )
    field_strength_t: float | None = option(
        None,
        "exam",
        "Field strength (T)",
        "In place of the files' own. It sets the assumed T1.",
        alias="field_strength",
        bounds=(0.2, 12),
    )
    relaxivity_per_mm_s: float = option(
        4.5,
        "processing",
        "Relaxivity (1/(mM·s))",
        "The contrast agent's r1 at the exam's field strength.",
        alias="relaxivity",
        bounds=(0.5, 50),
    )
    quantitative_model: Literal["auto", "tofts", "extended"] = option(
        "auto",
        "method",
        "Quantitative model",
        "extended adds the plasma volume vp. auto fits vp and a delay only where the frames can show them.",
        changes=QUANTITATIVE,
    )
    input_function: Literal["parker", "biexponential", "measured"] = option(
        "parker",
        "method",
        "Input function",
        "The bi-exponential one is the plasma curve times the dose. A table or artery mask sets measured.",
        changes=QUANTITATIVE,
    )
    input_function_file: Path | None = option(
        None,
        "processing",
        "Input function table",
        "A table of time from injection (s) and plasma concentration (mM).",
    )
    artery_mask: Path | None = option(
        None, "processing", "Artery mask", "Voxels inside an artery, to measure the input function in."
    )
    blood_t1_ms: float = option(
        1440.0, "processing", "Blood T1 (ms)", "Before contrast, for the artery mask.", bounds=T1_BOUNDS_MS
    )
    haematocrit: float = option(
        0.42, "processing", "Haematocrit", "Turns blood into plasma concentration.", bounds=(0, 0.8)
    )
    dose_mmol_per_kg: float = option(
        0.1,
        "processing",
        "Dose (mmol/kg)",
        "Scales a population input function.",
        alias="dose",
        bounds=(0.005, 1),
    )
    max_delay_s: float = option(
        40.0,
        "method",
        "Largest delay (s)",
        "How far the tissue curve may lag or lead the input function. 0 fixes the delay.",
        bounds=(0, 120),
        changes=QUANTITATIVE,
    )
    plasma_curve: Literal["slow", "medium", "fast"] = option(
        "slow",
        "method",
        "Plasma curve",
        "The bi-exponential input of the percent-enhancement Tofts fit.",
        changes=(*FITTED, *QUANTITATIVE),
    )
    kep_cap_per_min: float = option(
        2.0,
        "method",
        "kep cap (1/min)",
        "The largest kep that models see. The default suits a first post-contrast frame at up to 90 s.",
        alias="kep_cap",
        bounds=(0.1, 10),
        changes=("dce.*_capped*",),
    )

    @property
    def t1_source(self) -> Literal["assumed", "given"]:
        return "given" if self.t1_ms or self.t1_map or self.t1_images else "assumed"

    def __post_init__(self) -> None:
        super().__post_init__()
        # A model then knows the kind of input function that it was trained with.
        if self.input_function_file or self.artery_mask:
            object.__setattr__(self, "input_function", "measured")

    def method(self) -> dict[str, Any]:
        # A lesion's own shift is the same whether or not the whole breast is corrected too.
        motion = {"motion": "off" if self.motion == "off" else "on", "background": self.motion}
        return super().method() | motion | {"t1_source": self.t1_source, DEFINITIONS: "0.2"}

    @classmethod
    def method_entries(cls) -> dict[str, MethodEntry]:
        redefined = (
            "dce.worst.*",
            "dce.ftv_*",
            "dce.background.*",
            "dce.pyradiomics.ktrans.*",
            "dce.pyradiomics.kep.*",
        )
        return super().method_entries() | {
            "motion": MethodEntry("“Motion correction”", MOVED_KEYS, default="on"),
            "background": MethodEntry("“Motion correction”", ("dce.background.*",)),
            "t1_source": MethodEntry("T1", QUANTITATIVE, unrecorded="given"),
            DEFINITIONS: MethodEntry("the definitions of release", redefined, unrecorded="0.1"),
        }
