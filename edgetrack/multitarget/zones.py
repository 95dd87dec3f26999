"""Which zones contain a target."""

from collections.abc import Mapping

import cv2
import numpy as np

from edgetrack.core.box import Box
from edgetrack.protocol.zones import Zone


def find_zones(zones: Mapping[str, Zone], box: Box) -> set[str]:
    """Return the names of the zones that contain the center of `box`."""
    return {
        name
        for name, zone in zones.items()
        if cv2.pointPolygonTest(np.array(zone.polygon, np.float32), box.center, False) >= 0
    }
