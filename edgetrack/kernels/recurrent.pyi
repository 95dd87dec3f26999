from collections.abc import Sequence

from edgetrack.core.array_types import Float32Array

def step_gru(
    features: Sequence[float],
    state: Sequence[float],
    embedding: Float32Array,
    gates: Float32Array,
    recurrent: Float32Array,
    output: Float32Array,
) -> tuple[list[float], list[float]]: ...
