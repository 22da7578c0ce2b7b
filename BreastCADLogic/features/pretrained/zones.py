"""The network's tokens, averaged inside a lesion, along its margin and around it."""

import numpy as np
from scipy import ndimage

from ...core.feature import Feature
from ...imaging.sampling import Sampling
from .network import PATCH_PIXELS, WIDTH, patch_tokens
from .weights import KEY_WORD, NAME

SIDE_PATCHES = 16
SIDE_PIXELS = SIDE_PATCHES * PATCH_PIXELS
ZONES = ("inside", "margin", "around")
NAMES = [f"{KEY_WORD}.{zone}.{channel:03}" for zone in ZONES for channel in range(WIDTH)]


def zone_catalogue(prefix: str, blocks: int, findings: tuple[str, str, str]) -> list[Feature]:
    """`findings` are the BI-RADS headings that the three zones speak to."""
    definition = (
        f"A channel of block {blocks} of {NAME}, averaged over the zone. Needs the pretrained weights."
    )
    return [
        Feature(prefix + name, "Pretrained feature", "", definition, "pretrained", finding=finding)
        for name, finding in zip(NAMES, np.repeat(findings, WIDTH).tolist(), strict=True)
    ]


def square_sampling(centre: np.ndarray, step: np.ndarray) -> Sampling:
    """The samples that the network sees, about a point of a picture."""
    return Sampling(centre - step * (SIDE_PIXELS - 1) / 2, step, (SIDE_PIXELS, SIDE_PIXELS))


def zone_features(
    grey: np.ndarray, seen: np.ndarray, inside: np.ndarray, blocks: int, flips: tuple[int, ...]
) -> dict[str, float]:
    """The features of `NAMES`, which no gain, offset or flip changes.

    Parameters
    ----------
    grey
        The lesion's crop, stretched to a square of `SIDE_PIXELS`.
    seen, inside
        Whether each of its pixels shows tissue, and the share of it that is lesion.
    blocks
        How many to run. The last ones describe objects in photographs, and tell lesions apart less well.
    flips
        The axes whose direction means nothing. The crop is turned so that its brighter end comes first.
    """
    black, white = np.percentile(grey[seen] if seen.any() else grey, (1, 99))
    grey = np.clip((grey - black) / max(white - black, 1e-6), -0.1, 1.1)
    places = np.linspace(-1, 1, SIDE_PIXELS)
    turned = tuple(axis for axis in flips if grey.mean(axis=1 - axis) @ places > 0)
    grey, inside, seen = (np.flip(layer, turned) for layer in (grey, inside, seen))
    inside, seen = (
        layer.reshape(SIDE_PATCHES, PATCH_PIXELS, SIDE_PATCHES, -1).mean(axis=(1, 3))
        for layer in (inside, seen)
    )
    width = np.sqrt(inside.sum()) / 8.5
    soft, wide = (ndimage.gaussian_filter(inside, sigma) for sigma in (width, 2.2 * width))
    zones = np.array([soft**2, (4 * soft * (1 - soft)) ** 2, wide * (1 - soft) ** 2]) * seen + 1e-6
    zones = zones.reshape(len(ZONES), -1)
    means = zones @ patch_tokens(grey, blocks) / zones.sum(axis=1, keepdims=True)
    # More digits would differ between processors, and only fill the tables.
    return dict(zip(NAMES, means.ravel().round(4).tolist(), strict=True))
