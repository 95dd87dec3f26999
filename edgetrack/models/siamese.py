"""A Siamese network that scores a search window against two templates of the target.

tools/train_network defines it in PyTorch and trains it; docs/tracker.md describes it.
"""

import math
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgetrack.core.array_types import Bins, Float32Array, Image
from edgetrack.kernels.descriptors import sample_grid
from edgetrack.kernels.inputs import write_input
from edgetrack.kernels.layers import Sequential
from edgetrack.models.feature_maps import (
    allocate_aligned,
    allocate_padded,
    copy_aligned,
    crop_border,
)
from edgetrack.models.weights import (
    load_convolution,
    load_normalization,
    load_output_layer,
    load_state,
)

WEIGHTS_PATH = Path(__file__).with_name("siamese.npz")
SEARCH_SIZE, TEMPLATE_SIZE = 128, 64
SEARCH_CENTER, TEMPLATE_CENTER = 66.0, 34.0  # of the box, in pixels
CROP = slice(32, 96)  # the center of a window, which takes a quarter of the time to search
STRIDE = 8  # pixels for each cell of the output
SIZE_GAIN = 0.25  # from a size output to the logarithm of a scale
SEARCH, TEMPLATE = 0, 1  # the branches share convolutions but not normalization statistics
TOKEN_SPAN = 1.3  # of a template's grid of tokens, in box sizes
CORRELATIONS = {"fine_correlation": 6, "coarse_correlation": 4}  # with the size of the token grid

Size = tuple[float, float]


class CorrelationWeights(NamedTuple):
    """Two 1x1 convolutions, with a hidden channel for each token of the templates."""

    keys: Float32Array  # (channels, tokens)
    biases: Float32Array
    values: Float32Array  # (tokens, channels)
    output_biases: Float32Array


class TargetWeights:
    """The weights of the search branches that depend on the target, as parts of one array."""

    def __init__(self) -> None:
        shapes: list[tuple[int, ...]] = []
        for name, grid in CORRELATIONS.items():
            channels, tokens = len(load_normalization(WEIGHTS_PATH, f"{name}.norm")[1]), 2 * grid**2
            shapes += (channels, tokens), (tokens,), (tokens, channels), (channels,)
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.array = allocate_aligned(ends[-1])
        parts = list(map(np.reshape, np.split(self.array, ends[:-1]), shapes))
        self.fine, self.coarse = CorrelationWeights(*parts[:4]), CorrelationWeights(*parts[4:])
        self.source: Float32Array | None = None  # which `array` is a copy of

    def load(self, source: Float32Array) -> None:
        if source is not self.source:
            self.array[...] = self.source = source

    def export(self) -> Float32Array:
        self.source = self.array.copy()
        return self.source


class Branch:
    """The layers and feature maps of one branch, as far as both have them in common."""

    def __init__(self, branch: int, size: int) -> None:
        self._branch, self._layers = branch, Sequential()
        self._buffers: dict[tuple[int, int], Float32Array] = {}
        x = allocate_padded(size, 4)
        self._input = crop_border(x)
        for index, stride, relu in (0, 2, True), (1, 2, False), (2, 1, True):
            x = self._add_convolution(f"backbone.layers.{index}", x, stride, relu)
        y = self._add_convolution("backbone.layers.3.layers.0", x)
        x = self._add_convolution("backbone.layers.3.layers.1", y, relu=True, residual=x)
        x = self._add_convolution("backbone.layers.4", x, 2)
        self._fine = self._add_block("backbone.layers.6", self._add_block("backbone.layers.5", x))

    def run(self, yuv: Image, bins: Bins, table: Float32Array) -> None:
        """A branch that is smaller than the patch takes its CROP."""
        write_input(yuv, bins, table, self._input)
        self._layers.run()

    def _get_scratch(self, size: int, channels: int) -> Float32Array:
        """A feature map that later layers reuse, while it is still in the cache."""
        return self._buffers.setdefault((size, channels), allocate_padded(size, channels))

    def _add_convolution(
        self,
        name: str,
        x: Float32Array,
        stride: int = 1,
        relu: bool = False,
        residual: Float32Array | None = None,
        scratch: bool = False,
    ) -> Float32Array:
        """A layer with a residual writes over it."""
        weights, bias = load_convolution(WEIGHTS_PATH, name, self._branch)
        shape = len(crop_border(x)) // stride, len(bias)
        out = (
            (self._get_scratch if scratch else allocate_padded)(*shape)
            if residual is None
            else residual
        )
        source, inside = crop_border(x, (len(weights) - 1) // 2), crop_border(out)
        self._layers.add_convolution(
            source, weights, bias, inside, stride, relu, None if residual is None else inside
        )
        return out

    def _add_block(self, name: str, x: Float32Array) -> Float32Array:
        y = self._add_convolution(f"{name}.layers.0", x, scratch=True)
        y = self._add_convolution(f"{name}.layers.1", y, relu=True, scratch=True)
        return self._add_convolution(f"{name}.layers.2", y, residual=x)

    def _add_downsampling(self, x: Float32Array) -> Float32Array:
        return self._add_block(
            "downsample.layers.1", self._add_convolution("downsample.layers.0", x, 2)
        )


class WeightGenerator:
    """Turns a template's features into its half of a correlation's weights."""

    def __init__(self, name: str, features: Float32Array, weights: CorrelationWeights) -> None:
        self._out = weights
        self._name, self._features, self._layers = name, features, Sequential()
        state, grid, channels = load_state(WEIGHTS_PATH), CORRELATIONS[name], features.shape[2]
        shape = grid * grid // 4, 4  # a layer takes its columns in fours
        self._tokens, self._input = allocate_aligned(2, *shape, channels)
        hidden, self._keys = (
            allocate_aligned(*shape, 2 * channels),
            allocate_aligned(*shape, channels),
        )
        self._values, self._biases = allocate_aligned(*shape, channels), allocate_aligned(*shape, 8)
        first, second = (
            np.vstack(
                [state[f"{name}.generator.{i}.weight"].T, state[f"{name}.generator.{i}.bias"]]
            )
            for i in (0, 2)
        )
        keys, values, biases = np.split(second, [channels, 2 * channels], 1)
        value_gain = load_normalization(WEIGHTS_PATH, f"{name}.norm")[0]
        for source, matrix, out, residual in (
            (self._input, first, hidden, None),
            (hidden, keys, self._keys, self._tokens),
            (hidden, values * value_gain, self._values, None),
            (hidden, biases.repeat(8, 1), self._biases, None),
        ):
            matrix = copy_aligned(matrix)
            kernel, bias = matrix[None, None, :-1], matrix[-1]
            self._layers.add_convolution(source, kernel, bias, out, 1, out is hidden, residual)
        self._layers.add_normalization(self._keys, self._keys)
        self._key_gain = 3 * np.exp(state[f"{name}.gain"])
        self._context = state[f"{name}.context.weight"].T / grid**2
        self._positions = state[f"{name}.position"].reshape(2, *shape, -1)
        self._positions = self._positions + state[f"{name}.context.bias"]
        self._value_positions = value_gain * state[f"{name}.value_position"].reshape(2, grid**2, -1)

    def generate(self, box_size: Size, slot: int) -> None:
        """For the last patch, as the initial (slot 0) or the dynamic template (1)."""
        grid, scale = CORRELATIONS[self._name], len(self._features) / TEMPLATE_SIZE
        center, span, count = scale * TEMPLATE_CENTER, scale * TOKEN_SPAN, grid**2
        tokens = self._tokens.reshape(grid, grid, -1)
        sample_grid(self._features, center, center, span * box_size[0], span * box_size[1], tokens)
        context = tokens.sum((0, 1)) @ self._context
        np.add(self._tokens, self._positions[slot] + context, out=self._input)
        self._layers.run()
        out, half = self._out, slice(slot * count, (slot + 1) * count)
        out.keys[:, half] = self._key_gain * self._keys.reshape(count, -1).T
        out.biases[half] = self._biases.reshape(count, -1)[:, 0]
        out.values[half] = self._values.reshape(count, -1) + self._value_positions[slot]


class TemplateBranch(Branch):
    def __init__(self, weights: TargetWeights) -> None:
        super().__init__(TEMPLATE, TEMPLATE_SIZE)
        maps = crop_border(self._fine), crop_border(self._add_downsampling(self._fine))
        self._generators = list(
            map(WeightGenerator, CORRELATIONS, maps, (weights.fine, weights.coarse))
        )

    def generate_weights(self, box_size: Size, slot: int) -> None:
        for generator in self._generators:
            generator.generate(box_size, slot)


class SearchBranch(Branch):
    """`output` holds, for each cell: a logit, the offset of the target's center (2), its
    size (2), and the logarithms of the errors to expect in center and size. The logit is the
    log-odds of "centered here" against "not in this window".
    """

    def __init__(self, size: int, weights: TargetWeights) -> None:
        super().__init__(SEARCH, size)
        self.features = crop_border(self._fine)  # before any comparison with the templates
        fine = self._add_correlation(weights.fine, self._fine)
        coarse = self._add_correlation(weights.coarse, self._add_downsampling(fine))
        coarse = self._add_block("neck.layers.1", self._add_block("neck.layers.0", coarse))
        coarse = crop_border(self._add_convolution("neck.layers.2", coarse))
        ones = np.ones((1, 1, 1, coarse.shape[2]), np.float32)
        for y, x in np.ndindex(2, 2):  # adds the coarse features, upsampled
            part = crop_border(fine)[y::2, x::2]
            self._layers.add_convolution(coarse, ones, 0 * ones.ravel(), part, residual=part)
        head = crop_border(self._add_block("head", fine))
        self.output = allocate_aligned(*head.shape[:2], 8)
        self._layers.add_convolution(head, *load_output_layer(WEIGHTS_PATH), self.output)

    def _add_correlation(self, weights: CorrelationWeights, x: Float32Array) -> Float32Array:
        source, (keys, biases, values, output_biases) = crop_border(x), weights
        size, channels = len(source), x.shape[2]
        queries = crop_border(self._get_scratch(size, channels))
        hidden, out = allocate_aligned(size, size, len(biases)), allocate_padded(size, channels)
        self._layers.add_normalization(source, queries)
        self._layers.add_convolution(queries, keys[None, None], biases, hidden, relu=True)
        self._layers.add_convolution(
            hidden, values[None, None], output_biases, crop_border(out), residual=source
        )
        return out


class Branches(threading.local):
    """All the targets of a thread share its feature maps, which thus stay in the cache."""

    def __init__(self) -> None:
        self.weights = TargetWeights()
        self.template = TemplateBranch(self.weights)
        self.searches = [
            SearchBranch(size, self.weights) for size in (SEARCH_SIZE, CROP.stop - CROP.start)
        ]


get_branches = cache(Branches)


class SiameseNetwork:
    """The network for one target. A patch comes with a color likelihood for each histogram bin."""

    def __init__(self, box_size: Size, yuv: Image, bins: Bins, table: Float32Array) -> None:
        """`box_size` is the target's in every patch, and the patch is the initial template."""
        self._box_size, branches, state = box_size, get_branches(), load_state(WEIGHTS_PATH)
        weights = branches.weights
        weights.source = None
        for name, correlation in zip(CORRELATIONS, (weights.fine, weights.coarse), strict=True):
            correlation.output_biases[...] = load_normalization(WEIGHTS_PATH, f"{name}.norm")[1]
        log_size = 3 * np.log(np.array(box_size, np.float32) / 32)
        weights.coarse.output_biases[...] += (
            state["size_embedding.weight"] @ log_size + state["size_embedding.bias"]
        )
        branches.template.run(yuv, bins, table)
        for slot in range(2):
            branches.template.generate_weights(box_size, slot)
        self._weights = weights.export()

    def set_dynamic_template(self, yuv: Image, bins: Bins, table: Float32Array) -> None:
        branches = get_branches()
        branches.weights.load(self._weights)
        branches.template.run(yuv, bins, table)
        branches.template.generate_weights(self._box_size, 1)
        self._weights = branches.weights.export()

    def search(
        self, yuv: Image, bins: Bins, table: Float32Array, is_cropped: bool = False
    ) -> tuple[Float32Array, Float32Array]:
        """The output and features of `SearchBranch`, valid until this thread's next search."""
        branches = get_branches()
        branches.weights.load(self._weights)
        branch = branches.searches[is_cropped]
        branch.run(yuv, bins, table)
        return branch.output, branch.features
