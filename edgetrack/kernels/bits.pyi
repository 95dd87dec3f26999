import numpy as np
from numpy.typing import NDArray

def pair_counts(bits: NDArray[np.uint64], out: NDArray[np.int64]) -> None: ...
