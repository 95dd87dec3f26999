"""The interface of video files and image sequences."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edgetrack.core.array_types import Image

log = logging.getLogger(__name__)

MAX_WARNING_COUNT = 20  # for one file
MIN_PLAYBACK_FPS, MAX_PLAYBACK_FPS = 1, 60


class FileFrame(NamedTuple):
    image: Image  # BGR; for a damaged frame, a copy of the nearest earlier (else later) image
    time: float  # seconds since the first frame, strictly increasing
    is_damaged: bool = False


class DecodedImage(NamedTuple):
    frame_index: int
    time: float
    image: Image | None  # None if the frame is damaged


class FileWarnings:
    """Logs each warning about a file once, however often the file is read."""

    def __init__(self, name: object) -> None:
        self.name = name
        self._messages: set[str] = set()

    def warn(self, message: str) -> None:
        if len(self._messages) < MAX_WARNING_COUNT and message not in self._messages:
            self._messages.add(message)
            is_last = len(self._messages) == MAX_WARNING_COUNT
            log.warning("%s: %s%s", self.name, message, "; no more are listed" * is_last)


class FrameReader(ABC):
    """Reads any number of times, as fast as decoding allows. Iterating gives only the images."""

    def __init__(self, file_fps: float, capture_fps: float | None) -> None:
        """With `capture_fps`, frames are evenly spaced, whatever the file's timestamps."""
        self.fps = capture_fps or file_fps  # the average; `FileFrame.time` is exact
        # For a video that is written of the frames: time-lapse and slow motion keep their speed.
        is_watchable = MIN_PLAYBACK_FPS <= self.fps <= MAX_PLAYBACK_FPS
        self.playback_fps = self.fps if is_watchable else file_fps

    @abstractmethod
    def read_frames(self) -> Iterator[FileFrame]:
        """Every frame, damaged ones included, so that `enumerate` gives the frame numbers."""

    def __iter__(self) -> Iterator[Image]:
        return (frame.image for frame in self.read_frames())

    def get_playback_time(self, time: float) -> float:
        return time * self.fps / self.playback_fps


def fill_damaged_frames(
    decoded: Iterable[DecodedImage], warnings: FileWarnings
) -> Iterator[FileFrame]:
    """Replace each missing image with its neighbor, and warn of each run of them."""
    previous: Image | None = None
    damaged: list[DecodedImage] = []

    def repeat_image(image: Image) -> Iterator[FileFrame]:
        first_index = min(each.frame_index for each in damaged)
        warnings.warn(f"skipped {len(damaged)} damaged frame(s), the first at index {first_index}")
        yield from (FileFrame(image.copy(), each.time, is_damaged=True) for each in damaged)
        damaged.clear()

    for each in decoded:
        if each.image is None:
            damaged.append(each)
            continue
        if damaged:
            yield from repeat_image(each.image if previous is None else previous)
        previous = each.image
        yield FileFrame(each.image, each.time)
    if previous is None:
        raise ValueError(f"{warnings.name} contains no frame that can be decoded")
    if damaged:
        yield from repeat_image(previous)
