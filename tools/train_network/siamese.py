"""The Siamese network in PyTorch. edgetrack.models.siamese runs the exported weights.

The template branch generates the weights of the search branch's correlation blocks, so that a
frame costs only convolutions: about 23 million multiply-adds.
"""

import torch
import torch.nn.functional as F
from layers import CROPPED, SEARCH, TEMPLATE, Chain, ConvNorm, normalize
from torch import Tensor, nn

SEARCH_SIZE, TEMPLATE_SIZE, STRIDE = 128, 64, 8
SEARCH_CENTER, TEMPLATE_CENTER = 66.0, 34.0  # the previous box's center, in pixels
CROP = slice(32, 96)  # the center of a window, which suffices while the target moves little
FINE_CHANNELS, COARSE_CHANNELS = 48, 80


def create_block(channels: int) -> Chain:
    """Depthwise 5x5, then an expanding and a projecting 1x1, with a skip connection."""
    projection = ConvNorm(2 * channels, channels, relu=False)
    for norm in projection.norms:
        nn.init.constant_(norm.weight, 0.3)
    return Chain(
        ConvNorm(channels, channels, 5, groups=channels, relu=False),
        ConvNorm(channels, 2 * channels),
        projection,
        residual=True,
    )


class Correlation(nn.Module):
    """Two 1x1 convolutions whose weights (keys and values) come from template features."""

    def __init__(self, channels: int, grid: int) -> None:
        super().__init__()
        self.grid = grid
        self.position = nn.Parameter(0.5 * torch.randn(2, grid * grid, channels))
        self.value_position = nn.Parameter(0.5 * torch.randn(2, grid * grid, channels))
        self.context = nn.Linear(channels, channels)
        self.generator = nn.Sequential(
            nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, 2 * channels + 1)
        )
        self.gain = nn.Parameter(torch.tensor(0.0))
        self.norm = nn.BatchNorm2d(channels)

    def encode(self, features: Tensor, box_size: Tensor) -> Tensor:
        """Sample the grid over 1.3 times the box. Returns (templates, tokens, channels)."""
        steps = ((torch.arange(self.grid, device=features.device) + 0.5) / self.grid - 0.5) * 1.3
        size = features.shape[-1]
        cells = torch.arange(size, device=features.device)
        points = (
            (TEMPLATE_CENTER + box_size[:, :, None] * steps) * size / TEMPLATE_SIZE - 0.5
        ).clamp(0, size - 1)
        columns, rows = (1 - (points[..., None] - cells).abs()).clamp(min=0).unbind(1)
        weights = (
            (rows[:, :, None, :, None] * columns[:, None, :, None, :]).flatten(3).flatten(1, 2)
        )
        return weights @ features.flatten(2).transpose(1, 2)

    def generate(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Keys, biases and values from (batch, 2, tokens, channels)."""
        channels = tokens.shape[-1]
        generated = self.generator(
            tokens + self.position + self.context(tokens.mean(2, keepdim=True))
        )
        keys, values, biases = generated.split([channels, channels, 1], -1)
        keys = F.normalize((tokens + keys).float(), dim=-1) * 3 * self.gain.exp()
        return keys.flatten(1, 2), biases.flatten(1), (values + self.value_position).flatten(1, 2)

    def forward(
        self, x: Tensor, branch: int, keys: Tensor, biases: Tensor, values: Tensor
    ) -> Tensor:
        queries = F.normalize(x.flatten(2).transpose(1, 2).float(), dim=-1)
        similarity = queries @ keys.transpose(1, 2) + biases[:, None]
        similarity = F.relu(similarity)
        return x + normalize(
            self.norm, (similarity @ values).transpose(1, 2).reshape(x.shape), branch
        )


class SiameseNetwork(nn.Module):
    """Outputs for each of 16x16 cells: logit, center offset (2), log size (2), log errors (2).

    The errors are those expected in the center and in the size.
    A logit is the log-odds of "centered here" against "not in this window".
    """

    METRICS = "cross-entropy", "IoU at the true cell", "IoU at the peak", "presence accuracy"

    def __init__(self) -> None:
        super().__init__()
        fine, coarse = FINE_CHANNELS, COARSE_CHANNELS
        self.backbone = Chain(
            ConvNorm(4, 16, 3, 2),
            ConvNorm(16, 16, 3, 2, groups=16, relu=False),
            ConvNorm(16, 32),
            Chain(ConvNorm(32, 32, 3, groups=32, relu=False), ConvNorm(32, 32), residual=True),
            ConvNorm(32, fine, 2, 2, relu=False),
            create_block(fine),
            create_block(fine),
        )
        self.fine_correlation = Correlation(fine, 6)
        self.downsample = Chain(ConvNorm(fine, coarse, 2, 2, relu=False), create_block(coarse))
        self.coarse_correlation = Correlation(coarse, 4)
        self.size_embedding = nn.Linear(2, coarse)
        self.neck = Chain(
            create_block(coarse), create_block(coarse), ConvNorm(coarse, fine, relu=False)
        )
        self.head = create_block(fine)
        self.output = nn.Conv2d(fine, 8, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)

    def encode_template(self, template: Tensor, box_size: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.backbone(template, TEMPLATE)
        coarse = self.downsample(fine, TEMPLATE)
        return self.fine_correlation.encode(fine, box_size), self.coarse_correlation.encode(
            coarse, box_size
        )

    def generate_weights(
        self, fine: Tensor, coarse: Tensor, box_size: Tensor
    ) -> tuple[Tensor, ...]:
        return (
            *self.fine_correlation.generate(fine),
            *self.coarse_correlation.generate(coarse),
            self.size_embedding(3 * (box_size / 32).log()),
        )

    def search(self, window: Tensor, branch: int, *weights: Tensor) -> Tensor:
        fine = self.fine_correlation(self.backbone(window, branch), branch, *weights[:3])
        coarse = self.coarse_correlation(self.downsample(fine, branch), branch, *weights[3:6])
        coarse = self.neck(coarse + weights[6][:, :, None, None].to(coarse.dtype), branch)
        return self.output(self.head(fine + F.interpolate(coarse, scale_factor=2.0), branch))

    def forward(self, templates: Tensor, window: Tensor, box_size: Tensor) -> Tensor:
        """`templates` alternates initial and dynamic templates; `box_size` is in window pixels.

        In the second half of the batch, only the CROP of each window is searched.
        """
        tokens = self.encode_template(templates, box_size.repeat_interleave(2, 0))
        weights = self.generate_weights(*(t.unflatten(0, (-1, 2)) for t in tokens), box_size)
        half = len(window) // 2
        whole = self.search(window[:half], SEARCH, *(w[:half] for w in weights))
        cropped = self.search(window[half:, :, CROP, CROP], CROPPED, *(w[half:] for w in weights))
        padding = [CROP.start // STRIDE] * 4
        logits, boxes = F.pad(cropped[:, :1], padding, value=-20), F.pad(cropped[:, 1:], padding)
        return torch.cat([whole, torch.cat([logits, boxes], 1)])

    def evaluate(
        self, templates: Tensor, window: Tensor, box_size: Tensor, *labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.autocast(window.device.type, torch.bfloat16, enabled=window.is_cuda):
            output = self(templates, window, box_size)
        return compute_loss(output, box_size, *labels)


def decode_boxes(output: Tensor, box_size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's own position, and its box's center and size, in window pixels."""
    line = (torch.arange(output.shape[-1], device=output.device) + 0.5) * STRIDE
    cells = torch.stack(torch.meshgrid(line, line, indexing="xy"))
    return (
        cells,
        cells + output[:, 1:3] * STRIDE,
        box_size[:, :, None, None] * (0.25 * output[:, 3:5]).clamp(-2, 2).exp(),
    )


def compute_iou(center: Tensor, size: Tensor, true_center: Tensor, true_size: Tensor) -> Tensor:
    extent = torch.minimum(center + size / 2, true_center + true_size / 2) - torch.maximum(
        center - size / 2, true_center - true_size / 2
    )
    extent = extent.clamp(min=0)
    intersection = extent[:, 0] * extent[:, 1]
    return intersection / (
        size[:, 0] * size[:, 1] + true_size[:, 0] * true_size[:, 1] - intersection
    )


def compute_loss(
    output: Tensor, box_size: Tensor, ground_truth: Tensor, present: Tensor
) -> tuple[Tensor, Tensor]:
    """The loss, and the METRICS."""
    output = output.float()
    cells, center, size = decode_boxes(output, box_size)
    true_center, true_size = ground_truth[:, :2, None, None], ground_truth[:, 2:, None, None]
    distance = ((cells - true_center) / STRIDE).square().sum(1).flatten(1)
    heatmap, box_weight = (
        (-distance / (2 * sigma**2)).softmax(1) * present[:, None] for sigma in (0.5, 0.7)
    )
    logits = output[:, 0].flatten(1)
    presence = logits.logsumexp(1)
    cross_entropy = (F.softplus(presence) - (heatmap * logits).sum(1)).mean()
    iou = compute_iou(center, size, true_center, true_size).flatten(1)
    errors = torch.stack(
        [
            ((center - true_center) / true_size).abs().mean(1),
            (size / true_size).log().abs().mean(1),
        ],
        1,
    )
    log_error = output[:, 5:7] - 2.5
    uncertainty = (log_error + errors.detach() * (-log_error).clamp(max=6).exp()).sum(1)
    per_cell = 3 * (1 - iou) + (6 * errors[:, 0] + 4 * errors[:, 1] + 0.2 * uncertainty).flatten(1)
    count = present.sum()
    loss = cross_entropy + (box_weight * per_cell).sum() / count
    peak_iou = (iou.gather(1, logits.argmax(1, keepdim=True))[:, 0] * present).sum() / count
    return loss, torch.stack(
        [
            cross_entropy,
            (heatmap * iou).sum() / count,
            peak_iou,
            ((presence > 0) == present).float().mean(),
        ]
    ).detach()
