"""Array types, named by their role."""

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]  # (height, width, 3) in BGR order, or (height, width) grey
Float32Array = NDArray[np.float32]
Bins = NDArray[np.uint16]  # each pixel's bin in a color histogram
