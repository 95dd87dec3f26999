from edgetrack.core.box import Box
from edgetrack.core.result import State
from edgetrack.tracking.default.appearance import Candidate, Extent
from edgetrack.tracking.default.confidence import Estimate
from edgetrack.tracking.default.window import SearchWindow

RELIABLE_PROBABILITY: float
TRIAL_FRAMES: int

class Hypothesis:
    box: Box
    candidate: Candidate | None
    estimate: Estimate
    window: SearchWindow | None
    is_confirmed: bool
    is_selected: bool
    age: int
    calm_frames: int
    probability: float
    is_reliable: bool
    is_unbroken: bool
    is_expired: bool
    state: State
    identity: float
    extent: Extent

    def __init__(self, box: Box, is_selected: bool = False, is_proposal: bool = False) -> None: ...
    def is_calm(self, window: SearchWindow) -> bool: ...
    def restart_estimate(self, initial: Candidate) -> None: ...
    def predict_box(self) -> Box: ...
    def carry_to(self, box: Box) -> None: ...
    def observe(self, candidate: Candidate, estimate: Estimate) -> None: ...
