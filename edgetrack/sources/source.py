"""The interface of sources, and the frames that they produce."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from edgetrack.core.array_types import Image

STARTUP_FRAME_COUNT = 10  # frame intervals until the first frame; libcamera drops 6 or 7


class CapturedImage(NamedTuple):
    image: Image  # the source never modifies it afterwards
    captured_ns: int  # on the monotonic clock
    damaged_count: int = 0  # undecodable frames since the previous image
    dropped_count: int = 0  # frames skipped since the previous image, to keep up


def validate_sensor_timestamp(stamp_ns: int) -> int:
    """A driver's timestamp, or the current time if the driver uses another clock."""
    now = time.monotonic_ns()
    return stamp_ns if 0 <= now - stamp_ns < 5e9 else now


class Source(Protocol):
    name: str  # safe to log
    live: bool  # a live source is reopened when it fails; any other ends
    frame_interval: float  # the seconds expected between frames

    def read_images(self) -> Generator[CapturedImage | None, None, None]:
        """Open, yield each image as it arrives, and close.

        None means that the source is waiting and not hung. An OSError names a failure, and an
        EOFError ends a live source.
        """


@dataclass(frozen=True, slots=True)
class Frame:
    image: Image
    index: int  # counts the source's frames from 0, across loops and reconnections
    captured_ns: int  # on the monotonic clock
    time: float  # the same moment in Unix seconds

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]


class SourceState(StrEnum):
    OK = "ok"
    CONNECTING = "connecting"  # no frame yet, and no failure either
    MISSING = "missing"  # unplugged or unreachable
    BUSY = "busy"  # another program has the camera
    DENIED = "denied"  # no permission to open it
    STALLED = "stalled"  # open, but no frame arrives
    FAILED = "failed"  # any other error
    ENDED = "ended"  # a file or standard input has ended


class SourceStatus(NamedTuple):
    state: SourceState
    detail: str = ""  # one line for people, safe to log
