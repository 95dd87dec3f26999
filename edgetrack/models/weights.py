"""Reads the weight files that tools/train_network writes: PyTorch's state dictionaries."""

from functools import cache
from pathlib import Path

import numpy as np

from edgetrack.core.array_types import Float32Array
from edgetrack.models.feature_maps import copy_aligned

Layer = tuple[Float32Array, Float32Array]  # weights and bias


@cache
def load_state(path: Path) -> dict[str, Float32Array]:
    with np.load(path) as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


@cache
def load_normalization(path: Path, name: str) -> Layer:
    """A batch normalization as a gain and a bias."""
    state = load_state(path)
    gain = state[f"{name}.weight"] / np.sqrt(state[f"{name}.running_var"] + np.float32(1e-5))
    return gain, state[f"{name}.bias"] - gain * state[f"{name}.running_mean"]


@cache
def load_convolution(path: Path, name: str, branch: int = 0) -> Layer:
    """With the normalization of one branch folded in."""
    gain, bias = load_normalization(path, f"{name}.norms.{branch}")
    return copy_aligned(load_state(path)[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * gain), bias


def load_output_layer(path: Path) -> Layer:
    state = load_state(path)
    return copy_aligned(state["output.weight"].transpose(2, 3, 1, 0)), state["output.bias"]
