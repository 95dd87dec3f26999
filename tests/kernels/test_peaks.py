import numpy as np
import pytest

from edgetrack.kernels.peaks import find_map_peak, find_peaks


def create_paraboloid(x, y):
    rows, columns = 4 * (np.indices((32, 32)) + 0.5)
    return np.float32(1 - ((columns - x) ** 2 + (rows - y) ** 2) / 1000)


def test_map_peak_is_the_vertex_of_a_paraboloid():
    assert find_map_peak(create_paraboloid(41.3, 90.8), 66, 66, 32)[:2] == pytest.approx(
        (41.3, 90.8), abs=0.01
    )


def test_peaks_pool_the_cells_that_point_at_each_object():
    network = np.zeros((16, 16, 8), np.float32)
    network[..., 0] = -20
    for (x, y), logit in ((31, 45), 3), ((90, 70), 1):
        for row, column in np.ndindex(2, 2):
            row, column = y // 8 + row, x // 8 + column
            network[row, column, :5] = logit, x / 8 - column - 0.5, y / 8 - row - 0.5, 0.4, logit
    gradient, out = create_paraboloid(60, 110), np.empty((3, 12), np.float32)
    find_peaks(network, gradient, create_paraboloid(30, 46), 0 * gradient, 30, 30, out)

    np.testing.assert_allclose(out[0, :5], [3 + np.log(4), 31, 45, 0.4, 3], atol=1e-3)
    np.testing.assert_allclose(out[1, :5], [1 + np.log(4), 90, 70, 0.4, 1], atol=1e-3)
    np.testing.assert_allclose(out[2, 7:9], [60, 110], atol=0.01)  # the filter's own peak
    assert out[0, 10] == 1 > out[1, 10]


def test_cropped_output_lies_in_the_center_of_the_window():
    network, out = np.zeros((8, 8, 8), np.float32), np.empty((1, 12), np.float32)
    network[2, 5, 0] = 20
    find_peaks(network, *[create_paraboloid(76, 52)] * 3, 30, 30, out)
    np.testing.assert_allclose(out[0, 1:3], [32 + 5.5 * 8, 32 + 2.5 * 8], atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_any_finite_input_gives_finite_peaks(seed):
    rng, out = np.random.default_rng(seed), np.empty((4, 12), np.float32)
    network = rng.standard_normal((16, 16, 8), np.float32) * 10.0 ** (seed - 5)
    find_peaks(network, *rng.standard_normal((3, 32, 32), np.float32), 20, 50, out)
    assert np.isfinite(out).all()


def test_nan_is_rejected():
    maps, out = np.zeros((3, 32, 32), np.float32), np.empty((4, 12), np.float32)
    with pytest.raises(ValueError, match="nan"):
        find_peaks(np.full((16, 16, 8), np.nan, np.float32), *maps, 20, 50, out)
