"""The interface of video files and image sequences."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edgetrack.core.array_types import Image

log = logging.getLogger(__name__)


class FileFrame(NamedTuple):
    image: Image  # BGR; for a damaged frame, a copy of the nearest earlier (else later) image
    time: float  # seconds since the first frame, strictly increasing
    is_damaged: bool = False


class FrameReader(ABC):
    """Reads any number of times, as fast as decoding allows. Iterating gives only the images."""

    fps: float  # the average; `FileFrame.time` is exact

    @abstractmethod
    def read_frames(self) -> Iterator[FileFrame]:
        """Every frame, damaged ones included, so that `enumerate` gives the frame numbers."""

    def __iter__(self) -> Iterator[Image]:
        return (frame.image for frame in self.read_frames())


def fill_damaged_frames(
    decoded: Iterable[tuple[Image | None, float]], name: object
) -> Iterator[FileFrame]:
    """Replace each None image with its neighbor, and log how many there were."""
    previous: Image | None = None
    pending_times: list[float] = []
    damaged_indices: list[int] = []
    for index, (image, time) in enumerate(decoded):
        if image is None:
            damaged_indices.append(index)
            pending_times.append(time)
        else:
            previous = image
        if previous is not None:
            for pending_time in pending_times:
                yield FileFrame(previous.copy(), pending_time, is_damaged=True)
            pending_times.clear()
        if image is not None:
            yield FileFrame(image, time)
    if previous is None:
        raise ValueError(f"{name} contains no frame that can be decoded")
    if damaged_indices:
        log.warning(
            "%s: skipped %d damaged frame(s), the first at index %d",
            *(name, len(damaged_indices), damaged_indices[0]),
        )
