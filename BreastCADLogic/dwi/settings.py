"""The settings of a diffusion analysis."""

from dataclasses import dataclass

from ..case.settings import Settings, option


@dataclass(frozen=True, kw_only=True)
class DwiSettings(Settings):
    b_values: tuple[float, ...] | None = option(
        None,
        "exam",
        "b-values (s/mm²)",
        "One per volume, in the order stored. They override the files' own.",
        bounds=(0, 100_000),
    )
    series: tuple[float, ...] | None = option(
        None, "processing", "Series numbers", "The DICOM series to read, in place of the automatic choice."
    )
