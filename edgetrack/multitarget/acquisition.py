"""The priority and the lifetime of a target that no user selected."""

from edgetrack.core.box import Box

MAX_LOST_SECONDS, MAX_STATIONARY_SECONDS = 5.0, 60.0
STATIONARY_IOU = 0.3
UNCONFIRMED_HALF_LIFE_SECONDS, LOST_HALF_LIFE_SECONDS = 5.0, 0.5  # of the priority


class Acquisition:
    """The evidence for one acquired target. Times are in seconds, and priorities 0 to 1."""

    def __init__(self, box: Box, priority: float, time: float) -> None:
        self._reference_box, self._priority = box, priority
        self._confirmed_time = self._moved_time = self._seen_time = time

    def confirm(self, priority: float, time: float) -> None:
        """Record that the object was detected again."""
        self._priority = max(priority, self.compute_priority(time))
        self._confirmed_time = self._moved_time = max(time, self._confirmed_time)

    def record_box(self, box: Box | None, time: float) -> None:
        if box:
            self._seen_time = time
            if box.iou(self._reference_box) < STATIONARY_IOU:
                self._reference_box, self._moved_time = box, time

    def compute_priority(self, time: float) -> float:
        exponent = (
            max(time - self._confirmed_time, 0) / UNCONFIRMED_HALF_LIFE_SECONDS
            + max(time - self._seen_time, 0) / LOST_HALF_LIFE_SECONDS
        )
        return self._priority * 0.5**exponent

    def has_expired(self, time: float) -> bool:
        return (
            time - self._seen_time > MAX_LOST_SECONDS
            or time - self._moved_time > MAX_STATIONARY_SECONDS
        )
