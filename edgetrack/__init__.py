"""Track objects in video, and publish or subscribe to its boxes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgetrack.core.box import Box
from edgetrack.core.result import Result, State

if TYPE_CHECKING:
    from edgetrack.client.async_client import AsyncClient
    from edgetrack.client.client import Client
    from edgetrack.client.polling import watch
    from edgetrack.daemon.server import Server
    from edgetrack.multitarget.camera_model import CameraModel
    from edgetrack.multitarget.config import TrackingConfig
    from edgetrack.multitarget.multi_tracker import MultiTracker
    from edgetrack.tracking.tracker import Tracker

__all__ = [
    "AsyncClient",
    "Box",
    "CameraModel",
    "Client",
    "MultiTracker",
    "Result",
    "Server",
    "State",
    "Tracker",
    "TrackingConfig",
    "watch",
]

# Loaded on first use, so that a subscriber starts without NumPy or OpenCV.
_LAZY = {
    "AsyncClient": "edgetrack.client.async_client",
    "CameraModel": "edgetrack.multitarget.camera_model",
    "MultiTracker": "edgetrack.multitarget.multi_tracker",
    "Server": "edgetrack.daemon.server",
    "TrackingConfig": "edgetrack.multitarget.config",
    "Client": "edgetrack.client.client",
    "watch": "edgetrack.client.polling",
    "Tracker": "edgetrack.tracking.tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'edgetrack' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
