"""The box regressor in PyTorch. edgetrack.models.box_regressor runs the exported weights."""

import torch
import torch.nn.functional as F
from layers import SEARCH, Chain, ConvNorm
from torch import Tensor, nn

CROP_SIZE, CROP_COUNT = 64, 3  # a sample is a template and this many crops
FEATURE_COUNT, TOKEN_COUNT, COLOR_FEATURE_COUNT = 32, 64, 4


class BoxRegressor(nn.Module):
    """Each of 8x8 cells votes for four edges, three log errors and a match logit."""

    METRICS = "edge error", "match cross-entropy"

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Chain(
            ConvNorm(3, 16, 3, 2),
            ConvNorm(16, 32, 3, 2),
            ConvNorm(32, FEATURE_COUNT, 3, relu=False),
        )
        self.head = Chain(
            ConvNorm(FEATURE_COUNT + TOKEN_COUNT + COLOR_FEATURE_COUNT, 32),
            ConvNorm(32, 48, 3, 2),
            ConvNorm(48, 48, 3),
            ConvNorm(48, 48, 3),
        )
        self.output = nn.Conv2d(48, 16, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        line = (torch.arange(8) * 8 + 0.5) / 32 - 1
        cells = torch.cartesian_prod(line, line).flip(1)
        anchors = F.pad(torch.cat([cells - 0.5, cells + 0.5], 1), (0, 4))
        self.register_buffer("anchors", anchors, persistent=False)

    def forward(self, images: Tensor, colors: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled outputs, and each cell's own vote for the edges."""
        with torch.autocast(images.device.type, torch.bfloat16, enabled=images.is_cuda):
            features = F.normalize(self.backbone(images, SEARCH).permute(0, 2, 3, 1), dim=3)
            templates, crops = features.unflatten(0, (-1, 1 + CROP_COUNT)).split([1, CROP_COUNT], 1)
            matches = crops.flatten(1, 3) @ templates[:, 0, 4:12, 4:12].flatten(1, 2).mT
            crops = crops.flatten(0, 1)
            matches = matches.relu().view(*crops.shape[:3], -1)
            joined = torch.cat([crops, matches, colors.permute(0, 2, 3, 1)], 3)
            votes = self.output(self.head(joined.permute(0, 3, 1, 2), SEARCH))
        logits, values = votes.float().flatten(2).mT.chunk(2, 2)
        values = values + self.anchors
        return (logits.softmax(1) * values).sum(1), values[..., :4]

    def evaluate(
        self, images: Tensor, colors: Tensor, edges: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        pooled, votes = self(images, colors)
        weights = present / present.sum()
        errors = (pooled[:, :4] - edges) / (edges[:, 2:] - edges[:, :2]).repeat(1, 2)
        size_errors = (errors[:, 2:] - errors[:, :2]).abs()
        center_errors = (errors[:, 2:] + errors[:, :2]).abs().mean(1, keepdim=True) / 2
        # The root keeps hopeless pairs from outweighing the precision of easy ones.
        box_loss = ((errors.abs().mean(1) + 0.02).sqrt() + size_errors.mean(1)) / 2
        cells = self.anchors[:, :2] + 0.5
        is_inside = ((cells > edges[:, None, :2]) & (cells < edges[:, None, 2:])).all(2)
        cell_weights = is_inside * present[:, None]
        vote_loss = (
            (votes - edges[:, None]).abs().mean(2) * cell_weights
        ).sum() / cell_weights.sum()
        actual, log_error = torch.cat([size_errors, center_errors], 1).detach(), pooled[:, 4:7] - 3
        uncertainty = ((actual + 0.003) * (-log_error).exp() + log_error).mean(1)
        cross_entropy = F.binary_cross_entropy_with_logits(pooled[:, 7], present)
        loss = weights @ (box_loss + 0.02 * uncertainty) + 0.25 * vote_loss + 0.12 * cross_entropy
        return loss, torch.stack([weights @ errors.abs().mean(1), cross_entropy]).detach()
