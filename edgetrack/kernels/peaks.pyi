from edgetrack.core.array_types import Float32Array

def find_map_peak(
    scores: Float32Array, x: float, y: float, radius: int
) -> tuple[float, float, float]: ...
def find_peaks(
    network: Float32Array,
    gradient: Float32Array,
    color: Float32Array,
    ferns: Float32Array,
    width: float,
    height: float,
    out: Float32Array,
) -> None: ...
