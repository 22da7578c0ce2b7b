"""The one description of every feature key. Tables, reports, protocols and the docs all read it."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from ..modalities import load_modality, modality_names

Group = Literal[
    "size", "shape", "margin", "texture", "intensity", "kinetics", "spiculation", "strain", "surroundings"
]


@dataclass(frozen=True)
class Feature:
    key: str
    title: str
    unit: str
    """Empty for a dimensionless number."""
    definition: str
    group: Group
    systems: tuple[str, ...] = ()
    """The published systems whose feature set holds it, by protocol name, such as "newell"."""
    own_definition: bool = False
    """True where no publication fixes the formula, so values may differ from a paper's."""
    headline: bool = False
    """Shown among the main measurements."""
    trainable: bool = True
    """False for a value that models must not use unless asked, such as one missing in the worst lesions."""


@cache
def catalogue_of(modality: str) -> dict[str, Feature]:
    return {feature.key: feature for feature in load_modality(modality).features}


def describe(key: str) -> Feature | None:
    """The entry for `key`, or None for a column from elsewhere."""
    prefix, dot, _ = key.partition(".")
    if not dot:
        return None
    # A key that starts with a modality's name spares importing the others.
    for modality in [prefix] if prefix in modality_names() else modality_names():
        if key in catalogue_of(modality):
            return catalogue_of(modality)[key]
    return None
