"""Detects moving objects in the frames of a static camera."""

import math
from collections import deque

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.sources.source import Frame

WIDTH = 160  # of the downscaled images
DETECTION_INTERVAL_SECONDS = 0.1
BACKGROUND_INTERVAL_SECONDS, BACKGROUND_FRAME_COUNT = 0.3, 9
DIFFERENCE_THRESHOLD = 18  # gray levels, in any channel
MIN_BLOB_AREA = 12  # downscaled pixels
MAX_BLOB_COUNT = 24
MAX_FOREGROUND_FRACTION = 0.3  # more means that the camera has moved
MAX_LOST_SECONDS, MAX_STATIONARY_SECONDS = 5.0, 60.0


class MotionDetector:
    """Detects blobs that differ from most background frames, keep their area, and translate.

    Foliage and flickering lights do not translate, and so are not detected.
    """

    def __init__(self) -> None:
        self._backgrounds: deque[tuple[int, Image]] = deque(maxlen=BACKGROUND_FRAME_COUNT)
        self._tracklets: list[tuple[Box, Box]] = []  # each blob's first and last box
        self._detected_ns: float = -math.inf

    def detect_objects(self, frame: Frame) -> list[Box]:
        """Return the boxes in descending order of area."""
        if frame.captured_ns - self._detected_ns < DETECTION_INTERVAL_SECONDS * 0.9e9:
            return []
        self._detected_ns = frame.captured_ns
        image, backgrounds = downscale_frame(frame), self._backgrounds
        if backgrounds and backgrounds[0][1].shape != image.shape:
            backgrounds.clear()
        boxes = self._extend_tracklets(self._find_blobs(image))
        interval_ns = frame.captured_ns - backgrounds[-1][0] if backgrounds else math.inf
        if interval_ns > BACKGROUND_INTERVAL_SECONDS * 0.9e9:
            backgrounds.append((frame.captured_ns, image))
        return [Box(*(value * frame.size[0] / WIDTH for value in box)) for box in boxes]

    def _find_blobs(self, image: Image) -> list[Box]:
        if len(self._backgrounds) < 3:
            return []
        votes = sum(compute_difference_mask(image, each) for _, each in self._backgrounds)
        mask = (np.asarray(votes) > 0.7 * len(self._backgrounds)).astype(np.uint8)
        if mask.mean() > MAX_FOREGROUND_FRACTION:
            self._backgrounds.clear()
            return []
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        rows = sorted(cv2.connectedComponentsWithStats(closed)[2][1:].tolist(), key=lambda r: -r[4])
        return [
            Box(x, y, w, h)
            for x, y, w, h, area in rows[:MAX_BLOB_COUNT]
            if area >= MIN_BLOB_AREA and min(w, h) > 2
        ]

    def _extend_tracklets(self, blobs: list[Box]) -> list[Box]:
        tracklets, self._tracklets, detections = self._tracklets, [], []
        for blob in blobs:
            gate = blob.scale_about_center(2, 2)
            first, last = max(
                tracklets,
                key=lambda t: gate.iou(t[1].scale_about_center(2, 2)),
                default=(blob, blob),
            )
            if gate.iou(last.scale_about_center(2, 2)) < 0.1:
                first = last = blob
            has_moved = math.dist(blob.center, first.center) > 0.7 * math.sqrt(blob.area)
            if has_moved and 0.85 < blob.area / last.area < 1.15:
                detections.append(blob)
            self._tracklets.append((first, blob))
        return detections


class TrackExpiry:
    """Decides when to remove a target that was acquired by motion."""

    def __init__(self, box: Box, captured_ns: int) -> None:
        self._reference_box, self._moved_ns, self._seen_ns = box, captured_ns, captured_ns

    def has_expired(self, box: Box | None, captured_ns: int) -> bool:
        if box:
            self._seen_ns = captured_ns
            if box.iou(self._reference_box) < 0.3:
                self._reference_box, self._moved_ns = box, captured_ns
        return (
            captured_ns - self._seen_ns > MAX_LOST_SECONDS * 1e9
            or captured_ns - self._moved_ns > MAX_STATIONARY_SECONDS * 1e9
        )


def downscale_frame(frame: Frame) -> Image:
    height = max(round(WIDTH * frame.size[1] / frame.size[0]), 1)
    return np.atleast_3d(cv2.pyrDown(cv2.resize(frame.image, (2 * WIDTH, 2 * height))))


def compute_difference_mask(image: Image, background: Image) -> Image:
    """Return 1 where the images differ after compensating for exposure."""
    gain = (image[::4, ::4].mean() + 1) / (background[::4, ::4].mean() + 1)
    difference = cv2.absdiff(image, cv2.convertScaleAbs(background, alpha=float(gain)))
    channels = np.array(cv2.split(difference))
    return np.maximum.reduce(channels > DIFFERENCE_THRESHOLD).astype(np.uint8)
