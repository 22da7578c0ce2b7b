"""The Slicer module's code: `scene` needs only MRML, and `panel` is a thin layer of widgets over it."""

from pathlib import Path

import BreastCADLogic
from BreastCADLogic.lazy import lazy_exports

RESOURCES = Path(BreastCADLogic.__file__).parents[1] / "Resources"
"""Beside the library, both in a checkout and when installed."""

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "scene.logic": ["Logic"],
        "scene.maps": ["mapNode"],
        "scene.packages": ["installPackages"],
        "scene.results": ["staleReason", "table"],
        "scene.state": ["Case", "cases"],
        "scene.task": ["Cancelled", "Task", "WorkerFault"],
    },
)
