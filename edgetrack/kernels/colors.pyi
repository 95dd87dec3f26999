import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array, Image

def compute_color_bins(yuv: Image, out: NDArray[np.uint16]) -> None: ...
def blend_box_histograms(
    bins: NDArray[np.uint16],
    x: float,
    y: float,
    width: float,
    height: float,
    rate: float,
    histograms: Float32Array,
) -> None: ...
def compare_box_histograms(
    bins: NDArray[np.uint16],
    x: float,
    y: float,
    width: float,
    height: float,
    histograms: Float32Array,
) -> list[float]: ...
def compute_cell_means(
    bins: NDArray[np.uint16], table: Float32Array, out: Float32Array
) -> None: ...
def add_box_means(
    cells: Float32Array, across: int, down: int, weight: float, out: Float32Array
) -> None: ...
