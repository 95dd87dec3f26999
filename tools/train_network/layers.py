"""The layers that both networks are made of."""

import torch.nn.functional as F
from torch import Tensor, nn

# The branches share convolutions. CROPPED uses the normalization statistics of SEARCH.
SEARCH, TEMPLATE, CROPPED = 0, 1, 2


def normalize(norm: nn.BatchNorm2d, x: Tensor, branch: int) -> Tensor:
    if branch == CROPPED:
        return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias)
    return norm(x)


class ConvNorm(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 1,
        stride: int = 1,
        groups: int = 1,
        relu: bool = True,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(outputs) for _ in (SEARCH, TEMPLATE))
        self.relu = relu

    def forward(self, x: Tensor, branch: int) -> Tensor:
        x = normalize(self.norms[int(branch == TEMPLATE)], self.conv(x), branch)
        return F.relu(x) if self.relu else x


class Chain(nn.Module):
    def __init__(self, *layers: nn.Module, residual: bool = False) -> None:
        super().__init__()
        self.layers, self.residual = nn.ModuleList(layers), residual

    def forward(self, x: Tensor, branch: int) -> Tensor:
        y = x
        for layer in self.layers:
            y = layer(y, branch)
        return x + y if self.residual else y
