import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array

def update_mean_spectrum(
    sample: Float32Array, dx: float, dy: float, rate: float, mean: Float32Array
) -> None: ...
def compute_response(sample: Float32Array, taps: Float32Array, out: Float32Array) -> None: ...
def solve_ridge_filter(
    sample: Float32Array,
    label: NDArray[np.complex64],
    ridge: float,
    mask: Float32Array,
    taps: Float32Array,
) -> None: ...
