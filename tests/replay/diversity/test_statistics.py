import math
from itertools import combinations

import numpy as np
import pytest

from edgetrack.core.box import Box
from edgetrack.replay.diversity.statistics import average_defined_metrics, compute_ensemble_metrics
from edgetrack.replay.diversity.views import compare_views
from edgetrack.tracking.algorithm import ConfidenceMap


def compute_reference_q(is_correct):
    values = []
    for first, second in combinations(is_correct, 2):
        a, b = np.sum(first & second), np.sum(first & ~second)
        c, d = np.sum(~first & second), np.sum(~first & ~second)
        if a * d + b * c:
            values.append((a * d - b * c) / (a * d + b * c))
    return np.mean(values)


@pytest.mark.parametrize("sample_count", [63, 64, 1001])
def test_ensemble_metrics_match_definitions(sample_count):
    rng = np.random.default_rng(sample_count)
    ground_truth = rng.random(sample_count) < 0.3
    is_correct = (
        rng.random((7, sample_count)) > rng.random(sample_count) * 0.7
    )  # correlates the errors
    is_correct[0] = True  # its pairs are undefined
    votes = is_correct == ground_truth
    prediction = votes.sum(axis=0) > 3
    true_positive_count = np.sum(prediction & ground_truth)
    assert compute_ensemble_metrics(votes, prediction, ground_truth) == pytest.approx(
        {
            "q": compute_reference_q(is_correct),
            "q_good": compute_reference_q(is_correct[:, prediction == ground_truth]),
            "q_bad": compute_reference_q(is_correct[:, prediction != ground_truth]),
            "precision": true_positive_count / prediction.sum(),
            "recall": true_positive_count / ground_truth.sum(),
            "f": 2 * true_positive_count / (prediction.sum() + ground_truth.sum()),
        }
    )


def test_average_defined_metrics_skips_nan():
    negatives = np.zeros(10, bool)
    empty = compute_ensemble_metrics(np.array([negatives, negatives]), negatives, negatives)
    assert all(map(math.isnan, empty.values()))
    assert average_defined_metrics([empty, {"q": 0.2}, {"q": 0.4}])["q"] == pytest.approx(0.3)


def test_correlated_views_have_high_q_for_any_calibration_or_grid():
    def make_peak_map(x, y, cells=40):
        row_indices, column_indices = (np.indices((cells, cells)) + 0.5) * 40 / cells
        return ConfidenceMap(
            np.float32(-np.hypot(column_indices - x, row_indices - y)), Box(0, 0, 40, 40)
        )

    scaled_map = make_peak_map(8, 8, cells=80)
    maps = {
        "a": make_peak_map(8, 8),
        "b": scaled_map._replace(scores=scaled_map.scores / 100),
        "c": make_peak_map(20, 20),
        "fused": make_peak_map(20, 20),
    }
    metrics = compare_views(maps, Box.from_center(20, 20, 16, 16))
    assert metrics["q a/b"] > 0.99
    assert metrics["precision a"] == 0
    assert metrics["precision c"] == metrics["precision"] > 0.85
    assert compare_views(maps, Box(100, 100, 16, 16)) == {}
