import numpy as np
from numpy.typing import NDArray

def compute_fern_codes(
    pixels: NDArray[np.uint8], tests: NDArray[np.int32], out: NDArray[np.uint16]
) -> None: ...
def compute_fern_codes_at(
    pixels: NDArray[np.uint8],
    tests: NDArray[np.int32],
    starts: NDArray[np.intp],
    out: NDArray[np.uint16],
) -> None: ...
def compute_fern_scores(
    planes: NDArray[np.uint8],
    tests: NDArray[np.int32],
    tables: NDArray[np.int8],
    gain: float,
    out: NDArray[np.float32],
) -> None: ...
def count_codes(codes: NDArray[np.uint16], weight: float, counts: NDArray[np.float32]) -> None: ...
def compute_log_odds(
    counts: NDArray[np.float32], prior: float, out: NDArray[np.float32]
) -> None: ...
def look_up_codes(
    codes: NDArray[np.uint16], tables: NDArray[np.int8], out: NDArray[np.int8]
) -> None: ...
