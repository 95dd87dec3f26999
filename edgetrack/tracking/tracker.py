"""The public tracker: checks what users pass, and runs a named algorithm on it."""

import inspect
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.core.result import Result
from edgetrack.core.validation import (
    parse_argument,
    parse_coordinate,
)
from edgetrack.protocol.limits import MAX_TARGET_BYTES
from edgetrack.tracking.algorithm import ConfidenceMap, TrackingAlgorithm
from edgetrack.tracking.baselines import BASELINE_TRACKERS
from edgetrack.tracking.default.tracker import DefaultTracker
from edgetrack.tracking.serialization import SavedTarget

TRACKER_REGISTRY: dict[str, Callable[..., TrackingAlgorithm]] = {
    "default": DefaultTracker,
    **BASELINE_TRACKERS,
}
MAX_FRAME_SIZE = 16384  # pixels


class Tracker:
    """Tracks one object from frame to frame. The same seed and frames give the same boxes."""

    def __init__(self, name: str = "default", seed: int = 0, **settings: Any) -> None:
        if not isinstance(name, str) or name not in TRACKER_REGISTRY:
            raise ValueError(
                f"no tracker is called {name!r}; choose from {', '.join(TRACKER_REGISTRY)}"
            )
        known = inspect.signature(TRACKER_REGISTRY[name]).parameters
        if unknown := settings.keys() - known:
            raise ValueError(
                f"tracker {name!r} has no setting {min(unknown)!r}; it has {', '.join(known)}"
            )
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"seed must be an integer of at least 0, not {seed!r:.60}")
        self.name = name
        self._settings = {"seed": seed, **settings}
        self._algorithm = TRACKER_REGISTRY[name](**self._settings)
        self._started = False
        self._pending_frame: Image | None = None

    def init(self, frame: Image, box: Iterable[float]) -> Box:
        """Start on a new target and return its box, clipped to the frame.

        A ValueError names a bad frame or box, and leaves a running track as it was.
        """
        frame = validate_frame(frame)
        inside = Box.from_values(box).clip_to_frame(frame.shape[1], frame.shape[0])
        algorithm = TRACKER_REGISTRY[self.name](**self._settings)
        algorithm.initialize(frame, inside)
        self._algorithm, self._started, self._pending_frame = algorithm, True, None
        return inside

    def update(self, frame: Image) -> Result:
        """Find the target in the next frame, and learn from it."""
        result = self.locate(frame)
        self.learn()
        return result

    def locate(self, frame: Image) -> Result:
        """The first half of `update`. Act on the result, then `learn` before the frame changes."""
        self._require_target()
        frame = validate_frame(frame)
        self.learn()
        result = self._algorithm.predict_box(frame)
        self._pending_frame = frame
        return result

    def learn(self) -> None:
        """The second half of `update`."""
        frame, self._pending_frame = self._pending_frame, None
        if frame is not None:
            self._algorithm.update_model(frame)

    def maps(self) -> dict[str, ConfidenceMap]:
        """The last frame's confidence map from each view, and "fused"."""
        return self._algorithm.get_score_maps() if self._started else {}

    def expect(self, box: Iterable[float]) -> None:
        """Have the next frame's search begin at this box. The papers' trackers ignore it."""
        self._algorithm.set_position_prior(Box.from_values(box))

    def avoid(self, boxes: Iterable[Iterable[float]]) -> None:
        """Name other targets' boxes, on which a lost target is not to be found."""
        if not isinstance(boxes, Iterable):
            raise ValueError(f"boxes must be a list of boxes, not {boxes!r:.60}")
        self._algorithm.set_exclusion_boxes([Box.from_values(box) for box in boxes])

    def compensate_motion(self, dx: float, dy: float) -> None:
        """Say by how many pixels the camera's motion shifted the image since the last frame."""
        self._require_target()
        dx = parse_argument("dx", dx, parse_coordinate)
        dy = parse_argument("dy", dy, parse_coordinate)
        self._algorithm.compensate_motion(dx, dy)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the target to a file, whole or not at all."""
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Tracker":
        """A tracker that searches for a saved target. ValueError says what is wrong with a file."""
        data = read_bytes_limited(Path(path), MAX_TARGET_BYTES)
        try:
            return cls.from_bytes(data)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        self._require_target()
        return self._algorithm.export().to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tracker":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise ValueError(f"data must be the bytes of a saved target, not {data!r:.60}")
        tracker = cls()
        tracker._algorithm.restore(SavedTarget.from_bytes(bytes(data)))
        tracker._started = True
        return tracker

    def _require_target(self) -> None:
        if not self._started:
            raise RuntimeError("the tracker has no target: call init(frame, box) first")


def validate_frame(frame: object) -> Image:
    """The frame with three channels, never copied: gray is one channel seen three times."""
    if not isinstance(frame, np.ndarray):
        raise ValueError(f"a frame is a NumPy array, not {type(frame).__name__}")
    if frame.dtype != np.uint8:
        raise ValueError(f"a frame has uint8 pixels, not {frame.dtype}")
    shape = frame.shape
    if len(shape) < 2 or shape[2:] not in ((3,), (), (1,)):
        raise ValueError(f"a frame is BGR (h, w, 3) or gray (h, w), not of shape {shape}")
    height, width = shape[:2]
    if not (2 <= height <= MAX_FRAME_SIZE and 2 <= width <= MAX_FRAME_SIZE):
        raise ValueError(f"a frame is 2 to {MAX_FRAME_SIZE} pixels a side, not {width}x{height}")
    if shape[2:] == (3,):
        return frame
    return np.broadcast_to(frame if frame.ndim == 3 else frame[..., None], (height, width, 3))
