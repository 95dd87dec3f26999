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


def compute_spectrum(features):
    spectrum = np.fft.rfft2(features, axes=(0, 1))
    return np.ascontiguousarray(np.stack([spectrum.real, spectrum.imag], 2), np.float32)


def test_compute_response_matches_spatial_correlation(features):
    sample, taps = features
    out = np.empty((32, 32), np.float32)
    compute_response(compute_spectrum(sample), compute_spectrum(taps), out)
    expected = [(taps * np.roll(sample, (-y, -x), (0, 1))).sum() for y, x in np.ndindex(32, 32)]
    np.testing.assert_allclose(out.ravel(), expected, atol=1e-2)


def test_update_mean_spectrum_with_shift_matches_spatial_blend(features):
    mean = compute_spectrum(features[1])
    update_mean_spectrum(compute_spectrum(features[0]), 3, -2, 0.25, mean)
    expected = 0.75 * features[1] + 0.25 * np.roll(features[0], (2, -3), (0, 1))
    np.testing.assert_allclose(mean, compute_spectrum(expected), atol=1e-3)


def test_solve_ridge_filter_matches_masked_ridge_regression(features):
    sample, label = features[0], features[1][..., 0]
    mask = np.zeros((32, 32), np.float32)
    mask[np.ix_(range(-4, 5), range(-2, 3))] = 0.5
    taps = np.empty_like(compute_spectrum(sample))

    solve_ridge_filter(
        compute_spectrum(sample),
        np.fft.rfft2(label).astype(np.complex64, order="C"),
        20,
        mask,
        taps,
    )

    shifts = np.array([np.roll(sample, (-y, -x), (0, 1)).ravel() for y, x in np.ndindex(32, 32)])
    dual = np.linalg.solve(shifts @ shifts.T + 20 * np.eye(1024), label.ravel())
    expected = (dual @ shifts).reshape(sample.shape) * mask[..., None]
    np.testing.assert_allclose(taps, compute_spectrum(expected), atol=1e-5)


@pytest.mark.parametrize(
    ("sample_shape", "taps_shape", "out_shape", "message"),
    [
        ((32, 17, 2, 16), (32, 17, 2, 8), (32, 32), r"sample must .* not \(32, 17, 2, 16\)"),
        ((32, 17, 2, 8), (31, 17, 2, 8), (32, 32), r"taps must .* not \(31, 17, 2, 8\)"),
        ((32, 17, 2, 4), (32, 17, 2, 4), (32, 32), "multiple of 8 channels, not 4"),
        ((32, 17, 2, 8), (32, 17, 2, 8), (32, 16), r"out must .* not \(32, 16\)"),
    ],
)
def test_compute_response_rejects_wrong_shape(sample_shape, taps_shape, out_shape, message):
    arrays = [np.zeros(shape, np.float32) for shape in (sample_shape, taps_shape, out_shape)]
    with pytest.raises(ValueError, match=message):
        compute_response(*arrays)
