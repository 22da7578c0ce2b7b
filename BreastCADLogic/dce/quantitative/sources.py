"""Where an analysis gets its T1 and its input function, as the settings say."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from ...core.errors import InputError, NotMeasurableError
from ...files.dicom.inventory import Inventory, Series
from ...files.marks.masks import read_masks
from ...files.mri import MriVolumes, read_mri
from ...files.tables.cells import column_key, heading_count, read_cells
from ...files.tables.sheet import Sheet, read_sheet
from ...fitting.voxels import Status
from ...imaging.image import Image
from ...imaging.mask import Mask
from ..exam import DceExam
from ..settings import T1_BOUNDS_MS, DceSettings
from ..timing.dicom import phase_sort_keys
from .gradient_echo import VariableFlipModel, signal_to_concentration
from .input_function import InputFunction, biexponential_input, measured_input, parker_input

GLAND_T1_MS = 1266
"""At 1.5 T: Rakow-Penner et al., J Magn Reson Imaging 23:87 (2006)."""
T1_FIELD_EXPONENT = 0.19
"""It gives 1,444 ms at 3 T."""
LEAST_T1_R_SQUARED = 0.9
"""Of the lesion's mean signal, in which noise has averaged out."""
LEAST_ARTERY_PEAK_MM = 0.1

SECONDS_PER_UNIT = {
    **dict.fromkeys(("", "s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    "ms": 0.001,
}
MILLIMOLAR_PER_UNIT = {
    **dict.fromkeys(("", "mm", "mmoll"), 1.0),
    **dict.fromkeys(("um", "μm", "umoll", "μmoll"), 0.001),
}
BLOOD_NAMES = ("blood", "bloodconcentration", "cb")
PLASMA_NAMES = ("concentration", "conc", "plasma", "plasmaconcentration", "cp", "ca", "aif")
TIME_HEADINGS = {name + unit: scale for name in ("time", "t") for unit, scale in SECONDS_PER_UNIT.items()}
CONCENTRATION_HEADINGS = {
    name + unit: scale for name in PLASMA_NAMES + BLOOD_NAMES for unit, scale in MILLIMOLAR_PER_UNIT.items()
}
REMEDY = "Head the two columns time_s and plasma_mM, or blood_mM."
PLAUSIBLE_PEAK_MM = (0.05, 50.0)
LATEST_START = 0.25
"""Of the peak: the most that a table which begins after injection may already have reached."""
LEAST_COVERAGE = 0.9
"""Of the time to the last frame. The tail is flat, so a table may stop a little early."""


def lesion_t1_ms(mask: Mask, exam: DceExam, settings: DceSettings) -> tuple[np.ndarray, str]:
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
    signal: np.ndarray, t1_ms: np.ndarray | float, exam: DceExam, settings: DceSettings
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


def input_function_of(exam: DceExam, settings: DceSettings) -> tuple[InputFunction, str]:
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


def lacking_sequence(exam: DceExam, settings: DceSettings) -> str:
    """What neither the files nor the settings say of the dynamic series, as a sentence; empty if nothing."""
    needed = {"repetition_time_ms": "“TR”", "flip_angle_deg": "“Flip angle”"}
    needed |= {"field_strength_t": "“Field strength”"} if settings.t1_source == "assumed" else {}
    lacking = [title for name, title in needed.items() if not _stated_or_found(name, exam, settings)]
    return f"The files do not give {', '.join(lacking)}, which concentrations need." if lacking else ""


def _stated_or_found(name: str, exam: DceExam, settings: DceSettings) -> float:
    return getattr(settings, name) or getattr(exam, name)


def _read_t1_images(path: Path) -> MriVolumes:
    """Every volume at `path`. DICOM comes in the order of its series numbers."""

    def all_series(inventory: Inventory) -> list[Series]:
        if not all(series.shares_plane_with(inventory.series[0]) for series in inventory.series):
            raise InputError(f"{path.name} must hold the T1 images alone. {inventory.contents()}")
        return inventory.series

    volumes = read_mri([path], all_series, phase_sort_keys)
    volumes.check_philips_scale(remedy="")
    return volumes


def _mapped_t1_ms(path: Path, mask: Mask) -> tuple[np.ndarray, str]:
    images = _read_t1_images(path).frames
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


def _variable_flip_t1_ms(path: Path, mask: Mask, exam: DceExam, settings: DceSettings) -> np.ndarray:
    volumes = _read_t1_images(path)
    images, headers = volumes.frames, [slices[0] for slices in volumes.headers]
    times_ms = {header.number("RepetitionTime", 0) for header in headers} or {0}
    if len(times_ms) > 1:
        raise InputError(
            f"The images in {path.name} have repetition times from {min(times_ms):g} to "
            f"{max(times_ms):g} ms. Give the T1 images alone, all with one TR."
        )
    found = [header.number("FlipAngle", 0) for header in headers]
    # Repeated angles could be phases of the dynamic series, with contrast in them.
    angles = settings.t1_flip_angles_deg or (found if len(set(found) - {0}) == len(found) else [])
    if len(angles) != len(images):
        raise InputError(
            f"{path.name} holds {len(images)} variable-flip volumes, but {len(angles)} angles are known. "
            "Give the variable-flip images alone, and one angle per volume in degrees."
        )
    signal = np.column_stack([_sample(image, mask, f"The image {path.name}") for image in images])
    own_ms = settings.t1_repetition_time_ms or times_ms.pop()
    model = VariableFlipModel(angles, own_ms or _stated_or_found("repetition_time_ms", exam, settings))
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


def _sample(image: Image, mask: Mask, title: str) -> np.ndarray:
    """The image at the mask's voxels, interpolated linearly if its grid is another."""
    if image.grid.matches(mask.grid):
        return image.voxels[mask.window][mask.voxels].astype(float)
    lesion_grid = mask.grid.crop(mask.window)
    indices = image.grid.to_index(lesion_grid.to_lps(np.argwhere(mask.voxels))).round(3)
    covered = ((indices >= -0.5) & (indices <= np.subtract(image.grid.shape, 0.5))).all(axis=1)
    if not covered.any():
        raise InputError(
            f"{title} does not cover the lesion. It spans {image.grid.describe_extent()}; the lesion spans "
            f"{lesion_grid.describe_extent()}. Give an image of this exam, saved with its geometry."
        )
    values = ndimage.map_coordinates(image.voxels, indices.T, float, order=1, mode="nearest")
    return np.where(covered, values, np.nan)


def _artery_input(path: Path, exam: DceExam, settings: DceSettings) -> InputFunction:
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


def read_input_function(path: Path, last_frame_s: float, haematocrit: float) -> InputFunction:
    """The headings give the units, seconds and mM by default, and say whether it is blood or plasma."""
    if not any(heading_count(row, TIME_HEADINGS) for row in read_cells(path, TIME_HEADINGS)):
        raise InputError(f"{path.name} has no column headed time. {REMEDY}")
    sheet = read_sheet(path, [*TIME_HEADINGS, *CONCENTRATION_HEADINGS])
    _, times_s = _column(sheet, TIME_HEADINGS, "time")
    key, plasma_mm = _column(sheet, CONCENTRATION_HEADINGS, "concentration")
    if key.startswith(BLOOD_NAMES):
        plasma_mm /= 1 - haematocrit
    if times_s.max() < LEAST_COVERAGE * last_frame_s or times_s.max() > 100 * last_frame_s:
        raise InputError(
            f"The input function in {path.name} ends at {times_s.max():g} s, but the last frame is at "
            f"{last_frame_s:g} s. Cover the exam, or give the unit in the heading, as in time_min."
        )
    if not PLAUSIBLE_PEAK_MM[0] <= plasma_mm.max() <= PLAUSIBLE_PEAK_MM[1]:
        raise InputError(
            f"The input function in {path.name} peaks at {plasma_mm.max():g} mM, which no injection gives. "
            "Give concentration in mM, not signal."
        )
    first = times_s.argmin()
    if times_s[first] > 0 and plasma_mm[first] > LATEST_START * plasma_mm.max():
        raise InputError(
            f"The input function in {path.name} starts at {plasma_mm[first]:g} mM, {times_s[first]:g} s "
            "after injection, so the bolus is missing. Start the table before the contrast arrives."
        )
    return measured_input(times_s, plasma_mm)


def _column(sheet: Sheet, scales: dict[str, float], meaning: str) -> tuple[str, np.ndarray]:
    """The key of the one heading that is among `scales`, and its numbers in our unit."""
    headings = [heading for heading in sheet.columns if column_key(heading) in scales]
    if len(headings) != 1:
        raise InputError(
            f"{sheet.path.name} needs one {meaning} column, but its columns are {', '.join(sheet.columns)}. "
            f"{REMEDY}"
        )
    values = sheet.numbers(headings[0])
    if (blank := np.flatnonzero(np.isnan(values))).size:
        raise InputError(
            f"{sheet.path.name}, line {sheet.lines[blank[0]]} has no {meaning}. Fill it in or remove the row."
        )
    key = column_key(headings[0])
    return key, values * scales[key]
