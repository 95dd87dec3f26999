"""Draws the targets and zones of a frame."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.imaging.drawing import STATE_COLORS, WHITE, draw_box, draw_text
from edgetrack.protocol.messages import TargetState
from edgetrack.protocol.zones import Zone


def annotate_targets(
    image: Image, states: Iterable[TargetState], zones: Mapping[str, Zone]
) -> Image:
    """Return a BGR copy of `image` with labeled zones and boxes."""
    output = image.copy() if image.ndim == 3 else np.dstack([image] * 3)
    for name, zone in zones.items():
        cv2.polylines(output, [np.array(zone.polygon, np.int32)], True, WHITE, 1, cv2.LINE_AA)
        draw_text(_slice_from(output, *zone.polygon[0]), name)
    for state in states:
        if box := state.box or state.predicted_box:
            color = STATE_COLORS[state.state]
            draw_box(output, box, color, thickness=2 if state.box else 1)
            text = f"#{state.id} {state.name or state.label or ''}".strip()
            draw_text(_slice_from(output, box.x, box.y + box.h), text, color)
    return output


def crop_around(image: Image, box: Box) -> Image:
    """Return `box` with half its size as a margin on each side."""
    x, y, w, h = box.scale_about_center(2, 2).clip_to_frame(image.shape[1], image.shape[0])
    return image[int(y) : int(y + h), int(x) : int(x + w)]


def _slice_from(image: Image, x: float, y: float) -> Image:
    """Return a view that starts near (x, y) and has room for a label."""
    height, width = image.shape[:2]
    return image[max(min(int(y), height - 24), 0) :, max(min(int(x), width - 40), 0) :]
