from edgetrack.core.array_types import Float32Array

def compute_ratios(
    a: Float32Array,
    b: Float32Array,
    a_gain: float,
    b_gain: float,
    epsilon: float,
    out: Float32Array,
) -> None: ...
def pool_votes(votes: Float32Array, anchors: Float32Array) -> list[float]: ...
