from collections.abc import Sequence
from typing import NamedTuple

from edgetrack.core.box import Box
from edgetrack.tracking.default.appearance import Candidate

class Estimate(NamedTuple):
    probability: float  # that the box is on the target
    confidence: float  # the probability that their IoU is above 0.5
    state: Sequence[float] = ()  # of the recurrent unit
    features: Sequence[float] = ()  # that it was given

class ConfidenceEstimator:
    def __init__(self, initial: Candidate) -> None: ...
    def compute_features(
        self,
        candidate: Candidate,
        *,
        is_new: bool,
        is_selected: bool,
        last_box: Box,
        unconfident_frames: int,
        rival_probability: float,
        frame_size: tuple[int, int],
    ) -> list[float]: ...
    def is_occluder(self, candidate: Candidate) -> bool: ...
    def confirm(self, candidate: Candidate) -> None: ...
    def add_distractor(self, logit: float) -> None: ...

def estimate_confidence(features: list[float], state: Sequence[float]) -> Estimate: ...
