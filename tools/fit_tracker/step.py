"""What rollouts.py records and fit.py reads."""

from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """One hypothesis in one frame."""

    features: np.ndarray
    iou: float  # NaN if unknown
    positions: np.ndarray  # of each peak, in the window's pixels
    fusion_features: np.ndarray  # of each peak
    ground_truth: np.ndarray  # center and size in the window's pixels; NaN if absent or unknown
    is_new: bool
