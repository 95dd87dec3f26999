"""What a tracker says about one frame."""

from dataclasses import dataclass
from enum import StrEnum

from edgetrack.core.box import Box


class State(StrEnum):
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"  # there is a box, but nothing is learnt from it
    LOST = "lost"


@dataclass(frozen=True, slots=True)
class Result:
    """One frame's outcome; safe to keep or share between threads."""

    state: State
    box: Box | None  # None exactly when lost
    confidence: float  # 0 to 1

    def __post_init__(self) -> None:
        if (self.box is None) != (self.state is State.LOST):
            raise ValueError(f"box {self.box} contradicts state {self.state}")
