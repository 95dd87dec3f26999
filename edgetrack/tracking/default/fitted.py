"""The weights that tools/fit_tracker fits to the tracker's own runs."""

from functools import cache
from pathlib import Path

import numpy as np

from edgetrack.core.array_types import Float32Array

FITTED_PATH = Path(__file__).with_name("fitted.npz")


@cache
def load_fitted_weights() -> dict[str, Float32Array]:
    with np.load(FITTED_PATH) as arrays:
        return dict(arrays)
