import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from edgetrack.kernels.layers import Sequential
from edgetrack.models.winograd import add_winograd_convolution


def draw_normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize(
    ("size", "stride", "inputs", "outputs", "columns"),
    [
        (3, 2, 4, 16, 8), (2, 2, 32, 48, 4), (1, 1, 7, 80, 12), (1, 1, 48, 8, 16),
        (3, 1, 6, 32, 16), (1, 1, 48, 72, 20), (3, 2, 5, 40, 28),
        (1, 1, 1, 8, 4), (3, 1, 1, 32, 8), (3, 2, 1, 16, 4), (5, 1, 1, 24, 4), (5, 1, 1, 48, 16),
    ],
)  # fmt: skip
def test_convolution_matches_einsum(size, stride, inputs, outputs, columns, relu):
    rng, is_depthwise = np.random.default_rng(size), inputs == 1
    source = draw_normal(
        rng, 4 * stride + size, (columns - 1) * stride + size, outputs if is_depthwise else inputs
    )
    weights, bias = draw_normal(rng, size, size, inputs, outputs), draw_normal(rng, outputs)
    residual, padded = (
        draw_normal(rng, 5, columns, outputs),
        np.zeros((7, columns + 2, outputs), np.float32),
    )
    layers = Sequential()
    layers.add_convolution(source, weights, bias, padded[1:-1, 1:-1], stride, relu, residual)
    layers.run()

    windows = sliding_window_view(source, (size, size), (0, 1))[::stride, ::stride]
    sums = bias + np.einsum(
        "yxcij,ijdc->yxc" if is_depthwise else "yxcij,ijco->yxo", windows, weights
    )
    expected = (np.maximum(sums, 0) if relu else sums) + residual
    np.testing.assert_allclose(padded, np.pad(expected, ((1, 1), (1, 1), (0, 0))), atol=1e-4)


@pytest.mark.parametrize(
    ("source", "weights", "out", "cause"),
    [
        ((5, 6, 8), (3, 3, 8, 8), (4, 4, 8), "too small"),
        ((4, 4, 8), (1, 1, 9, 8), (4, 4, 8), "must map 8 channels"),
        ((4, 4, 8), (1, 1, 1, 16), (4, 4, 16), "must map 8 channels"),
        ((4, 5, 8), (1, 1, 8, 8), (4, 5, 8), "columns in fours"),
        ((10, 10, 8), (7, 7, 1, 8), (4, 4, 8), "no depthwise kernel"),
    ],
)
def test_convolution_rejects_mismatched_shapes(source, weights, out, cause):
    arrays = [np.zeros(shape, np.float32) for shape in (source, weights, weights[3], out)]
    with pytest.raises(ValueError, match=cause):
        Sequential().add_convolution(*arrays)


def test_run_reads_weights_overwritten_after_binding():
    rng, layers = np.random.default_rng(0), Sequential()
    source, bias = draw_normal(rng, 4, 8, 16), np.zeros(16, np.float32)
    weights, outputs = np.zeros((2, 16, 16), np.float32), np.empty((2, 4, 8, 16), np.float32)
    layers.add_convolution(source, weights[0, None, None], bias, outputs[0])
    layers.add_convolution(outputs[0], weights[1, None, None], bias, outputs[1])
    layers.run()
    weights[...] = draw_normal(rng, *weights.shape)
    layers.run()
    np.testing.assert_allclose(outputs[1], source @ weights[0] @ weights[1], atol=1e-4)


def test_normalization_gives_unit_length():
    source, layers = draw_normal(np.random.default_rng(0), 3, 4, 24), Sequential()
    layers.add_normalization(source, out := np.empty_like(source))
    layers.run()
    np.testing.assert_allclose(out, source / np.linalg.norm(source, axis=2, keepdims=True), 1e-5)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", [(4, 4, 8), (2, 8, 24), (8, 8, 48), (6, 16, 32)])
def test_winograd_convolution_matches_einsum(shape, relu):
    rng, (rows, columns, channels) = np.random.default_rng(shape), shape
    source = draw_normal(rng, rows + 4, columns + 4, channels)[1:-1, 1:-1]
    weights, bias = draw_normal(rng, 3, 3, channels, channels), draw_normal(rng, channels)
    layers, out, scratch = Sequential(), np.empty(shape, np.float32), np.empty(20000, np.float32)
    add_winograd_convolution(layers, source, (weights, bias), out, relu, scratch)
    layers.run()

    sums = bias + np.einsum("yxcij,ijco->yxo", sliding_window_view(source, (3, 3), (0, 1)), weights)
    np.testing.assert_allclose(out, np.maximum(sums, 0) if relu else sums, atol=1e-4)


@pytest.mark.parametrize("shape", [(15, 4, 8), (16, 8, 8), (16, 4, 16)])
def test_winograd_transforms_reject_mismatched_terms(shape):
    terms, source = np.zeros(shape, np.float32), np.zeros((6, 6, 8), np.float32)
    with pytest.raises(ValueError, match="terms must be"):
        Sequential().add_winograd_transform(source, terms)
    with pytest.raises(ValueError, match="terms must be"):
        Sequential().add_inverse_winograd_transform(terms, source[0, 0], source[:4, :4], True)
