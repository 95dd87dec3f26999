import math

import numpy as np
import pytest

from edgetrack.models.ferns import (
    FernEnsemble,
    draw_random_pairs,
    quantize_int8,
    select_uncorrelated_tests,
)


@pytest.fixture
def taught():
    ensemble = FernEnsemble(ferns=2, depth=3)
    ensemble.learn(np.uint16([[0, 0, 1], [3, 3, 3]]), positive=True)
    ensemble.learn(np.uint16([[0], [2]]), positive=False)
    return ensemble


def test_posterior_is_the_share_of_positives_and_zero_when_unseen(taught):
    codes = np.uint16([range(4)] * 2)
    assert taught.posteriors(codes) == pytest.approx(np.array([[2 / 3, 1, 0, 0], [0, 0, 0, 1]]))


def test_log_odds_compare_the_class_distributions(taught):
    floor = 0.1 / 8
    expected = [math.log((p + floor) / (n + floor)) for p, n in [(2 / 3, 1), (1 / 3, 0), (0, 0)]]
    assert taught.log_odds()[0, :3] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("prior", [1e-6, 0.3, 50])
def test_log_odds_match_numpy(prior):
    ensemble = FernEnsemble(ferns=3, depth=8)
    ensemble.counts[...] = 100 * np.random.default_rng(0).random((2, 3, 256)) ** 8
    ensemble.counts[1, 2] = 0
    background, target = ensemble.counts / (ensemble.counts.sum(2, keepdims=True) + 1e-12)
    expected = np.log((target + prior / 256) / (background + prior / 256))
    np.testing.assert_allclose(ensemble.log_odds(prior), expected, atol=1e-5)


def test_samples_can_be_taken_back_and_faded(taught):
    taught.learn(np.uint16([[1], [3]]), positive=True, weight=-1)
    taught.decay_counts(0.5)
    assert taught.counts[1, :, :4].tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]


def test_bytes_round_and_saturate():
    assert quantize_int8(np.float32([-20, -0.26, 0.04, 20]), 10).tolist() == [-127, -3, 0, 127]


def test_local_ferns_stay_within_reach():
    points = draw_random_pairs(np.random.default_rng(0), 50, 14, reach=0.1).reshape(50, -1, 2)
    assert points.min() >= 0 and points.max() < 1
    assert np.ptp(points, axis=1).max() <= 0.2
    assert np.ptp(points) > 0.9


def test_a_larger_ensemble_starts_with_the_smaller_one():
    small, large = (draw_random_pairs(np.random.default_rng(3), ferns, 5) for ferns in (4, 9))
    assert np.array_equal(small, large[:4])


def test_copies_and_opposites_of_a_test_never_go_to_another_fern():
    distinct = np.random.default_rng(0).integers(0, 2, (6, 500))
    outcomes = np.stack([distinct, distinct, 1 - distinct], axis=1).reshape(18, 500)
    first, second = select_uncorrelated_tests(outcomes, ferns=2, depth=4)
    assert len({*first, *second}) == 8
    assert not set(first // 3) & set(second // 3)
