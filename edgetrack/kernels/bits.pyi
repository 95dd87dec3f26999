import numpy as np
from numpy.typing import NDArray

def count_common_bits(bits: NDArray[np.uint64], out: NDArray[np.int64]) -> None: ...
