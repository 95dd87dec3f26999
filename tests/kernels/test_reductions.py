import numpy as np
import pytest

from edgetrack.kernels.reductions import compute_ratios, pool_votes

pytestmark = pytest.mark.parametrize("seed", range(5))


def test_ratios_match_the_formula(seed):
    a, b, out = np.random.default_rng(seed).random((3, 31 + seed), np.float32)
    compute_ratios(a, b, 1.5, -2, 0.1, out)
    np.testing.assert_allclose(out, (1.5 * a - 2 * b) / (a + b + 0.1), atol=1e-5)
    with pytest.raises(ValueError, match="one length"):
        compute_ratios(a, b[1:], 1, 0, 0.1, out)


def test_votes_are_pooled_by_softmax(seed):
    rng = np.random.default_rng(seed)
    votes = (10**seed * rng.standard_normal((6, 7, 8), np.float32))[1:, 1:]
    anchors = rng.standard_normal((5, 6, 4), np.float32)
    weights = np.exp(votes[..., :4] - votes[..., :4].max((0, 1)))
    expected = np.average(votes[..., 4:] + anchors, (0, 1), weights)
    np.testing.assert_allclose(pool_votes(votes, anchors), expected, rtol=1e-4, atol=1e-4)
    with pytest.raises(ValueError, match="cells of anchors"):
        pool_votes(votes[1:], anchors)
