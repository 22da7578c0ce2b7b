"""Reads the volumes of an MRI exam, from DICOM or from volume files. Each reader says which it wants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..core.errors import ChoiceNeededError, InputError
from ..imaging.image import Image
from .dicom.inventory import Inventory, Series, series_title, take_inventory
from .dicom.loading import load_volumes
from .dicom.slices import Slice
from .dicom.source import DicomSource
from .dicom.stack import SortKeys, Volume, stack_series
from .volumes.images import VolumeFile, may_lack_geometry, read_volumes
from .volumes.nifti import paired_files
from .volumes.order import undo_alphabetical_order, volume_paths

CHOOSE_IF_ON_ONE_SCALE = " If you know that they are on one scale, choose them with “Series numbers”."
WIDEST_FIELD_MM = 500
"""No breast exam has a larger field of view."""


@dataclass(eq=False)
class MriVolumes:
    frames: list[Image]
    """On one grid."""
    remarks: list[str]
    headers: list[Volume] = field(default_factory=list)
    """The DICOM slices of each frame; none for volume files."""
    inventory: Inventory | None = None
    files: list[VolumeFile] = field(default_factory=list)
    """Empty for DICOM."""

    @property
    def voxels(self) -> list[np.ndarray]:
        return [frame.voxels for frame in self.frames]

    @property
    def firsts(self) -> list[Slice]:
        """The first slice of each frame."""
        return [slices[0] for slices in self.headers]

    @property
    def synthetic(self) -> bool:
        return any(file.synthetic for file in self.files)

    @property
    def is_oriented(self) -> bool:
        """False for old Analyze files and for arrays saved without geometry, which may be mirrored."""
        grid = self.frames[0].grid
        is_bare = np.allclose(grid.spacing_mm, 1) or any(paired_files(file.path) for file in self.files)
        return bool(grid.index_to_lps[:3, 3].any() or not is_bare)

    @property
    def lacks_philips_scale(self) -> bool:
        """Philips scales each series on its own, and only a private attribute undoes that."""
        return len({image.series_number for image in self.firsts}) > 1 and (
            self.firsts[0].is_made_by("PHILIPS") and not self.firsts[0].numbers("Philips scale slope")
        )

    def check_philips_scale(self, remedy: str = CHOOSE_IF_ON_ONE_SCALE) -> None:
        """Refuse series whose scale is unknown, if their rescale slopes show that it differs."""
        if self.lacks_philips_scale and len({image.numbers("RescaleSlope") for image in self.firsts}) > 1:
            raise InputError(
                "Philips scaled each series on its own, and the private slopes that undo this were removed, "
                f"so their signals cannot be compared. Export them with their private attributes.{remedy}"
            )

    def select(self, indices: Sequence[int]) -> "MriVolumes":
        """These frames, in this order."""
        headers = [self.headers[index] for index in indices] if self.headers else []
        return replace(self, frames=[self.frames[index] for index in indices], headers=headers)

    def sources(self) -> list[DicomSource]:
        return [
            DicomSource(
                tuple(image.file for image in slices),
                tuple(image.frame_index for image in slices),
                is_reversed=slices[0].stored_place > slices[-1].stored_place,
            )
            for slices in self.headers
        ]

    def acquisition(self) -> dict[str, float | str]:
        """The voxel size, as models compare it with their training data."""
        grid = self.frames[0].grid
        return {"slice_thickness_mm": round(float(grid.spacing_mm[grid.slice_axis]), 3)}

    def notes(self) -> list[str]:
        if not self.inventory:
            return list(self.remarks)
        used = {image.series_number for image in self.firsts}
        size = " x ".join(map(str, self.frames[0].grid.shape[::-1]))
        notes = [f"Read DICOM {series_title(used)}: {len(self.frames)} volumes of {size} voxels."]
        if unused := {series.number for series in self.inventory.series} - used:
            notes.append(f"Not used: {series_title(unused)}. Choose otherwise with “Series numbers”.")
        if self.inventory.duplicate_count:
            notes.append(f"{self.inventory.duplicate_count} images were present twice and were read once.")
        return notes + self.remarks

    def warnings(self) -> list[str]:
        warnings = []
        if self.lacks_philips_scale:
            warnings.append(
                "Philips scales each series on its own, and the private slopes that undo this were removed. "
                "A small change of scale would not show: export the series with their private attributes."
            )
        if self.inventory and (cut := len(self.inventory.cut_short)):
            warnings.append(f"{cut} files of other or unknown series are cut short and were not used.")
        if any(image.text("LossyImageCompression") == "01" for image in self.firsts):
            warnings.append("The images were compressed with loss, which alters their signal and texture.")
        if may_lack_geometry(self.frames[0].grid):
            warnings.append(
                "The exam has voxels of 1 mm at the origin, as when an array is saved without its geometry. "
                "If that is not their real size, every length and volume is wrong."
            )
        if not self.is_oriented:
            warnings.append(
                "The file does not say which side is left or up, so the pictures may be mirrored."
            )
        return warnings


def read_mri(
    inputs: Sequence[Path] | Inventory,
    choose: Callable[[Inventory], list[Series]],
    sort_keys: SortKeys,
    *,
    slab: str | None = None,
    keep_order: bool = False,
) -> MriVolumes:
    """Read an exam's volumes.

    Parameters
    ----------
    inputs
        Volume files; or DICOM folders, zips and files; or the inventory that an earlier reading took of them.
    choose
        Picks the series from a DICOM export. Volumes come series by series.
    sort_keys
        Orders the volumes within a series.
    slab
        "left" or "right", where the export holds a sagittal slab for each breast.
    keep_order
        Whether volume files that come in alphabetical order stay so.
    """
    if not isinstance(inputs, Inventory):
        inputs = [Path(path) for path in inputs]
        paths, remarks = volume_paths(inputs, keep_order=keep_order)
        if files := read_volumes(paths):
            grid = files[0].frames[0].grid
            if not grid.calibrated or (may_lack_geometry(grid) and max(grid.shape) > WIDEST_FIELD_MM):
                cause = (
                    f"1 mm, which would make it {max(grid.shape)} mm wide" if grid.calibrated else "missing"
                )
                raise InputError(f"The voxel size of {paths[0].name} is {cause}. Save it with its geometry.")
            return MriVolumes([frame for file in files for frame in file.frames], remarks, files=files)
        inputs = take_inventory(undo_alphabetical_order(inputs))
    chosen = _choose_one_slab(inputs, choose, slab)
    grid, headers = stack_series(chosen, inputs, sort_keys)
    remarks = [f"The {slab} slab was read."] if slab and chosen[0].side else []
    if len({slices[0].numbers("Philips scale slope") for slices in headers}) > 1:
        remarks.append("The volumes were brought to one signal scale with Philips' scale slopes.")
    return MriVolumes([Image(voxels, grid) for voxels in load_volumes(headers)], remarks, headers, inputs)


def _choose_one_slab(
    inventory: Inventory, choose: Callable[[Inventory], list[Series]], slab: str | None
) -> list[Series]:
    def choose_on(side: str) -> list[Series]:
        if not (kept := [series for series in inventory.series if series.side in ("", side)]):
            raise InputError(f"The input holds no {side} slab. Clear “Slab”.")
        return choose(replace(inventory, series=kept))

    if slab or not {"left", "right"} <= {series.side for series in inventory.series}:
        return choose_on(slab) if slab else choose(inventory)
    found, refusals = [], []
    for side in ("left", "right"):
        try:
            found.append(choose_on(side))
        except InputError as refusal:
            refusals.append(refusal)
    if len(slabs := [chosen for chosen in found if chosen[0].side]) == 2:
        raise ChoiceNeededError(
            "The exam has a slab for each breast. Mark lesions in one of them, or choose it with “Slab”.",
            [{"slab": "left"}, {"slab": "right"}],
        )
    if not found:
        raise refusals[0]
    return (slabs or found)[0]
