import numpy as np
from numpy.typing import NDArray

def solve_smo(
    gram: NDArray[np.float32],
    lower_bounds: NDArray[np.float64],
    upper_bounds: NDArray[np.float64],
    duals: NDArray[np.float64],
    gradients: NDArray[np.float64],
    tolerance: float,
    max_step_count: int,
) -> float: ...
