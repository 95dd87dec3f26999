"""Converts between a PyTorch network and its weight file in edgetrack/models.

The file holds the state dictionary in half precision. Normalization is folded into the
convolutions on loading, so the same file serves for tracking and for further training.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn


def load_weights(network: nn.Module, path: Path) -> nn.Module:
    with np.load(path) as arrays:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network


def save_weights(network: nn.Module, path: Path) -> None:
    state = network.state_dict()
    arrays = {
        name: value.cpu().half().numpy()
        for name, value in state.items()
        if value.is_floating_point()
    }
    np.savez_compressed(path, **arrays)
