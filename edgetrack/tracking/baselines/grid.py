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
STRIDES = 10  # to a window's side
PHASES = 3  # sampled pixels to a stride
MAX_WINDOW_COUNT = 4_000_000

Tests = list[NDArray[np.int32]]  # a fern kernel's offsets, for each scale


class Scale(NamedTuple):
    """The windows of one size, in rows and columns a stride apart."""

    w: float
    h: float
    rows: int
    columns: int

    @property
    def plane(self) -> tuple[int, int]:
        """The strides that these windows cover, as (rows, columns)."""
        return self.rows + STRIDES - 1, self.columns + STRIDES - 1

    def boxes(self) -> Float32Array:
        y, x = np.indices((self.rows, self.columns)).reshape(2, -1) / STRIDES
        return np.array(np.broadcast_arrays(x * self.w, y * self.h, self.w, self.h), np.float32)

    def compute_pixel_indices(self, width: int) -> NDArray[np.intp]:
        """Flat indices in the image, as (y phase, x phase, row, column).

        Split by phase, the same pixel of neighboring windows lies in neighboring bytes.
        """
        phases = (np.arange(PHASES)[:, None] + 0.5) / PHASES
        y, x = (
            ((phases + np.arange(strides)) * size / STRIDES).astype(np.intp)
            for strides, size in zip(self.plane, (self.h, self.w), strict=True)
        )
        return (y[:, None, :, None] * width + x[None, :, None, :]).ravel()


class WindowGrid:
    """Windows in the shape of a target, numbered by scale, then row, then column."""

    def __init__(self, width: int, height: int, target: Box) -> None:
        self.shape = height, width
        min_size = min(MIN_WINDOW_SIZE, target.w, target.h)
        self.scales = [
            Scale(w, h, _count_windows(height, h), _count_windows(width, w))
            for w, h in np.outer(SCALES, (target.w, target.h)).tolist()
            if min(w, h) >= min_size and w <= width and h <= height
        ]
        self.size = sum(scale.rows * scale.columns for scale in self.scales)
        if not 0 < self.size <= MAX_WINDOW_COUNT:
            raise ValueError(
                f"a {target.w:g}x{target.h:g} target in a {width}x{height} frame gives "
                f"{self.size:,} windows; the scan takes 1 to {MAX_WINDOW_COUNT:,}"
            )
        self.boxes = np.hstack([scale.boxes() for scale in self.scales])  # rows x, y, w, h
        self._sampled = [scale.compute_pixel_indices(width) for scale in self.scales]

    def compute_iou(self, box: Box) -> Float32Array:
        return compute_iou(self.boxes.T, np.array(box, np.float32))

    def pyramid(self, smooth: Image) -> list[Image]:
        """A smoothed gray image, as `codes` reads it."""
        if smooth.shape != self.shape:
            raise ValueError(f"the frames change in shape, from {self.shape} to {smooth.shape}")
        return [smooth.take(indices, mode="clip") for indices in self._sampled]

    def tests(self, pairs: Float32Array) -> Tests:
        """The same pixel pairs, placed in the windows of each scale."""
        strides, phases = np.divmod((pairs * (STRIDES * PHASES)).astype(np.int32), PHASES)
        plane = phases[..., 1] * PHASES + phases[..., 0]
        return [
            (plane * rows + strides[..., 1]) * columns + strides[..., 0]
            for rows, columns in (scale.plane for scale in self.scales)
        ]

    def codes(self, pyramid: list[Image], tests: Tests) -> Codes:
        ferns = len(tests[0])
        codes = np.empty((ferns, self.size), np.uint16)
        start = 0
        for scale, pixels, offsets in zip(self.scales, pyramid, tests, strict=True):
            # One run over all rows is quicker than skipping the windows that wrap around an edge.
            run = np.empty((ferns, scale.rows, scale.plane[1]), np.uint16)
            compute_fern_codes(pixels, offsets, run.reshape(ferns, -1)[:, : 1 - STRIDES])
            valid_codes = run[:, :, : scale.columns]
            stop = start + scale.rows * scale.columns
            codes[:, start:stop].reshape(valid_codes.shape)[...] = valid_codes
            start = stop
        return codes


def _count_windows(length: int, size: float) -> int:
    return int((length - size) * STRIDES / size) + 1
