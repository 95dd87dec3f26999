"""Buffers for the networks' layers, as (rows, columns, channels)."""

import math

import numpy as np

from edgetrack.core.array_types import Float32Array

BORDER = 2  # cells of zeros around a padded feature map


def allocate_aligned(*shape: int) -> Float32Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(math.prod(shape) + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def copy_aligned(array: Float32Array) -> Float32Array:
    aligned = allocate_aligned(*array.shape)
    aligned[...] = array
    return aligned


def allocate_padded(size: int, channels: int) -> Float32Array:
    return allocate_aligned(size + 2 * BORDER, size + 2 * BORDER, channels)


def crop_border(features: Float32Array, padding: int = 0) -> Float32Array:
    """A view of a padded feature map with only `padding` cells of its border."""
    margin = BORDER - padding
    return features[margin : len(features) - margin, margin : len(features) - margin]
