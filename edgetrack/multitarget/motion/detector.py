"""Links foreground blobs over time, and reports those that move as one object."""

import math
from collections import deque

from cv2.typing import MatLike

from edgetrack.core.box import Box
from edgetrack.multitarget.motion.background_model import (
    WIDTH,
    BackgroundModel,
    Blob,
    compute_median,
    preprocess_frame,
)
from edgetrack.multitarget.motion.tracklet import Tracklet
from edgetrack.sources.source import Frame

MIN_FRAME_INTERVAL_SECONDS, MIN_DETECTION_INTERVAL_SECONDS = 0.027, 0.09  # 30 Hz and 10 Hz
MAX_MEDIAN_SECONDS = 0.3  # for three frames; at a lower rate their median would erase a walker
MAX_MISS_COUNT = 2  # of consecutive detections in which a tracklet has no blob
MIN_MATCH_IOU = 0.25
MIN_REFINED_IOU = 0.45


class MotionDetector:
    def __init__(self) -> None:
        self._reset_state()

    def _reset_state(self) -> None:
        self._images: deque[tuple[float, MatLike]] = deque(maxlen=3)
        self._background = BackgroundModel()
        self._miss_counts: dict[Tracklet, int] = {}
        self._detected_time = self._segmented_time = -math.inf

    def detect_objects(self, frame: Frame) -> list[Box]:
        """Return the boxes in descending order of area; none in the frames that it skips."""
        time = frame.captured_ns / 1e9
        if self._images and 0 <= time - self._images[-1][0] < MIN_FRAME_INTERVAL_SECONDS:
            return []
        image = preprocess_frame(frame)
        if self._images and (time < self._images[-1][0] or image.shape != self._images[0][1].shape):
            self._reset_state()
        self._images.append((time, image))
        if time - self._detected_time < MIN_DETECTION_INTERVAL_SECONDS:
            return []
        self._detected_time = time
        image_time, image = self._remove_transients()
        if image_time <= self._segmented_time:  # the median lags by a frame
            return []
        self._segmented_time = image_time
        self._extend_tracklets(self._background.find_blobs(image, image_time), image_time)
        boxes = [
            Box(*(value * frame.size[0] / WIDTH for value in box))
            for tracklet, miss_count in self._miss_counts.items()
            if tracklet.is_confirmed and not miss_count and (box := self._refine_box(tracklet))
        ]
        return sorted(boxes, key=lambda box: -box.area)

    def _remove_transients(self) -> tuple[float, MatLike]:
        """Return the median of three frames, and the middle one's time.

        It retains only what moves less than its own width per frame: no raindrop or fast insect.
        """
        times, images = zip(*self._images, strict=True)
        if len(images) < 3 or times[-1] - times[0] > MAX_MEDIAN_SECONDS:
            return self._images[-1]
        return times[1], compute_median(images)

    def _extend_tracklets(self, blobs: list[Blob], time: float) -> None:
        for tracklet in sorted(self._miss_counts, key=len, reverse=True):
            scale = 2 if len(tracklet) == 1 else 1  # it has no velocity yet
            gate = tracklet.predict_box(time).scale_about_center(scale, scale)
            ious = [gate.iou(blob.box.scale_about_center(scale, scale)) for blob in blobs]
            if max(ious, default=0) > MIN_MATCH_IOU:
                tracklet.add_blob(blobs.pop(ious.index(max(ious))), time)
                self._miss_counts[tracklet] = 0
            elif self._miss_counts[tracklet] < MAX_MISS_COUNT:
                self._miss_counts[tracklet] += 1
            else:
                del self._miss_counts[tracklet]
        self._miss_counts |= {Tracklet(blob, time): 0 for blob in blobs}

    def _refine_box(self, tracklet: Tracklet) -> Box | None:
        """Return the box in the newest frame, with the thin parts that the median has erased."""
        predictions = [(image, tracklet.predict_box(time)) for time, image in self._images]
        predicted_box = predictions[-1][1]
        box = self._background.refine_box(predicted_box, predictions)
        return box if box and box.iou(predicted_box) > MIN_REFINED_IOU else None
