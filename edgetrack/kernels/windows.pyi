import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image

def extract_window(
    frame: Image,
    region: tuple[float, float, float, float],
    pixels: Image,
    bins: NDArray[np.uint16],
    planes: Image,
    spectrum: Float32Array,
) -> float: ...
