"""The intervals in which a tracker failed, by kind, and images of them."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.geometry import compute_iou
from edgetrack.core.result import State
from edgetrack.imaging.drawing import STATE_COLORS, WHITE, draw_box
from edgetrack.replay.evaluation import SequenceResult
from edgetrack.replay.metrics import SUCCESS_IOU
from edgetrack.replay.sequence import AnnotatedSequence, is_labeled

MIN_INTERVAL_LENGTH = 3  # labeled frames
LOOSE_IOU = 0.25
THUMBNAIL_SIZE = (560, 420)
MAX_THUMBNAIL_SCALE = 5
BLACK = (0, 0, 0)


class FrameKind(NamedTuple):
    name: str
    color: str
    definition: str
    is_failure: bool = True


HIT = FrameKind("hit", "#cfe8d5", "The box has an IoU above 0.5 with the target.", False)
LOOSE_BOX = FrameKind("loose box", "#f0b429", "The IoU is above 0.25, and at most 0.5.")
OFF_TARGET = FrameKind("off target", "#d6333f", "The target is visible; the IoU is at most 0.25.")
LOST_IN_VIEW = FrameKind("lost in view", "#2456c7", "The target is visible, and there is no box.")
GHOST = FrameKind("ghost", "#a23fc2", "The target is absent, and there is a box.")
CORRECT_ABSENCE = FrameKind(
    "correct absence", "#aab1bd", "The target is absent, and there is no box.", False
)
FRAME_KINDS = HIT, LOOSE_BOX, OFF_TARGET, LOST_IN_VIEW, GHOST, CORRECT_ABSENCE


class FailureInterval(NamedTuple):
    start: int
    stop: int
    kind: FrameKind  # of every labeled frame in it
    thumbnail_index: int


def find_true_runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def classify_frames(result: SequenceResult) -> dict[FrameKind, NDArray[np.bool_]]:
    """A mask for each kind. A labeled frame is in exactly one."""
    visible, has_box = result.sequence.visible, result.trajectory.has_box
    iou = compute_iou(result.trajectory.boxes, result.sequence.ground_truth)
    return {
        HIT: iou > SUCCESS_IOU,
        LOOSE_BOX: (iou > LOOSE_IOU) & (iou <= SUCCESS_IOU),
        OFF_TARGET: visible & has_box & (iou <= LOOSE_IOU),
        LOST_IN_VIEW: visible & ~has_box,
        GHOST: result.sequence.absent & has_box,
        CORRECT_ABSENCE: result.sequence.absent & ~has_box,
    }


def find_failure_intervals(result: SequenceResult) -> list[FailureInterval]:
    if not result.sequence.has_ground_truth:
        return []
    indices = np.flatnonzero(is_labeled(result.sequence.ground_truth)).tolist()
    return sorted(
        FailureInterval(
            indices[start], indices[stop - 1] + 1, kind, indices[start + MIN_INTERVAL_LENGTH - 1]
        )
        for kind, mask in classify_frames(result).items()
        for start, stop in find_true_runs(mask[indices])
        if kind.is_failure and stop - start >= MIN_INTERVAL_LENGTH
    )


def render_thumbnails(
    sequence: AnnotatedSequence, thumbnail_requests: list[tuple[int, Box | None]]
) -> list[bytes]:
    """For each frame index and box, a JPEG of the region around the box and the ground truth."""
    indices = sorted({index for index, _ in thumbnail_requests})
    jpegs = {
        (index, box): _render_thumbnail(frame, box, sequence.get_ground_truth(index))
        for index, frame in zip(indices, sequence.read_frames(indices), strict=False)
        for requested_index, box in thumbnail_requests
        if requested_index == index
    }
    return [jpegs[request] for request in thumbnail_requests]


def _render_thumbnail(frame: Image, box: Box | None, true_box: Box | None) -> bytes:
    corners = np.array([(b.x, b.y, b.x + b.w, b.y + b.h) for b in (box, true_box) if b])
    size, frame_size = np.array(THUMBNAIL_SIZE), np.array(frame.shape[1::-1])
    top_left, bottom_right = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    scale = min((size / (bottom_right - top_left + 1)).min() / 2, MAX_THUMBNAIL_SCALE)
    scale = max(scale, (size / frame_size).min())
    # The region is clamped to the frame, and centered along an axis that the frame cannot fill.
    margin = frame_size * scale - size
    offset = ((top_left + bottom_right) / 2 * scale - size / 2).clip(0, margin)
    left, top = np.where(margin < 0, margin / 2, offset)
    image = cv2.warpAffine(frame, np.array([[scale, 0, -left], [0, scale, -top]]), THUMBNAIL_SIZE)
    for source_box, color in (true_box, WHITE), (box, STATE_COLORS[State.LOST]):
        if source_box:
            x, y, w, h = (value * scale for value in source_box)
            for line_color, thickness in (BLACK, 10), (color, 4):  # visible on any background
                draw_box(image.view(np.uint8), Box(x - left, y - top, w, h), line_color, thickness)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 65])[1].tobytes()
