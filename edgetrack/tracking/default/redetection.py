"""Proposes where else the target may be: the ferns scan, and the correlation filter ranks."""

from collections import deque
from collections.abc import Sequence

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.tracking.default.appearance import AppearanceModel
from edgetrack.tracking.default.scan_scheduler import TileScheduler
from edgetrack.tracking.default.window import SearchWindow

# One frame's work: cells scanned (two full tiles, or one) and proposals ranked.
FULL_BUDGET, SHARED_BUDGET = (38000, 2), (24000, 1)
RECENT_COUNT = 8  # boxes that are not proposed again until others have had their turn
MAX_IOU = 0.3  # with a box that is taken
FILTER_WEIGHT = 8.0  # against the detector's score


class Redetector:
    def __init__(self, appearance: AppearanceModel) -> None:
        self._appearance = appearance
        self._scheduler = TileScheduler(appearance.detector)
        self._recent: deque[Box] = deque(maxlen=RECENT_COUNT)

    def propose(
        self, frame: Image, last: Box, taken: Sequence[Box], is_shared: bool
    ) -> SearchWindow | None:
        """`is_shared` says that the frame's time also goes to a hypothesis."""
        cell_count, rank_count = SHARED_BUDGET if is_shared else FULL_BUDGET
        detector = self._appearance.detector
        ranked: list[tuple[float, SearchWindow]] = []
        tiles = self._scheduler.select_tiles(frame.shape[1], frame.shape[0], last, cell_count)
        proposals = [
            proposal for tile in tiles for proposal in detector.scan(frame, tile, self._recent)
        ]
        taken = list(taken)
        for score, box in sorted(proposals, reverse=True):
            if len(ranked) < rank_count and all(box.iou(other) < MAX_IOU for other in taken):
                window = self._appearance.apply_filter(frame, box)
                ranked.append((score + FILTER_WEIGHT * window.filter_score, window))
                taken.append(box)
                self._recent.append(box)
        if not ranked and self._recent:
            self._recent.popleft()
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None
