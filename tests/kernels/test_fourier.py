import numpy as np
import pytest

from edgetrack.kernels.fourier import (
    compute_response,
    solve_ridge_filter,
    update_mean_spectrum,
)


@pytest.fixture(params=[8, 16])
def features(request):
    return np.random.default_rng(request.param).normal(size=(2, 32, 32, request.param))


def spectrum(features):
    complex_ = np.fft.rfft2(features, axes=(0, 1))
    return np.ascontiguousarray(np.stack([complex_.real, complex_.imag], 2), np.float32)


def test_response_is_a_sum_of_products_at_each_shift(features):
    sample, taps = features
    out = np.empty((32, 32), np.float32)
    compute_response(spectrum(sample), spectrum(taps), out)
    expected = [(taps * np.roll(sample, (-y, -x), (0, 1))).sum() for y, x in np.ndindex(32, 32)]
    np.testing.assert_allclose(out.ravel(), expected, atol=1e-2)


def test_blend_mixes_in_a_shifted_sample(features):
    mean = spectrum(features[1])
    update_mean_spectrum(spectrum(features[0]), 3, -2, 0.25, mean)
    expected = 0.75 * features[1] + 0.25 * np.roll(features[0], (2, -3), (0, 1))
    np.testing.assert_allclose(mean, spectrum(expected), atol=1e-3)


def test_fit_is_ridge_regression_on_every_shift_then_masked(features):
    sample, label = features[0], features[1][..., 0]
    mask = np.zeros((32, 32), np.float32)
    mask[np.ix_(range(-4, 5), range(-2, 3))] = 0.5
    taps = np.empty_like(spectrum(sample))

    solve_ridge_filter(
        spectrum(sample), np.fft.rfft2(label).astype(np.complex64, order="C"), 20, mask, taps
    )

    shifts = np.array([np.roll(sample, (-y, -x), (0, 1)).ravel() for y, x in np.ndindex(32, 32)])
    dual = np.linalg.solve(shifts @ shifts.T + 20 * np.eye(1024), label.ravel())
    expected = (dual @ shifts).reshape(sample.shape) * mask[..., None]
    np.testing.assert_allclose(taps, spectrum(expected), atol=1e-5)
