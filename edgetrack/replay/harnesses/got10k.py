"""For the got10k toolkit's experiments: `experiment.run(Got10kTracker())`."""

from typing import Any

import numpy as np
from got10k.trackers import Tracker as Base

from edgetrack.core.array_types import Image
from edgetrack.replay.sequence import Boxes
from edgetrack.replay.tracker_spec import TrackerSpec


class Got10kTracker(Base):
    """`tracker` is as for `replay --tracker`. The toolkit passes labels on as they are in
    the files, so `origin` is the dataset's: 1 for OTB, UAV123, LaSOT and GOT-10k, 0 for VOT.
    """

    def __init__(self, tracker: str = "default", origin: int = 1) -> None:
        super().__init__(f"edgetrack-{tracker}", is_deterministic=True)
        self._tracker = TrackerSpec.parse_builtin(tracker).create_builtin_tracker()
        self._shift = np.array([origin, origin, 0, 0])

    def init(self, image: Any, box: Boxes) -> None:
        self._box = np.array(box, float)
        self._tracker.init(_bgr(image), self._box - self._shift)

    def update(self, image: Any) -> Boxes:
        """The toolkit knows no loss, so the last box stands in."""
        if box := self._tracker.update(_bgr(image)).box:
            self._box = box + self._shift
        return self._box


def _bgr(image: Any) -> Image:
    return np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])
