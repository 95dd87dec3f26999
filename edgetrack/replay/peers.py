"""Other people's trackers: OpenCV's, and any class with OpenCV's `init` and `update`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

import cv2

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box

NAMED_PEERS = {
    "csrt": "cv2:TrackerCSRT",
    "kcf": "cv2:TrackerKCF",
    "nano": "cv2:TrackerNano",
    "opencv-tld": "cv2:legacy.TrackerTLD",
}


class PeerTracker:
    """`name` is a key of NAMED_PEERS, or package.module:Class."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        import_path = NAMED_PEERS.get(name, name)
        if import_path.startswith("cv2:"):
            self._tracker = _create_opencv_tracker(import_path, settings)
        else:
            self._tracker = _import_class(import_path)(**settings)
        for method in "init", "update":
            if not callable(getattr(self._tracker, method, None)):
                raise ValueError(f"{import_path} has no method {method!r}")

    def init(self, frame: Image, box: Box) -> None:
        self._tracker.init(frame, tuple(map(round, box)))  # OpenCV's boxes are integers

    def update(self, frame: Image) -> Any:
        return self._tracker.update(frame)


def _import_class(import_path: str) -> Any:
    # A console script, unlike `python -m`, does not search the working directory.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return pkgutil.resolve_name(import_path)


def _create_opencv_tracker(import_path: str, settings: dict[str, Any]) -> Any:
    try:
        tracker_class = pkgutil.resolve_name(import_path)
    except AttributeError:
        raise ValueError(
            f"OpenCV {cv2.__version__} as installed has no {import_path.removeprefix('cv2:')}: "
            "replace it with opencv-contrib-python-headless"
        ) from None
    for key in ("backbone", "neckhead") if import_path == NAMED_PEERS["nano"] else ():
        if not Path(str(settings.get(key, ""))).is_file():
            raise ValueError(f"{key} must name an ONNX file: nano:backbone=FILE,neckhead=FILE")
    if not settings:
        return tracker_class.create()
    parameters = tracker_class.Params()
    for key, value in settings.items():
        setattr(parameters, key, value)
    return tracker_class.create(parameters)
