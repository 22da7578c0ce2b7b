"""Opens DICOM files and decodes their pixels with what Slicer bundles: pydicom, pillow and SimpleITK."""

import io
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import filereader, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import as_pixel_options, convert_color_space, get_decoder

from ...core import limits
from ..damage import refusing_damage
from ..volumes.images import calling_itk

_BLOCK_BYTES = 16_384
_SYNTAX_TAG, _PIXELS_TAG, _DIRECTORY_TAG = 0x00020010, 0x7FE00010, 0x00041220
_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_PLAIN_FRAMES = "1.2.840.10008.1.2.1.98"
_PIXEL_MODULE = (
    *("SamplesPerPixel", "PlanarConfiguration", "Rows", "Columns"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
)


def read_dataset(
    source: Path | bytes,
    *,
    stop_before_pixels: bool = False,
    on_pixels: Callable[[int, int], None] = lambda offset, length: None,
) -> pydicom.Dataset:
    """As `dcmread`, which takes twice as long for a header, and inflates a deflated file whatever its size.

    Preamble and meta information may be absent. `on_pixels` is told where the bytes of the pixels lie.
    """

    def should_stop(tag: int, vr: str | None, length: int) -> bool:
        if is_pixels := int(tag) == _PIXELS_TAG:
            on_pixels(body.tell(), length)
        # A DICOMDIR's records are slow to parse, and a failed copy leaves zeros.
        return (is_pixels and stop_before_pixels) or int(tag) in (_DIRECTORY_TAG, 0)

    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        filereader.read_preamble(stream, force=True)
        # Group 0 is left over from a network transfer.
        start = filereader.data_element_generator(
            stream, False, True, lambda tag, *_: tag >> 16 not in (0, 2)
        )
        meta: dict[Any, Any] = {int(element.tag): element for element in start if element.tag >> 16}
        syntax = meta[_SYNTAX_TAG].value.strip(b"\0 ").decode() if _SYNTAX_TAG in meta else ""
        body = (
            _inflated(stream, stop_before_pixels) if syntax == uid.DeflatedExplicitVRLittleEndian else stream
        )
        # pydicom corrects the first of these from the first element.
        encoding = (syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian)
        dataset = filereader.read_dataset(body, *encoding, stop_when=should_stop)
    dataset.file_meta = pydicom.FileMetaDataset(meta)
    if not syntax:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def decode_pixels(dataset: pydicom.Dataset, file: object, frame: int | None = None) -> np.ndarray:
    """The stored values: not rescaled, inverted or looked up.

    Returns
    -------
    ndarray
        Shape (frame, row, column), without the first axis for one frame, and with a last for RGB.
    """
    with refusing_damage(
        file,
        "The pixels of {} are cut short, damaged or compressed in a way that cannot be decoded. "
        "Export it again, uncompressed.",
    ):
        syntax = dataset.file_meta.TransferSyntaxUID
        is_deep_jpeg = syntax == uid.JPEGExtended12Bit and dataset.BitsAllocated > 8
        if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1) or is_deep_jpeg:
            return _decode_with_gdcm(dataset, _streams(dataset, frame))
        # Pillow's OpenJPEG reads the high-throughput kind too, though pydicom does not offer it.
        syntax = uid.JPEG2000 if syntax in uid.JPEG2000TransferSyntaxes else syntax
        if dataset.BitsAllocated == 1 and syntax not in uid.UncompressedTransferSyntaxes:
            return np.array([_decode_bits(dataset, data, syntax) for data in _streams(dataset, frame)])
        options = as_pixel_options(dataset, pixel_keyword="PixelData", pixel_vr=dataset["PixelData"].VR)
        return get_decoder(syntax).as_array(dataset.PixelData, index=frame, **options)[0]


def is_padding(stored: np.ndarray, ends: list[int], bits_stored: int) -> np.ndarray:
    """Where a pixel lies within `ends`, the padding value and its range limit if there is one."""
    levels = 2**bits_stored
    # Writers state them signed or unsigned, whatever the pixels are.
    offset = levels // 2 if stored.dtype.kind == "i" else 0
    values = [(end + offset) % levels - offset for end in ends]
    return (stored >= min(values)) & (stored <= max(values))


def _inflated(stream: BinaryIO, only_header: bool) -> BinaryIO:
    """What there is of a deflated dataset. It is measured before any of it is kept."""
    start, inflater, inflated_bytes = stream.tell(), zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (block := stream.read(_BLOCK_BYTES)):
        inflated_bytes += len(inflater.decompress(block))
        limits.DEFLATED_BYTES.check(inflated_bytes, "A deflated DICOM file")
    stream.seek(start)
    most_bytes = limits.HEADER_BYTES.maximum if only_header else 0
    return io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), most_bytes))


def _streams(dataset: pydicom.Dataset, frame: int | None) -> list[bytes]:
    count = int(dataset.get("NumberOfFrames") or 1)
    streams = list(generate_frames(dataset.PixelData, number_of_frames=count))
    return streams if frame is None else [streams[frame]]


def _decode_bits(dataset: pydicom.Dataset, data: bytes, syntax: str) -> np.ndarray:
    """One frame of a compressed binary segmentation. pydicom's decoders take only whole bytes."""
    rows, columns = dataset.Rows, dataset.Columns
    packed_bytes = -(-rows * columns // 8)

    def decoded(**shape: int) -> np.ndarray:
        options = as_pixel_options(dataset, bits_allocated=8, bits_stored=8, number_of_frames=1, **shape)
        return get_decoder(syntax).as_array(encapsulate([data]), validate=False, **options)[0]

    if syntax == _DEFLATED_FRAMES:
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, packed_bytes)
    elif syntax != _PLAIN_FRAMES:
        try:
            return decoded() != 0
        except RuntimeError:  # Some writers compress a byte per pixel, others the packed bits.
            data = decoded(rows=1, columns=packed_bytes).tobytes()
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    return bits[: rows * columns].reshape(rows, columns) != 0


def _decode_with_gdcm(dataset: pydicom.Dataset, streams: list[bytes]) -> np.ndarray:
    """SimpleITK reads only from disk, so it gets a scratch file with the pixels alone.

    That file has no identifier, and no rescale, palette or polarity for SimpleITK to apply.
    """
    import SimpleITK as sitk

    if not all(data.rstrip(b"\0\xff").endswith(b"\xff\xd9") for data in streams):
        raise EOFError("A JPEG stream lacks its end marker; GDCM would pad it with zeros.")
    bare = pydicom.Dataset({dataset[word].tag: dataset[word] for word in _PIXEL_MODULE if word in dataset})
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = uid.generate_uid()
    bare.PhotometricInterpretation = "RGB" if dataset.SamplesPerPixel == 3 else "MONOCHROME2"
    bare.NumberOfFrames = len(streams)
    bare.add_new("PixelData", "OB", encapsulate(streams))
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder, calling_itk():
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
    if dataset.PhotometricInterpretation.startswith("YBR_FULL"):
        pixels = convert_color_space(pixels, "YBR_FULL", "RGB")
    return pixels[0] if len(streams) == 1 else pixels
