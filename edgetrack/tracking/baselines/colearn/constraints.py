"""Motion and appearance constraints between consecutive frames (Gong et al., section 3.3)."""

from collections.abc import Callable

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.tracking.baselines.colearn.region import SEARCH_RADIUS, WINDOW_COUNT, SearchRegion

MIN_CORRELATION = 0.3  # of a positive with the previous frame's target
MAX_DISPLACEMENT_PENALTY = 0.3  # fraction of the confidence subtracted at the region's edge

OFFSETS = np.indices((WINDOW_COUNT, WINDOW_COUNT), np.float32) / SEARCH_RADIUS - 1
DISPLACEMENT_PENALTY = 1 - MAX_DISPLACEMENT_PENALTY * np.square(OFFSETS).sum(axis=0)


def build_constraints(
    region: SearchRegion, previous_template: Image
) -> Callable[[Float32Array], Float32Array]:
    """Return a function that constrains a view's scores in `region`."""
    correlations = [
        cv2.matchTemplate(luma, previous_template, cv2.TM_CCOEFF_NORMED)
        for luma in region.cells[:, 0]
    ]
    max_scores = np.where(np.stack(correlations) < MIN_CORRELATION, np.float32(0.5), np.float32(1))
    return lambda scores: np.minimum(scores, max_scores) * DISPLACEMENT_PENALTY
