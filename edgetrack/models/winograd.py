"""A 3x3 convolution in 4/9 of the multiplications: Winograd's F(2x2, 3x3) (Lavin and Gray)."""

import math

import numpy as np

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.layers import Sequential
from edgetrack.models.feature_maps import allocate_aligned, copy_aligned
from edgetrack.models.weights import Layer

KERNEL_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]], np.float32) / 2
TERM_COUNT = 16


def add_winograd_convolution(
    layers: Sequential,
    source: Float32Array,
    layer: Layer,
    out: Float32Array,
    relu: bool,
    scratch: Float32Array,
) -> None:
    """`source` and `out` have the same channels. Layers that share `scratch` keep it in the cache.

    It holds 17 rows, each with one pixel more than a quarter of `out`'s.
    """
    weights, bias = layer
    kernels = copy_aligned(np.einsum("ay,bx,yxio->abio", *[KERNEL_TRANSFORM] * 2, weights))
    # The spare pixel puts the rows into different cache sets.
    shape = TERM_COUNT + 1, out.shape[0] * out.shape[1] // 4 + 1, len(bias)
    rows, zeros = scratch[: math.prod(shape)].reshape(shape)[:, :-1], allocate_aligned(len(bias))
    layers.add_winograd_transform(source, rows[1:])
    for index, kernel in enumerate(kernels.reshape(TERM_COUNT, 1, 1, *weights.shape[2:])):
        layers.add_convolution(rows[index + 1, None], kernel, zeros, rows[index, None])
    layers.add_inverse_winograd_transform(rows[:-1], bias, out, relu)
