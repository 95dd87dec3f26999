"""Scans a tile of the frame with the ferns and the colors, for objects of one size."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.kernels.patches import sample_cells
from edgetrack.models.siamese import Size
from edgetrack.tracking.default.color_view import ColorView
from edgetrack.tracking.default.fern_view import UNSCORED, FernView

MAX_TILE_SIZE, TRAINING_TILE_SIZE = 128, 56  # width and height, in cells
TILE_OVERHEAD = 2500  # a tile's fixed cost, in cells
COLOR_WEIGHT = 3.5
MIN_SCORE = -3.0
PROPOSALS_PER_TILE = 3


class Tile(NamedTuple):
    region: Box
    columns: int
    rows: int

    @property
    def cost(self) -> int:
        return self.columns * self.rows + TILE_OVERHEAD

    def locate_cell(self, box: Box) -> tuple[int, int]:
        (x, y), region = box.center, self.region
        return (
            math.floor((x - region.x) / region.w * self.columns),
            math.floor((y - region.y) / region.h * self.rows),
        )

    def extract_planes(self, frame: Image) -> Image:
        """Y, U and V, with one pixel per cell."""
        planes = np.empty((3, self.rows, self.columns), np.uint8)
        sample_cells(frame, self.region, planes)
        return planes


class Proposal(NamedTuple):
    score: float
    box: Box


class Detector:
    def __init__(self, cells: Size, ferns: FernView, color: ColorView) -> None:
        self._cells, self._ferns, self._color = cells, ferns, color

    def create_tile(self, box: Box, size: int) -> Tile:
        return Tile(
            box.scale_about_center(size / self._cells[0], size / self._cells[1]), size, size
        )

    def cover_frame(self, width: int, height: int, box: Box) -> Iterator[Tile]:
        """Tiles that together scan the whole frame for objects of the size of `box`."""
        dx, dy = box.w / self._cells[0], box.h / self._cells[1]
        lefts, columns = _split_axis(width / dx, self._ferns.radius[0])
        tops, rows = _split_axis(height / dy, self._ferns.radius[1])
        for top in tops:
            for left in lefts:
                yield Tile(Box(left * dx, top * dy, columns * dx, rows * dy), columns, rows)

    def scan(self, frame: Image, tile: Tile, excluded: Iterable[Box]) -> Iterator[Proposal]:
        """The tile's highest-scoring boxes, other than those in `excluded`."""
        planes, region = tile.extract_planes(frame), tile.region
        scores = self._ferns.compute_logits(planes)
        self._color.add_contrast(planes, COLOR_WEIGHT, scores)
        dx, dy = region.w / tile.columns, region.h / tile.rows
        w, h = dx * self._cells[0], dy * self._cells[1]
        for box in excluded:
            if 0.86 < box.w / w < 1.16:
                scores[self._ferns.get_neighborhood(*tile.locate_cell(box), 0.8)] = UNSCORED
        for _ in range(PROPOSALS_PER_TILE):
            column, row = divmod(int(scores.argmax()), tile.columns)[::-1]
            if (score := scores.item(row, column)) < MIN_SCORE:
                return
            x, y = region.x + (column + 0.5) * dx, region.y + (row + 0.5) * dy
            yield Proposal(score, Box.from_center(x, y, w, h))
            scores[self._ferns.get_neighborhood(column, row)] = UNSCORED

    def mine_hard_negatives(self, frame: Image, target: Box, rng: np.random.Generator) -> None:
        """Train the ferns on the highest-scoring background windows of a random tile."""
        scale = 1.3 ** rng.uniform(-1, 1)
        tile = self.create_tile(target.scale_about_center(scale, scale), TRAINING_TILE_SIZE)
        x, y = (
            rng.uniform(min(slack, 0), max(slack, 0))
            for slack in (frame.shape[1] - tile.region.w, frame.shape[0] - tile.region.h)
        )
        tile = tile._replace(region=tile.region._replace(x=x, y=y))
        self._ferns.add_negatives(tile.extract_planes(frame), tile.locate_cell(target), 1)


def _split_axis(length: float, radius: int) -> tuple[list[float], int]:
    """The starts and common length of overlapping runs of cells that cover one axis of the frame.

    They extend past both edges, so that a target a quarter outside the frame is still scanned.
    """
    total = length + radius
    count = max(math.ceil((total - 2 * radius) / (MAX_TILE_SIZE - 2 * radius)), 1)
    size = max(math.ceil((total + (count - 1) * 2 * radius) / count), 2 * radius + 2)
    return [index * (size - 2 * radius) - radius / 2 for index in range(count)], size
