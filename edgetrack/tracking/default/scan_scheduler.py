"""The order in which the detector scans a frame's tiles and the target's possible scales."""

import math
from collections import deque

from edgetrack.core.box import Box
from edgetrack.tracking.default.detector import Detector, Tile

# Relative to the last known size. More probable scales are repeated.
OTHER_SCALES = (1.3, 0.77, 1.7, 0.6, 1.3, 0.77, 2.2, 1.7, 2.9, 1.3, 0.77, 0.6, 0.45)
MIN_AREA = 80  # pixels


class TileScheduler:
    """Two queues, for the last known size and for all other scales, alternate in priority."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        # Each has its scales, the maximum passes to start per frame, and its pending tiles.
        self._rounds: deque[tuple[deque[float], int, deque[Tile]]] = deque(
            [(deque([1.0]), 1, deque()), (deque(OTHER_SCALES), 4, deque())]
        )

    def select_tiles(self, width: int, height: int, last: Box, budget: int) -> list[Tile]:
        tiles = []
        for scales, pass_count, pending in self._rounds:
            while pending or pass_count:
                if not pending:
                    pass_count -= 1
                    pending.extend(self._plan_pass(width, height, last, scales[0]))
                    scales.rotate(-1)
                elif pending[0].cost <= budget:
                    budget -= pending[0].cost
                    tiles.append(pending.popleft())
                else:
                    break
        self._rounds.rotate()
        return tiles

    def _plan_pass(self, width: int, height: int, last: Box, scale: float) -> list[Tile]:
        """The tiles of one scale, sorted by distance from `last`."""
        box = last.scale_about_center(scale, scale)
        is_too_large = scale > 1 and (box.w > 1.2 * width or box.h > 1.2 * height)
        if is_too_large or (scale < 1 and box.area < MIN_AREA):
            return []
        tiles = self._detector.cover_frame(width, height, box)
        return sorted(tiles, key=lambda tile: math.dist(tile.region.center, box.center))
