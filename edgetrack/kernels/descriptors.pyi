from edgetrack.core.array_types import Float32Array

def sample_grid(
    features: Float32Array, x: float, y: float, width: float, height: float, out: Float32Array
) -> None: ...
