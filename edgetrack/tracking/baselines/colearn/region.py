"""The sliding windows around a box."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.kernels.patches import downsample_2x, resample

CELL_PIXELS = 4  # patch pixels; the windows lie one cell apart
WINDOW_CELLS = 10  # cells, of a square window
SEARCH_RADIUS = 9  # cells, from the center window to the outermost
WINDOW_COUNT = 2 * SEARCH_RADIUS + 1  # windows in a row or column

Shape = tuple[int, int]  # of a window, as rows and columns of cells


def compute_window_shape(box: Box) -> Shape:
    aspect = min(max(math.sqrt(box.h / box.w), 0.5), 2)
    return round(WINDOW_CELLS * aspect), round(WINDOW_CELLS / aspect)


def compute_center_ious(shape: Shape) -> Float32Array:
    """Each window's IoU with the center window, flat."""
    y, x = np.indices((WINDOW_COUNT, WINDOW_COUNT)).reshape(2, -1) - SEARCH_RADIUS
    boxes = np.array(np.broadcast_arrays(x, y, *shape[::-1]), np.float32)
    return compute_iou(boxes.T, np.array((0, 0, *shape[::-1]), np.float32))


class SearchRegion:
    """A patch for each scale. Its windows are indexed by scale, row and column."""

    def __init__(self, patches: Image, shape: Shape) -> None:
        self.patches, self.shape = patches, shape  # (scales, YUV, height, width)
        self.grid_shape = (len(patches), WINDOW_COUNT, WINDOW_COUNT)
        self.apply_constraints: Callable[[Float32Array], Float32Array] = lambda scores: scores

    @classmethod
    def from_frame(cls, frame: Image, boxes: Sequence[Box], shape: Shape) -> "SearchRegion":
        rows, columns = (size + 2 * SEARCH_RADIUS for size in shape)
        patches = np.empty((len(boxes), 3, CELL_PIXELS * rows, CELL_PIXELS * columns), np.uint8)
        for box, patch in zip(boxes, patches, strict=True):
            resample(frame, box.scale_about_center(columns / shape[1], rows / shape[0]), patch)
        return cls(patches, shape)

    @cached_property
    def cells(self) -> Image:
        """The patches downsampled to one pixel per cell."""
        planes = self.patches.reshape(-1, *self.patches.shape[2:])
        for _ in range(2):
            source, (count, height, width) = planes, planes.shape
            planes = np.empty((count, height // 2, width // 2), np.uint8)
            downsample_2x(source, planes)
        return planes.reshape(-1, 3, *planes.shape[1:])

    def get_center_template(self) -> Image:
        """The brightness of the first scale's center window, by cell."""
        return self.cells[0, 0, SEARCH_RADIUS:-SEARCH_RADIUS, SEARCH_RADIUS:-SEARCH_RADIUS]

    def augment_patches(self, rng: np.random.Generator) -> "SearchRegion":
        """Three copies of one scale: unchanged, then darker and brighter with noise."""
        patches = np.repeat(self.patches, 3, axis=0)
        luma = patches[1:, 0] * np.array([0.8, 1.2], np.float32)[:, None, None]
        patches[1:, 0] = (luma + 4 * rng.standard_normal(luma.shape, np.float32)).clip(0, 255)
        return SearchRegion(patches, self.shape)
