import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image

def write_input(
    yuv: Image, bins: NDArray[np.uint16], table: Float32Array, out: Float32Array
) -> None: ...
def write_crop_input(
    yuv: Image, colors: Float32Array, is_template: bool, image: Float32Array, cells: Float32Array
) -> None: ...
