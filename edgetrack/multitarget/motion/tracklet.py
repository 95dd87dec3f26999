"""A blob's recent positions, and whether they are those of one moving object."""

import itertools
import math
from collections import deque
from statistics import median

from edgetrack.core.box import Box
from edgetrack.multitarget.motion.background_model import Blob

FIT_BLOB_COUNT, MAX_BLOB_COUNT = 7, 30
MIN_FIT_IOU = 0.45  # of all those blobs but one, with uniform motion
MIN_DISPLACEMENT, MIN_RELATIVE_DISPLACEMENT = 5, 0.4  # in downscaled pixels, and in box sizes
MIN_SHARPNESS = 0.68  # rejects penumbras and defocused insects
MAX_TRANSPARENCY = 0.62  # rejects sharp shadows on textured ground
MIN_CHANGE = 0.9  # rejects a soft shadow that a sharp, static edge bounds
FULL_CHANGE_SPEED = 25  # pixels per second; a slower edge changes a pixel only in part
MIN_PASS_COUNT = 2


class Tracklet:
    def __init__(self, blob: Blob, time: float) -> None:
        self.time = time  # of the last blob
        self._observations = deque([(time, blob)], MAX_BLOB_COUNT)
        self._box, self._velocity = blob.box, (0.0, 0.0)  # the fit at `time`
        self._pass_count = 0  # of consecutive blobs

    def __len__(self) -> int:
        return len(self._observations)

    @property
    def is_confirmed(self) -> bool:
        return self._pass_count >= MIN_PASS_COUNT

    def predict_box(self, time: float) -> Box:
        (vx, vy), seconds = self._velocity, time - self.time
        return self._box.translate(vx * seconds, vy * seconds)

    def add_blob(self, blob: Blob, time: float) -> None:
        self.time = time
        self._observations.append((time, blob))
        recent = [(t, each.box) for t, each in self._observations][-FIT_BLOB_COUNT:]
        self._fit_motion(recent)
        ious = sorted(box.iou(self.predict_box(t)) for t, box in recent)
        is_uniform = len(recent) == FIT_BLOB_COUNT and ious[1] > MIN_FIT_IOU
        has_passed = is_uniform and self._has_translated() and self._is_solid()
        self._pass_count = self._pass_count + 1 if has_passed else 0

    def _fit_motion(self, observations: list[tuple[float, Box]]) -> None:
        """The Theil-Sen estimator ignores a blob that has split, or merged with another."""
        pairs = list(itertools.combinations([(t, *box.center) for t, box in observations], 2))
        vx, vy = (median((b[i] - a[i]) / (b[0] - a[0]) for a, b in pairs) for i in (1, 2))
        boxes = [b.translate(vx * (self.time - t), vy * (self.time - t)) for t, b in observations]
        columns = zip(*((*box.center, box.w, box.h) for box in boxes), strict=True)
        self._box, self._velocity = Box.from_center(*map(median, columns)), (vx, vy)

    def _has_translated(self) -> bool:
        """Opposite sides must both move: a blob that only grows, or sways, has not."""
        sides = [(x, y, x + w, y + h) for _, ((x, y, w, h), *_) in self._observations]
        left, top, right, bottom = (
            median(values[-3:]) - median(values[:3]) for values in zip(*sides, strict=True)
        )
        distance = math.hypot(median((left, right, 0)), median((top, bottom, 0)))
        size = math.sqrt(self._box.area)
        return distance > max(MIN_DISPLACEMENT, MIN_RELATIVE_DISPLACEMENT * size)

    def _is_solid(self) -> bool:
        blobs = [blob for _, blob in self._observations]
        min_change = MIN_CHANGE * min(math.hypot(*self._velocity) / FULL_CHANGE_SPEED, 1)
        return (
            median(blob.sharpness for blob in blobs) > MIN_SHARPNESS
            and median(blob.transparency for blob in blobs) < MAX_TRANSPARENCY
            and median(blob.change for blob in blobs) > min_change
        )
