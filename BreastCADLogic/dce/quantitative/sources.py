"""Where an analysis gets its T1 and its input function, as the settings say."""

from pathlib import Path

import numpy as np

from ...core.errors import InputError, NotMeasurableError
from ...files.marks.masks import read_masks
from ...fitting.voxels import Status
from ...imaging.image import Image
from ...imaging.mask import Mask
from ..exam import DceExam
from .concentration import signal_to_concentration
from .input_function import InputFunction, biexponential_input, measured_input, parker_input
from .input_table import read_input_function
from .settings import T1_BOUNDS_MS, QuantitativeSettings
from .t1 import VariableFlipModel
from .t1_files import read_t1_images

GLAND_T1_MS = 1266
"""At 1.5 T: Rakow-Penner et al., J Magn Reson Imaging 23:87 (2006)."""
T1_FIELD_EXPONENT = 0.19
"""It gives 1,444 ms at 3 T."""
LEAST_T1_R_SQUARED = 0.9
"""Of the lesion's mean signal, in which noise has averaged out."""
LEAST_ARTERY_PEAK_MM = 0.1


def lesion_t1_ms(mask: Mask, exam: DceExam, settings: QuantitativeSettings) -> tuple[np.ndarray, str]:
    """Pre-contrast T1 at each voxel of the mask, NaN where there is none, and where it came from."""
    if sum(map(bool, (settings.t1_ms, settings.t1_map, settings.t1_images))) > 1:
        raise InputError(
            "T1 is given twice. Give a stated T1, a T1 map or variable-flip images, not several."
        )
    if settings.t1_map:
        t1_ms, source = _mapped_t1_ms(settings.t1_map, mask)
    elif settings.t1_images:
        t1_ms, source = _variable_flip_t1_ms(settings.t1_images, mask, exam, settings), "variable flip angles"
    elif settings.t1_ms:
        t1_ms, source = np.full(mask.count, settings.t1_ms), "as stated"
    else:
        tesla = _stated_or_found("field_strength_t", exam, settings)
        t1_ms = np.full(mask.count, round(GLAND_T1_MS * (tesla / 1.5) ** T1_FIELD_EXPONENT), float)
        source = f"assumed: that of gland at {tesla:g} T"
    return np.where((t1_ms >= T1_BOUNDS_MS[0]) & (t1_ms <= T1_BOUNDS_MS[1]), t1_ms, np.nan), source


def concentration_mm(
    signal: np.ndarray, t1_ms: np.ndarray | float, exam: DceExam, settings: QuantitativeSettings
) -> np.ndarray:
    """Of curves of shape (..., frames)."""
    return signal_to_concentration(
        signal,
        signal[..., exam.times_s <= 0].mean(axis=-1),
        t1_ms,
        repetition_time_ms=_stated_or_found("repetition_time_ms", exam, settings),
        flip_angle_deg=_stated_or_found("flip_angle_deg", exam, settings),
        relaxivity_per_mm_s=settings.relaxivity_per_mm_s,
    )


def input_function_of(exam: DceExam, settings: QuantitativeSettings) -> tuple[InputFunction, str]:
    """The input function, and what it is in words."""
    dose = settings.dose_mmol_per_kg
    if settings.input_function == "parker":
        words = f"Parker's, for {dose:g} mmol/kg and a haematocrit of {settings.haematocrit:g}"
        return parker_input(dose, settings.haematocrit), words
    if settings.input_function == "biexponential":
        words = f"bi-exponential ({settings.plasma_curve}), for {dose:g} mmol/kg"
        return biexponential_input(settings.plasma_curve, dose), words
    if settings.input_function_file and not settings.artery_mask:
        table = read_input_function(settings.input_function_file, exam.times_s.max(), settings.haematocrit)
        return table, "measured, from a table"
    if settings.artery_mask and not settings.input_function_file:
        return _artery_input(settings.artery_mask, exam, settings), "measured in the artery mask"
    raise InputError("A measured input function needs either a table or an artery mask. Give exactly one.")


def lacking_sequence(exam: DceExam, settings: QuantitativeSettings) -> str:
    """What neither the files nor the settings say of the dynamic series, as a sentence; empty if nothing."""
    needed = {"repetition_time_ms": "“TR”", "flip_angle_deg": "“Flip angle”"}
    needed |= {"field_strength_t": "“Field strength”"} if settings.t1_source == "assumed" else {}
    lacking = [title for name, title in needed.items() if not _stated_or_found(name, exam, settings)]
    return f"The files do not give {', '.join(lacking)}, which concentrations need." if lacking else ""


def _stated_or_found(name: str, exam: DceExam, settings: QuantitativeSettings) -> float:
    return getattr(settings, name) or getattr(exam, name)


def _mapped_t1_ms(path: Path, mask: Mask) -> tuple[np.ndarray, str]:
    images = read_t1_images(path).images
    if len(images) != 1:
        raise InputError(f"The T1 map {path.name} holds {len(images)} volumes. Give one volume of T1 values.")
    # Fitting programs write 0 where they failed, which must not be mixed into the neighbours.
    mapped = np.where(images[0].voxels > 0, images[0].voxels, np.float32("nan"))
    t1 = _sample(Image(mapped, images[0].grid), mask, f"The T1 map {path.name}")
    if np.isnan(t1).all():
        raise NotMeasurableError("The T1 map has no value in the lesion.")
    median = np.nanmedian(t1)
    for unit, ms_per_unit in (("ms", 1), ("s", 1000)):
        if T1_BOUNDS_MS[0] <= median * ms_per_unit <= T1_BOUNDS_MS[1]:
            return t1 * ms_per_unit, f"from a map in {unit}"
    raise InputError(f"The T1 map {path.name} is about {median:.3g} in the lesion. Give T1 in ms or in s.")


def _variable_flip_t1_ms(path: Path, mask: Mask, exam: DceExam, settings: QuantitativeSettings) -> np.ndarray:
    images, found_angles, found_ms = read_t1_images(path)
    angles = settings.t1_flip_angles_deg or found_angles
    if len(angles) != len(images):
        raise InputError(
            f"{path.name} holds {len(images)} variable-flip volumes, but {len(angles)} angles are known. "
            "Give the variable-flip images alone, and one angle per volume in degrees."
        )
    signal = np.column_stack([_sample(image, mask, f"The image {path.name}") for image in images])
    repetition_time_ms = (
        settings.t1_repetition_time_ms or found_ms or _stated_or_found("repetition_time_ms", exam, settings)
    )
    model = VariableFlipModel(angles, repetition_time_ms)
    fit = model.fit(signal)
    good = fit.status == Status.FITTED
    # Two angles are often chosen to give equal signals, which leaves R² meaningless.
    if good.mean() < 0.5 or (
        len(set(angles)) > 2 and model.fit(signal[good].mean(axis=0)).r_squared < LEAST_T1_R_SQUARED
    ):
        raise NotMeasurableError(
            "The variable-flip images do not follow the signal model in the lesion. "
            "Check the order of the flip angles, and that all images have one signal scale."
        )
    return np.where(good, fit.t1_ms, np.nan)


def _artery_input(path: Path, exam: DceExam, settings: QuantitativeSettings) -> InputFunction:
    arteries = read_masks(path, exam.frames[0].grid)
    if len(arteries) != 1:
        raise InputError(
            f"The artery mask {path.name} holds {len(arteries)} segments. Give the artery alone."
        )
    (artery,) = arteries.values()
    signal = np.array([frame.voxels[artery.window][artery.voxels].mean(dtype=float) for frame in exam.frames])
    blood_mm = concentration_mm(signal, settings.blood_t1_ms, exam, settings)
    if not np.isfinite(blood_mm).all():
        raise NotMeasurableError(
            "The signal in the artery mask is missing, or higher than any concentration could make it. "
            "Check the mask, the blood T1, the flip angle and TR."
        )
    if blood_mm.max() < LEAST_ARTERY_PEAK_MM:
        raise NotMeasurableError(f"The artery mask reaches only {blood_mm.max():.2f} mM, so it is no artery.")
    # Before injection there is only noise, and a long wait must not become a slow rise.
    after = exam.times_s > 0
    return measured_input(
        np.r_[0, exam.times_s[after]], np.r_[0, blood_mm[after]] / (1 - settings.haematocrit)
    )


def _sample(image: Image, mask: Mask, title: str) -> np.ndarray:
    """The image at the mask's voxels, interpolated linearly if its grid is another."""
    if image.grid.matches(mask.grid):
        return image.voxels[mask.window][mask.voxels].astype(float)
    from scipy.ndimage import map_coordinates

    lesion_grid = mask.grid.crop(mask.window)
    indices = image.grid.to_index(lesion_grid.to_lps(np.argwhere(mask.voxels))).round(3)
    covered = ((indices >= -0.5) & (indices <= np.subtract(image.grid.shape, 0.5))).all(axis=1)
    if not covered.any():
        raise InputError(
            f"{title} does not cover the lesion. It spans {image.grid.describe_extent()}; the lesion spans "
            f"{lesion_grid.describe_extent()}. Give an image of this exam, saved with its geometry."
        )
    return np.where(covered, map_coordinates(image.voxels, indices.T, float, order=1, mode="nearest"), np.nan)
