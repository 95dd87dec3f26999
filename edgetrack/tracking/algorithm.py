"""What every named tracker implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result
from edgetrack.tracking.serialization import SavedTarget


class ConfidenceMap(NamedTuple):
    """A score for each position that the target's center might have."""

    scores: Float32Array  # (rows, columns), about 0 to 1
    region: Box  # the part of the frame that the cells tile


class TrackingAlgorithm(ABC):
    """Tracks one target. Frames arrive validated: three channels, any strides, maybe read-only."""

    @abstractmethod
    def initialize(self, frame: Image, box: Box) -> None: ...

    @abstractmethod
    def predict_box(self, frame: Image) -> Result:
        """Find the target, leaving to `update_model` whatever the answer need not wait for."""

    @abstractmethod
    def update_model(self, frame: Image) -> None:
        """Finish with the frame that `predict_box` was just given."""

    @abstractmethod
    def get_score_maps(self) -> dict[str, ConfidenceMap]:
        """The last frame's map from each view, and "fused"; empty where there are none."""

    def export(self) -> SavedTarget:
        raise ValueError("only the default tracker can save its target")

    def restore(self, saved: SavedTarget) -> None:
        raise ValueError("only the default tracker can load a saved target")

    # Hints, which an algorithm may ignore.

    def set_position_prior(self, box: Box) -> None:
        return

    def set_exclusion_boxes(self, boxes: Sequence[Box]) -> None:
        return

    def compensate_motion(self, dx: float, dy: float) -> None:
        return
