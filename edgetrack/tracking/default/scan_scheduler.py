"""The order in which the detector goes through a frame's tiles and the target's possible sizes."""

import math
from collections import deque

from edgetrack.core.box import Box
from edgetrack.tracking.default.detector import Detector, Tile

# Against the last known size. The likelier come more often.
OTHER_SCALES = (1.3, 0.77, 1.7, 0.6, 1.3, 0.77, 2.2, 1.7, 2.9, 1.3, 0.77, 0.6, 0.45)
MIN_AREA = 80  # pixels


class TileScheduler:
    """The last known size and all the other sizes take turns to go first."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        # The scales, the passes that may begin in one frame, and the tiles left of the last pass.
        self._rounds: deque[tuple[deque[float], int, deque[Tile]]] = deque(
            [(deque([1.0]), 1, deque()), (deque(OTHER_SCALES), 4, deque())]
        )

    def select_tiles(self, width: int, height: int, last: Box, budget: int) -> list[Tile]:
        tiles = []
        for scales, passes, pending in self._rounds:
            while pending or passes:
                if not pending:
                    passes -= 1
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
        """Nearest first."""
        box = last.scale_about_center(scale, scale)
        too_large = scale > 1 and (box.w > 1.2 * width or box.h > 1.2 * height)
        if too_large or (scale < 1 and box.area < MIN_AREA):
            return []
        tiles = self._detector.cover_frame(width, height, box)
        return sorted(tiles, key=lambda tile: math.dist(tile.region.center, box.center))
