"""Draws the pixels of a batch from the parameters that `sampling` chose, on any device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from regressor import CROP_COUNT, CROP_SIZE
from siamese import SEARCH_SIZE, TEMPLATE_CENTER, TEMPLATE_SIZE
from torch import Tensor

BIN_COUNT, BLUR_SIZE, LAYER_COUNT = 4096, 9, 4
ROUNDED, WHOLE_IMAGE, RECTANGLE = 0, -1, -2  # outlines, in place of an instance id
# The last columns of a layer's parameters.
MASK_ID, GAINS, BIASES, OPACITY = -8, slice(-7, -4), slice(-4, -1), -1


def compute_displacement(u: Any, v: Any, waves: Sequence, sin: Callable) -> tuple[Any, Any]:
    """An elastic deformation; `waves` is two of (x amplitude, y amplitude, fx, fy, phase)."""
    first, second = (sin(waves[i + 2] * u + waves[i + 3] * v + waves[i + 4]) for i in (0, 5))
    return waves[0] * first + waves[5] * second, waves[1] * first + waves[6] * second


def compose_layers(pixels: Tensor, offsets: Tensor, layers: Tensor, size: int) -> Tensor:
    line = torch.arange(size, device=pixels.device) + 0.5
    image: list[Tensor] = []
    for index in range(LAYER_COUNT):
        parameters = layers[:, index, :, None, None].unbind(1)
        width, height, cx, cy, sx, sy, m00, m01, m10, m11, ox, oy, half_u, half_v = parameters[:14]
        x, y = line[None, None, :] - ox, line[None, :, None] - oy
        u, v = m00 * x + m01 * y, m10 * x + m11 * y
        du, dv = compute_displacement(u, v, parameters[14:24], torch.sin)
        u, v = u + du, v + dv
        x, y = cx + u * sx - 0.5, cy + v * sy - 0.5
        inside = (x > -1) & (x < width) & (y > -1) & (y < height)
        x, y = x.clamp(min=0).minimum(width - 1.001), y.clamp(min=0).minimum(height - 1.001)
        left, top = x.floor(), y.floor()
        corner, row = offsets[:, index, None, None] + (top * width + left).long(), width.long()
        x, y = x - left, y - top
        taps = [
            (pixels[corner], (1 - x) * (1 - y)),
            (pixels[corner + 1], x * (1 - y)),
            (pixels[corner + row], (1 - x) * y),
            (pixels[corner + row + 1], x * y),
        ]
        colors = [
            bias + gain * sum(((tap >> shift) & 255) * weight for tap, weight in taps)
            for shift, gain, bias in zip(
                (0, 8, 16), parameters[GAINS], parameters[BIASES], strict=True
            )
        ]
        if index == 0:
            image = colors
            continue
        mask_id, u, v = parameters[MASK_ID], (u / half_u).abs(), (v / half_v).abs()
        mask = sum((((tap >> 24) & 255) == mask_id) * weight for tap, weight in taps)
        mask = torch.where(mask_id == ROUNDED, (2.2 - 2 * (u**3 + v**3)).clamp(0, 1), mask)
        mask = torch.where(mask_id == RECTANGLE, (20.5 - 20 * u.maximum(v)).clamp(0, 1), mask)
        alpha = parameters[OPACITY] * inside * torch.where(mask_id == WHOLE_IMAGE, 1.0, mask)
        image = [
            below + alpha * (above - below) for below, above in zip(image, colors, strict=True)
        ]
    return torch.stack(image, 1)


def compute_overlay_alpha(overlay: Tensor, size: int) -> Tensor:
    """A reticle: a cross with a central gap, or a square outline."""
    line = torch.arange(size, device=overlay.device) + 0.5
    cx, cy, radius, gap, thickness, is_square = overlay[:, :6, None, None].unbind(1)
    x, y = (line[None, None, :] - cx).abs(), (line[None, :, None] - cy).abs()
    near, far = x.minimum(y), x.maximum(y)
    cross = (thickness / 2 + 0.5 - near).clamp(0, 1) * (far < radius) * (far >= gap)
    square = (thickness / 2 + 0.5 - (far - radius).abs()).clamp(0, 1)
    return torch.where(is_square > 0, square, cross)[:, None] * (thickness > 0)[:, None]


def render_view(pixels: Tensor, batch: dict[str, Tensor], name: str, size: int) -> Tensor:
    """Y, U and V planes, as the tracker's resampler gives them."""
    image = compose_layers(pixels, batch[f"{name}_offsets"], batch[f"{name}_layers"], size)
    overlay, color = batch[f"{name}_overlay"], batch[f"{name}_color"][..., None, None]
    alpha = compute_overlay_alpha(overlay, size)
    image = image.clamp(0, 255) * (1 - alpha) + overlay[:, 6:, None, None] * alpha
    b, g, r = (
        sum(color[:, i, j] * image[:, j] for j in range(3)).add(color[:, i, 3]).clamp(0, 255)
        for i in range(3)
    )
    luma = 0.114 * b + 0.587 * g + 0.299 * r
    padded = F.pad(luma[None], [BLUR_SIZE // 2] * 4, mode="replicate")
    blurred = F.conv2d(padded, batch[f"{name}_blur"][:, None], groups=len(luma))[0]
    blurred = blurred + torch.randn_like(blurred) * batch[f"{name}_noise"][:, None, None]
    planes = [blurred, 0.56 * (b - luma) + 128, 0.71 * (r - luma) + 128]
    return torch.stack(planes, 1).round().clamp(0, 255)


def compute_color_bins(yuv: Tensor) -> Tensor:
    chroma = ((3 * yuv[:, 1:] - 248).clamp(0, 255) / 16).long()
    return ((yuv[:, 0] / 16).long() * 256 + chroma[:, 0] * 16 + chroma[:, 1]).flatten(1)


def compute_histograms(bins: Tensor, box_size: Tensor) -> Tensor:
    """Each template's target and background histograms: inside 0.85 of the box, and outside it."""
    line = (torch.arange(TEMPLATE_SIZE, device=bins.device) + 0.5 - TEMPLATE_CENTER).abs()
    width, height = box_size[:, :, None, None].unbind(1)
    radius = 2 * torch.maximum(line[None, None, :] / width, line[None, :, None] / height)
    weights = torch.stack([radius < 0.85, radius > 1], 1).flatten(2).float()
    histograms = torch.zeros(len(bins), 2, BIN_COUNT, device=bins.device)
    histograms = histograms.scatter_add(2, bins[:, None].expand(-1, 2, -1), weights)
    return histograms / weights.sum(2, keepdim=True)


def standardize(yuv: Tensor, luma: Tensor) -> list[Tensor]:
    """Y by the mean and deviation of `luma`, and U and V scaled."""
    y = (yuv[:, 0] - luma.mean((1, 2), keepdim=True)) / (luma.std((1, 2), keepdim=True) + 10)
    return [y, (yuv[:, 1] - 128) / 16, (yuv[:, 2] - 128) / 16]


def create_input(yuv: Tensor, bins: Tensor, histograms: Tensor) -> Tensor:
    """The Siamese network's four channels: Y, U, V and the color likelihood."""
    table = 1.5 * (histograms[:, 0] - histograms[:, 1]) / (histograms.sum(1) + 1e-3)
    planes = [*standardize(yuv, yuv[:, 0]), table.gather(1, bins).view_as(yuv[:, 0])]
    return torch.stack(planes, 3).permute(0, 3, 1, 2)


def render_siamese_batch(pixels: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, ...]:
    """The arguments of `SiameseNetwork.evaluate`."""
    templates = render_view(pixels, batch, "template", TEMPLATE_SIZE)
    window = render_view(pixels, batch, "search", SEARCH_SIZE)
    bins = compute_color_bins(templates)
    histograms = compute_histograms(bins, batch["box_size"].repeat_interleave(2, 0))
    blended = torch.lerp(histograms[0::2], histograms[1::2], batch["dynamic_weight"][:, None, None])
    return (
        create_input(templates, bins, histograms),
        create_input(window, compute_color_bins(window), blended),
        *(batch[key] for key in ("box_size", "ground_truth", "present")),
    )


def count_colors(bins: Tensor) -> Tensor:
    histograms = torch.zeros(*bins.shape[:-1], BIN_COUNT, device=bins.device)
    return histograms.scatter_add(-1, bins, torch.ones_like(bins).float()) / bins.shape[-1]


def create_crop_inputs(yuv: Tensor) -> tuple[Tensor, Tensor]:
    """The regressor's images and color features, as edgetrack.kernels.inputs computes them."""
    bins = compute_color_bins(yuv).unflatten(0, (-1, 1 + CROP_COUNT))
    inner = bins[:, :1].unflatten(2, (CROP_SIZE, -1))[..., 18:46, 18:46].flatten(2)
    target = count_colors(inner)
    tables = target / (target + count_colors(bins) + 3e-4)
    fixed, own = (
        F.avg_pool2d(table.gather(2, bins).unflatten(2, (CROP_SIZE, -1)), 4)
        for table in (tables[:, :1].expand_as(tables), tables)
    )
    box = F.pad(torch.ones_like(own[..., 4:12, 4:12]), [4] * 4)
    colors = torch.stack([fixed, own, own[:, :1].expand_as(own), box], 2)[:, 1:].flatten(0, 1)
    return torch.stack(standardize(yuv, yuv[:, 0, 16:48, 16:48]), 3).permute(0, 3, 1, 2), colors


def render_regressor_batch(pixels: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, ...]:
    """The arguments of `BoxRegressor.evaluate`."""
    inputs = create_crop_inputs(render_view(pixels, batch, "crop", CROP_SIZE))
    return *inputs, batch["edges"], batch["present"]
