"""A detector simulated from ground truth: it misses objects, jitters, and reports false boxes."""

import numpy as np

from edgetrack.core.box import Box
from edgetrack.replay.multi_object.clips import MultiObjectClip

RECALL = 0.9  # of objects that are at least half visible; it falls to 0 at a fifth
JITTER = 0.05  # the standard deviation of each side, in box sizes
FALSE_BOX_RATE = 0.5  # per frame, on average

Detections = tuple[np.ndarray, np.ndarray]  # boxes and scores


def simulate_detections(clip: MultiObjectClip, period: int, seed: int) -> dict[int, Detections]:
    """Return the detections of every `period`th frame, by its index."""
    rng, (width, height) = np.random.default_rng(seed), clip.video.frame_loader.read_size()
    frame_box, detections = Box(0, 0, width, height), {}
    for index in range(0, len(clip.video), period):
        objects = [Box(*row) for row in clip.ground_truth.get_frame(index)[1].tolist()]
        rows = []
        for box in objects:
            visibility = compute_visibility(box, objects, frame_box)
            if rng.random() < RECALL * np.interp(visibility, (0.2, 0.5), (0, 1)):
                left, top, right, bottom = rng.normal(0, JITTER, 4) * [*box[2:], *box[2:]]
                box = Box(box.x + left, box.y + top, box.w + right - left, box.h + bottom - top)
                rows.append((*box.intersection(frame_box), rng.beta(3 + 5 * visibility, 2)))
        for _ in range(rng.poisson(FALSE_BOX_RATE)):
            _, y, w, h = rng.choice(clip.ground_truth.rows)[2:6]  # a plausible size and elevation
            box = Box(rng.uniform(0, width - w), y, w, h)
            rows.append((*box.intersection(frame_box), rng.beta(3, 4)))
        table = np.reshape([row for row in rows if min(row[2:4]) >= 2], (-1, 5))
        detections[index] = table[:, :4], table[:, 4]
    return detections


def compute_visibility(box: Box, objects: list[Box], frame_box: Box) -> float:
    """An object whose box ends lower in the image is nearer, and occludes it."""
    steps = np.linspace(0.05, 0.95, 10)
    xs, ys = np.meshgrid(box.x + box.w * steps, box.y + box.h * steps)

    def contains_points(other: Box) -> np.ndarray:
        (x, y), w, h = other.center, other.w, other.h
        return (abs(xs - x) < w / 2) & (abs(ys - y) < h / 2)

    is_visible = contains_points(frame_box)
    for other in objects:
        if other.y + other.h > box.y + box.h and other.iou(box):
            is_visible &= ~contains_points(other)
    return float(is_visible.mean())
