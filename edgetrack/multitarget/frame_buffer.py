"""The most recent frames, so that a target can be selected on a past frame."""

import math
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from msgspec import Struct

from edgetrack.core.array_types import Image
from edgetrack.kernels.downscaling import halve_to_i420
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import MAX_FRAME_SIZE

BUFFER_SECONDS = 3.0
MARGIN_SECONDS = 0.25  # for the command's own latency
DEFAULT_FRAME_COUNT = 100  # in that time, at 30 fps
FULL_FRAME_COUNT = 3


class FrameBuffer(Struct, frozen=True):
    """The newest frames unmodified, and all as YUV 4:2:0, downscaled to fit `capacity_mb`.

    It is immutable, so any thread may read it.
    """

    capacity_mb: float | None = None
    _full_frames: tuple[Frame, ...] = ()
    _downscaled_frames: tuple[Frame, ...] = ()
    _byte_count: int = 0

    @property
    def newest(self) -> Frame:
        if not self._full_frames:
            raise ValueError("there is no frame yet")
        return self._full_frames[-1]

    def with_frame(self, frame: Frame) -> "FrameBuffer":
        size = frame.size
        if self._full_frames and size != self._full_frames[-1].size:
            return FrameBuffer(self.capacity_mb).with_frame(frame)
        capacity = 1e6 * (self.capacity_mb or get_default_capacity_mb(*size))
        image, frames = self._downscale(frame, capacity), self._downscaled_frames
        byte_count, start = self._byte_count + image.nbytes, 0
        oldest_ns = frame.captured_ns - (BUFFER_SECONDS + MARGIN_SECONDS) * 1e9
        for oldest in frames:
            if oldest.captured_ns >= oldest_ns and byte_count <= capacity:
                break
            byte_count, start = byte_count - oldest.image.nbytes, start + 1
        frames = (*frames[start:], Frame(image, frame.index, frame.captured_ns, frame.time))
        full_frames = (*self._full_frames, frame)[-FULL_FRAME_COUNT:]
        return FrameBuffer(self.capacity_mb, full_frames, frames, byte_count)

    def find_nearest_frame(self, index: int | None) -> Frame:
        """Return the best copy of frame `index`, or of its nearest neighbor if it was dropped.

        None means the newest frame. The image may be downscaled YUV.
        """
        newest, oldest = self.newest.index, self._downscaled_frames[0].index
        if index is None:
            return self.newest
        if index > newest:
            raise ValueError(f"frame {index} has not arrived yet: the newest is {newest}")
        if index < oldest:
            raise ValueError(
                f"frame {index} has expired: the last {BUFFER_SECONDS:g} s are {oldest} to {newest}"
            )
        frames = *self._full_frames, *self._downscaled_frames
        return min(frames, key=lambda frame: abs(frame.index - index))

    def restore_frame(self, index: int | None) -> Frame:
        """Return the nearest frame with a BGR image of full size."""
        frame = self.find_nearest_frame(index)
        if frame.index >= self._full_frames[0].index:
            return frame
        image = cv2.cvtColor(frame.image, cv2.COLOR_YUV2BGR_I420)
        return replace(frame, image=cast(Image, cv2.resize(image, self.newest.size)))

    def get_indices_after(self, index: int) -> list[int]:
        return [frame.index for frame in self._downscaled_frames if frame.index > index]

    def _downscale(self, frame: Frame, capacity: float) -> Image:
        frames, (width, height) = self._downscaled_frames, frame.size
        seconds = (frame.captured_ns - frames[0].captured_ns) / 1e9 if frames else 0
        fps = len(frames) / max(seconds, 0.5)
        frame_bytes = capacity / max(fps * (BUFFER_SECONDS + MARGIN_SECONDS), DEFAULT_FRAME_COUNT)
        divisor = math.ceil(math.sqrt(1.5 * width * height / frame_bytes))
        size = max(width // divisor // 2, 1) * 2, max(height // divisor // 2, 1) * 2  # even
        image = frame.image
        is_halved = image.shape == (2 * size[1], 2 * size[0], 3)  # as by default
        if is_halved and image.flags.c_contiguous and width <= MAX_FRAME_SIZE:
            halve_to_i420(image, output := np.empty((size[1] * 3 // 2, size[0]), np.uint8))
            return output
        image = image if size == (width, height) else cast(Image, cv2.resize(image, size))
        if image.ndim == 2:
            image = cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
        return cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420))


def get_default_capacity_mb(width: int, height: int) -> float:
    """Enough for frames of half the width at 30 fps, from 640x480 to 1280x720."""
    return min(max(39e-6 * width * height, 12), 36)
