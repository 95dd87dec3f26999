import math

import numpy as np
import pytest

from edgetrack.models.ferns import (
    FernEnsemble,
    generate_pixel_pairs,
    quantize_int8,
    select_uncorrelated_tests,
)


@pytest.fixture
def trained_ensemble():
    ensemble = FernEnsemble(fern_count=2, depth=3)
    ensemble.add_samples(np.uint16([[0, 0, 1], [3, 3, 3]]), is_positive=True)
    ensemble.add_samples(np.uint16([[0], [2]]), is_positive=False)
    return ensemble


def test_posterior_is_positive_fraction_or_zero_without_samples(trained_ensemble):
    codes = np.uint16([range(4)] * 2)
    assert trained_ensemble.compute_posteriors(codes) == pytest.approx(
        np.array([[2 / 3, 1, 0, 0], [0, 0, 0, 1]])
    )


def test_log_odds_match_reference_values(trained_ensemble):
    floor = 0.1 / 8
    expected = [math.log((p + floor) / (n + floor)) for p, n in [(2 / 3, 1), (1 / 3, 0), (0, 0)]]
    assert trained_ensemble.compute_log_odds(0.1)[0, :3] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("prior", [1e-6, 0.3, 50])
def test_log_odds_match_numpy(prior):
    ensemble = FernEnsemble(fern_count=3, depth=8)
    ensemble.counts[...] = 100 * np.random.default_rng(0).random((2, 3, 256)) ** 8
    ensemble.counts[1, 2] = 0
    background, target = ensemble.counts / (ensemble.counts.sum(2, keepdims=True) + 1e-12)
    expected = np.log((target + prior / 256) / (background + prior / 256))
    np.testing.assert_allclose(ensemble.compute_log_odds(prior), expected, atol=1e-5)


def test_remove_and_decay_update_counts(trained_ensemble):
    trained_ensemble.remove_samples(np.uint16([[1], [3]]), is_positive=True)
    trained_ensemble.decay_counts(0.5)
    assert trained_ensemble.counts[1, :, :4].tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]


def test_quantize_int8_rounds_and_saturates():
    assert quantize_int8(np.float32([-20, -0.26, 0.04, 20]), 10).tolist() == [-127, -3, 0, 127]


def test_pixel_pairs_stay_within_radius():
    points = generate_pixel_pairs(np.random.default_rng(0), 50, 14, radius=0.1).reshape(50, -1, 2)
    assert points.min() >= 0 and points.max() < 1
    assert np.ptp(points, axis=1).max() <= 0.2
    assert np.ptp(points) > 0.9


def test_pixel_pairs_of_larger_ensemble_extend_smaller_one():
    small, large = (
        generate_pixel_pairs(np.random.default_rng(3), fern_count, 5) for fern_count in (4, 9)
    )
    assert np.array_equal(small, large[:4])


def test_select_uncorrelated_tests_assigns_duplicates_to_one_fern():
    distinct = np.random.default_rng(0).integers(0, 2, (6, 500))
    outcomes = np.stack([distinct, distinct, 1 - distinct], axis=1).reshape(18, 500)
    first, second = select_uncorrelated_tests(outcomes, fern_count=2, depth=4)
    assert len({*first, *second}) == 8
    assert not set(first // 3) & set(second // 3)
