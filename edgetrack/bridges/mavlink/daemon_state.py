"""What the bridge knows from the daemon's messages."""

import math
from collections import deque

from edgetrack.protocol.messages import JsonObject

HISTORY_SECONDS = 2.5  # within the daemon's frame buffer


class DaemonState:
    def __init__(self, target_name: str, timeout: float) -> None:
        self.target_name = target_name
        self.message: JsonObject | None = None  # the last one, however old
        self.received_time = -math.inf
        self._timeout = timeout
        self._frames: deque[tuple[float, int]] = deque()  # capture time on this host, index

    def add_message(self, message: JsonObject, now: float) -> bool:
        """Return whether the target has been selected since the previous message.

        A run's first message never counts, because restoring a target also is a `selected` event.
        """
        previous, self.message, self.received_time = self.message, message, now
        is_same_run = previous and previous["run"] == message["run"]
        if not previous or not is_same_run or previous["size"] != message["size"]:
            self._frames.clear()
        if self.get_size(now) and not (self._frames and self._frames[-1][1] == message["frame"]):
            age = (message["published_ns"] - message["captured_ns"]) / 1e9
            self._frames.append((now - age, message["frame"]))
        while self._frames and self._frames[0][0] < now - HISTORY_SECONDS:
            self._frames.popleft()
        return bool(previous and is_same_run) and any(
            (event["kind"], event["name"]) == ("selected", self.target_name)
            for event in message["events"]
            if previous and event["number"] > previous["event_count"]
        )

    def is_connected(self, now: float) -> bool:
        return now - self.received_time <= self._timeout

    def get_size(self, now: float) -> list[int] | None:
        """Return None unless frames are arriving."""
        is_ok = self.message and self.is_connected(now) and self.message["source"] == "ok"
        return self.message["size"] if self.message and is_ok else None

    def get_target(self) -> JsonObject | None:
        targets = self.message["targets"] if self.message else []
        return next((target for target in targets if target["name"] == self.target_name), None)

    def find_frame(self, captured_time: float) -> int | None:
        """Return the index of the frame that was captured nearest to this time."""
        frames = self._frames
        return min(frames, key=lambda frame: abs(frame[0] - captured_time))[1] if frames else None

    def estimate_fps(self) -> float:
        seconds = self._frames[-1][0] - self._frames[0][0] if self._frames else 0
        return (len(self._frames) - 1) / seconds if seconds > 0 else 0.0
