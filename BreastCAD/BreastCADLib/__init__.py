"""The Slicer module's code: `scene` needs only MRML, and `panel` is a thin layer of widgets over it."""

from pathlib import Path

import BreastCADLogic

RESOURCES = Path(BreastCADLogic.__file__).parents[1] / "Resources"
"""Beside the library, both in a checkout and when installed."""
