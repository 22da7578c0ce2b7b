"""The small networks that outline lesions and find calipers, and their files."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..scoring.model_file import SHIPPED_FOLDER

OUTLINE_FILE = Path("segmenters", "ultrasound.json")
CALIPER_FILE = Path("segmenters", "calipers.json")


class Network:
    """Dense layers with rectifiers between them. Each layer's weights have the shape (output, input)."""

    def __init__(self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]) -> None:
        self.weights = [np.array(layer, np.float32) for layer in weights]
        self.biases = [np.array(layer, np.float32) for layer in biases]

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        """For each column of features."""
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(weights @ values + biases[:, None], 0)
        return (self.weights[-1] @ values + self.biases[-1])[0]


@cache
def shipped_networks(file: Path) -> list[Network]:
    return [Network(**each) for each in json.loads((SHIPPED_FOLDER / file).read_bytes())["rounds"]]
