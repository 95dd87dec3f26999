"""TLD's sliding windows: every scale and position in an image, and their fern codes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.kernels.ferns import compute_fern_codes
from edgetrack.models.ferns import Codes

SCALES = 1.2 ** np.arange(-10, 11)
MIN_WINDOW_SIZE = 24  # pixels, unless the target itself is smaller
STRIDE_COUNT = 10  # strides per window width or height
PHASE_COUNT = 3  # sampled pixels per stride
MAX_WINDOW_COUNT = 4_000_000

PixelTests = list[NDArray[np.int32]]  # a fern kernel's offsets, for each scale


class Scale(NamedTuple):
    """The windows of one size, in rows and columns one stride apart."""

    w: float
    h: float
    row_count: int
    column_count: int

    @property
    def plane_shape(self) -> tuple[int, int]:
        """The strides that these windows cover, as (rows, columns)."""
        return self.row_count + STRIDE_COUNT - 1, self.column_count + STRIDE_COUNT - 1

    def compute_boxes(self) -> Float32Array:
        y, x = np.indices((self.row_count, self.column_count)).reshape(2, -1) / STRIDE_COUNT
        return np.array(np.broadcast_arrays(x * self.w, y * self.h, self.w, self.h), np.float32)

    def compute_pixel_indices(self, width: int) -> NDArray[np.intp]:
        """Flat indices in the image, as (y phase, x phase, row, column).

        Split by phase, the same pixel of neighboring windows lies in neighboring bytes.
        """
        phases = (np.arange(PHASE_COUNT)[:, None] + 0.5) / PHASE_COUNT
        y, x = (
            ((phases + np.arange(stride_count)) * size / STRIDE_COUNT).astype(np.intp)
            for stride_count, size in zip(self.plane_shape, (self.h, self.w), strict=True)
        )
        return (y[:, None, :, None] * width + x[None, :, None, :]).ravel()


class WindowGrid:
    """Windows in the shape of a target, indexed by scale, then row, then column."""

    def __init__(self, width: int, height: int, target: Box) -> None:
        self.shape = height, width
        min_size = min(MIN_WINDOW_SIZE, target.w, target.h)
        self.scales = [
            Scale(w, h, _count_windows(height, h), _count_windows(width, w))
            for w, h in np.outer(SCALES, (target.w, target.h)).tolist()
            if min(w, h) >= min_size and w <= width and h <= height
        ]
        self.window_count = sum(scale.row_count * scale.column_count for scale in self.scales)
        if not 0 < self.window_count <= MAX_WINDOW_COUNT:
            raise ValueError(
                f"a {target.w:g}x{target.h:g} target in a {width}x{height} frame gives "
                f"{self.window_count:,} windows; the count must be from 1 to {MAX_WINDOW_COUNT:,}"
            )
        # The four rows are x, y, w and h.
        self.boxes = np.hstack([scale.compute_boxes() for scale in self.scales])
        self._pixel_indices = [scale.compute_pixel_indices(width) for scale in self.scales]

    def compute_iou(self, box: Box) -> Float32Array:
        return compute_iou(self.boxes.T, np.array(box, np.float32))

    def build_pyramid(self, smoothed: Image) -> list[Image]:
        """A smoothed gray image, resampled for each scale as `compute_codes` needs it."""
        if smoothed.shape != self.shape:
            raise ValueError(f"frame shape must stay {self.shape}, not change to {smoothed.shape}")
        return [smoothed.take(indices, mode="clip") for indices in self._pixel_indices]

    def generate_pixel_tests(self, pairs: Float32Array) -> PixelTests:
        """Convert pixel pairs in window coordinates to offsets in each level of the pyramid."""
        strides, phases = np.divmod(
            (pairs * (STRIDE_COUNT * PHASE_COUNT)).astype(np.int32), PHASE_COUNT
        )
        plane = phases[..., 1] * PHASE_COUNT + phases[..., 0]
        return [
            (plane * row_count + strides[..., 1]) * column_count + strides[..., 0]
            for row_count, column_count in (scale.plane_shape for scale in self.scales)
        ]

    def compute_codes(self, pyramid: list[Image], tests: PixelTests) -> Codes:
        fern_count = len(tests[0])
        codes = np.empty((fern_count, self.window_count), np.uint16)
        start = 0
        for scale, pixels, offsets in zip(self.scales, pyramid, tests, strict=True):
            # One run over all rows is faster than skipping the windows that wrap around an edge.
            run = np.empty((fern_count, scale.row_count, scale.plane_shape[1]), np.uint16)
            compute_fern_codes(pixels, offsets, run.reshape(fern_count, -1)[:, : 1 - STRIDE_COUNT])
            valid_codes = run[:, :, : scale.column_count]
            stop = start + scale.row_count * scale.column_count
            codes[:, start:stop].reshape(valid_codes.shape)[...] = valid_codes
            start = stop
        return codes


def _count_windows(length: int, size: float) -> int:
    return int((length - size) * STRIDE_COUNT / size) + 1
