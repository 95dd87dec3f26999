import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from edgetrack.core.assignment import find_best_matching


def test_best_matching_has_scipys_total_weight():
    rng = np.random.default_rng(0)
    for index in range(300):
        weights = rng.normal(0.3, 1, rng.integers(0, 9, 2)).round(index % 3)  # with ties
        rows, columns = find_best_matching(weights)
        clipped = weights.clip(min=0)
        expected = clipped[linear_sum_assignment(clipped, maximize=True)].sum()
        assert len(set(rows)) == len(set(columns)) == len(rows)
        assert (weights[rows, columns] > 0).all()
        assert weights[rows, columns].sum() == pytest.approx(expected)
