import numpy as np
import pytest

from edgetrack.kernels.histograms import compute_sqrt_histograms


@pytest.mark.parametrize("seed", range(12))
def test_sqrt_histograms_match_bincount_of_each_window(seed):
    rng = np.random.default_rng(seed)
    step, height, width, rows, columns = rng.integers(1, 7, 5).tolist()
    shape = height + step * (rows - 1), width + step * (columns - 1)
    bins = rng.choice(np.uint16([0, 1, 77, 511]), shape)
    roots = np.empty((rows, columns, 512), np.float32)

    compute_sqrt_histograms(bins, step, roots)

    for row, column in np.ndindex(rows, columns):
        window = bins[step * row :, step * column :][:height, :width]
        fractions = np.bincount(window.ravel(), minlength=512) / window.size
        np.testing.assert_allclose(roots[row, column] ** 2, fractions, atol=1e-6)


@pytest.mark.parametrize(
    ("step", "shape", "message"),
    [
        (2, (3, 1, 512), r"more windows than fit .* \(4, 4\) at step=2"),
        (0, (1, 1, 512), "step must be at least 1, not 0"),
        (1, (1, 1, 8), "512 bins for each window, not 8"),
    ],
)
def test_sqrt_histograms_reject_invalid_step_or_shape(step, shape, message):
    with pytest.raises(ValueError, match=message):
        compute_sqrt_histograms(np.zeros((4, 4), np.uint16), step, np.empty(shape, np.float32))
