"""Zones: named polygons in frame coordinates."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from edgetrack.core.box import Box
from edgetrack.core.validation import format_redacted, parse_name, parse_point
from edgetrack.protocol.messages import Polygon

MAX_ZONE_COUNT, MAX_VERTEX_COUNT = 32, 64


def find_zones(zones: Mapping[str, Polygon], box: Box) -> set[str]:
    """Return the names of the zones that contain the center of `box`."""
    return {
        name
        for name, polygon in zones.items()
        if cv2.pointPolygonTest(np.array(polygon, np.float32), box.center, False) >= 0
    }


def parse_zones(value: Any) -> dict[str, Polygon]:
    if not isinstance(value, dict) or len(value) > MAX_ZONE_COUNT:
        raise ValueError(f"expected a table of at most {MAX_ZONE_COUNT} named polygons")
    zones = {}
    for key, points in value.items():
        try:
            zones[parse_name(key)] = parse_polygon(points)
        except ValueError as error:
            raise ValueError(f"{format_redacted(key)}: {error}") from None
    if len(zones) < len(value):
        raise ValueError("two zones have the same name")
    return zones


def parse_polygon(value: Any) -> Polygon:
    if not isinstance(value, list | tuple) or not 3 <= len(value) <= MAX_VERTEX_COUNT:
        raise ValueError(
            f"expected 3 to {MAX_VERTEX_COUNT} points like [[0, 0], [200, 0], [200, 100]]"
        )
    polygon = tuple(map(parse_point, value))
    # Fractions of the frame would silently give a zone that nothing enters.
    if cv2.contourArea(cv2.convexHull(np.array(polygon, np.float32))) <= 1:
        raise ValueError("the polygon has no area: its coordinates are in pixels")
    return polygon
