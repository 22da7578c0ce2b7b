"""Fills volumes with signal on one scale."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ..damage import refusing_damage
from .slices import Keyword, Slice
from .source import StoredFile
from .store import FileStore

_PLAIN_SYNTAXES = ("1.2.840.10008.1.2", "1.2.840.10008.1.2.1")


def load_volumes(volumes: Sequence[Sequence[Slice]]) -> list[np.ndarray]:
    """Each of shape (slice, row, column): the stored integers where no slice is rescaled, else float32."""
    places: dict[StoredFile, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for volume, slices in enumerate(volumes):
        for index, image in enumerate(slices):
            places[image.file][image.frame_index].append((volume, index))
    slopes, intercepts = _signal_scale(volumes)
    is_rescaled = (slopes != 1).any() or (intercepts != 0).any()
    stored_types = {_stored_type(image) for slices in volumes for image in slices}
    dtype = np.float32 if is_rescaled else np.result_type(*stored_types)
    loaded = [np.empty((len(slices), *slices[0].shape), dtype) for slices in volumes]
    with FileStore() as store:
        for by_frame in places.values():
            volume, index = next(iter(by_frame.values()))[0]
            image, (count, rows, columns) = volumes[volume][index], loaded[volume].shape
            try:
                for frame_index, frame in enumerate(_stored_frames(image, store)):
                    for volume, index in by_frame[frame_index]:
                        down, across = divmod(volumes[volume][index].tile, frame.shape[1] // columns)
                        target = loaded[volume][index]
                        target[...] = frame[down * rows :, across * columns :][:rows, :columns]
                        if is_rescaled:
                            target *= slopes[volume, index]
                            target += intercepts[volume, index]
            except InputError as error:
                place = f"Phase {volume + 1}, slice {index + 1} of {count}"
                raise InputError(f"{place}, in series {image.series_number}: {error}") from error
    return loaded


def _stored_type(image: Slice) -> str:
    allocated = int(image.number("BitsAllocated", 0))
    if allocated not in (8, 16, 32):
        raise InputError(f"{image.file} has pixels of {allocated} bits. Export the original images.")
    # Signed where the values allow it, so that differences cannot wrap around.
    is_signed = image.number("PixelRepresentation", 0) or 0 < image.number("BitsStored") < allocated
    return f"{'i' if is_signed else 'u'}{allocated // 8}"


def _signal_scale(volumes: Sequence[Sequence[Slice]]) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts of shape (volume, slice)."""

    def stated(keyword: Keyword, default: float = 0) -> np.ndarray:
        return np.array([[image.number(keyword, 0) or default for image in slices] for slices in volumes])

    slopes, intercepts = stated("RescaleSlope", 1), stated("RescaleIntercept")
    if ((philips := stated("Philips scale slope")) > 0).all():
        # Philips' rescaled values are for display: signal is that value over both slopes. The first
        # volume keeps its displayed values, which other software shows too.
        correction = slopes[0, 0] * philips[0, 0] / (slopes * philips)
        if not np.allclose(correction, 1, rtol=0, atol=1e-5):
            slopes, intercepts = slopes * correction, intercepts * correction
    elif (philips > 0).any():
        raise InputError(
            f"Series {volumes[philips.min(axis=1).argmin()][0].series_number} lacks the Philips scale slope "
            "that other images have, so their signals cannot be compared. Export all series with their "
            "private attributes."
        )
    return slopes.astype(np.float32), intercepts.astype(np.float32)


def _stored_frames(image: Slice, store: FileStore) -> Iterator[np.ndarray]:
    """Each frame of the file, with padding as 0. Plain ones are read singly, which spares a whole copy."""
    from .pixels import decode_pixels, is_padding, read_dataset

    file, shape, bits = image.file, image.stored_shape, int(image.number("BitsAllocated"))
    bits_stored, frame_bytes = int(image.number("BitsStored", 0)) or bits, math.prod(shape) * bits // 8
    if file.size > 2 * image.frame_count * frame_bytes + limits.HEADER_BYTES.maximum:
        raise InputError(f"{file} is far larger than its pixels can be. Export it again.")
    offset, length = image.pixels or (0, 0)
    ends = list(map(int, image.numbers("PixelPaddingValue") + image.numbers("PixelPaddingRangeLimit")))
    with refusing_damage(file), store.open(file) as stream:
        if image.text("TransferSyntaxUID") in _PLAIN_SYNTAXES and length >= image.frame_count * frame_bytes:
            stream.read(offset)
            dtype, unused = (
                f"<{'i' if image.number('PixelRepresentation', 0) else 'u'}{bits // 8}",
                bits - bits_stored,
            )
            stored = (np.ndarray(shape, dtype, stream.read(frame_bytes)) for _ in range(image.frame_count))
            frames: Iterable[np.ndarray] = (each << unused >> unused if unused else each for each in stored)
        else:
            frames = decode_pixels(read_dataset(stream.read()), file).reshape(image.frame_count, *shape)
        for frame in frames:
            yield np.where(is_padding(frame, ends, bits_stored), 0, frame) if ends else frame
        stream.read()
