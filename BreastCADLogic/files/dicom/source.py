"""The DICOM instances behind an image, which an export refers to."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..names import discreet_name


@dataclass(frozen=True)
class StoredFile:
    """A file on disk, or a member of a zip archive."""

    path: Path
    size: int
    """In bytes, unpacked."""
    member: str = ""
    places: tuple[int, ...] = ()
    """The member's position in its archive, after that of each archive round it: names may repeat."""
    given: Path | None = None
    """The file or folder that the user named, of which this is a part."""

    @property
    def name(self) -> str:
        """For messages: as the user gave it, or else a pattern to search for."""
        outer = self.path.name if self.path == self.given else discreet_name(self.path.name)
        if self.path == self.given and not self.member:
            return outer
        path = PurePosixPath(self.member) if self.member else self.path
        folder, name = discreet_name(path.parent.name), discreet_name(path.name)
        if "*" in name and not any(map(str.isdigit, name)):
            name += f" ({self.size:,} bytes)"
        if path.parent != self.given and any(map(str.isdigit, folder)):
            name = f"{folder}/{name}"
        return f"{name} in {outer}" if self.member else name

    def __str__(self) -> str:
        return self.name

    def ends_in(self, *suffixes: str) -> bool:
        return (self.member or self.path.name).lower().endswith(suffixes)


@dataclass(frozen=True)
class DicomSource:
    """Where one frame or view came from. Headers are read again on export, so no identifier is kept."""

    files: tuple[StoredFile, ...]
    """One per slice, in the image's order. A multi-frame file is repeated."""
    frame_indices: tuple[int, ...] = (0,)
    """For each slice, its frame within the file, from 0."""
    is_reversed: bool = False
    """Whether the slices are numbered against the image's order, so that tools stack them either way."""
    has_two_pixel_sizes: bool = False
    """Whether other tools may give the pixels another size, as on a magnified mammogram."""
