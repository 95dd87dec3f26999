"""Proposes a box around a point."""

from edgetrack.core.array_types import Image
from edgetrack.core.box import MIN_BOX_SIZE, Box
from edgetrack.models.box_proposer import predict_box

MIN_SIDE = 4 * MIN_BOX_SIZE  # enough remains when the box is clipped at a corner


def propose_box(image: Image, point: tuple[float, float]) -> Box:
    """The box of the object at `point`, within the image."""
    height, width = image.shape[:2]
    if not (0 <= point[0] <= width and 0 <= point[1] <= height):
        raise ValueError(f"point {point[0]:g},{point[1]:g} is outside the {width}x{height} frame")
    box = predict_box(image, point)
    x, y = min(max(box.center[0], 0), width), min(max(box.center[1], 0), height)
    box = Box.from_center(x, y, max(box.w, MIN_SIDE), max(box.h, MIN_SIDE))
    return box.intersection(Box(0, 0, width, height))
