from collections import Counter

import numpy as np
import pytest

from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.diversity.protocol import EnsembleConfig, MajorityVoteEnsemble, evaluate_ferns
from edgetrack.replay.diversity.sweeps import BEYOND_PAPER_SWEEP


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.9])
def test_ensemble_training_matches_reference_implementation(threshold):
    rng = np.random.default_rng(0)
    ensemble = MajorityVoteEnsemble(EnsembleConfig(ferns=5, depth=4, threshold=threshold))
    counts = Counter()

    def vote(fern, code):
        p, n = counts[fern, code, True], counts[fern, code, False]
        return p > 0 and p / (p + n) >= threshold

    for _ in range(12):
        ground_truth = rng.random(200) < 0.3
        codes = np.uint16(rng.integers(0, 11, (5, 200)) + 5 * ground_truth)
        prediction = np.array([sum(map(vote, range(5), window)) >= 3 for window in codes.T])
        metrics = ensemble.evaluate_and_train(codes, ground_truth)
        assert metrics["recall"] == pytest.approx(prediction[ground_truth].mean())
        for window in np.flatnonzero(prediction != ground_truth):
            counts.update(
                (fern, code, ground_truth[window]) for fern, code in enumerate(codes[:, window])
            )
    assert metrics["f"] > 0.5


@pytest.mark.parametrize(
    ("name", "q", "precision", "recall"),
    [("03_pedestrian1", 0.26, 0.45, 0.38), ("05_pedestrian3", 0.44, 0.76, 0.83)],
)
def test_evaluate_ferns_reproduces_published_figures_and_trends(data, name, q, precision, recall):
    [sequence] = find_sequences([data / "tld" / name])
    configs = [
        EnsembleConfig(),
        EnsembleConfig(threshold=0.1),
        EnsembleConfig(threshold=0.9),
        EnsembleConfig(locality=0.9),
    ]
    default_metrics, low_threshold, high_threshold, local = evaluate_ferns(
        sequence, configs, seed=0
    )
    measured = default_metrics["q"], default_metrics["precision"], default_metrics["recall"]
    assert measured == pytest.approx((q, precision, recall), abs=0.1)
    assert (
        low_threshold["q"] > high_threshold["q"]
        and low_threshold["recall"] > high_threshold["recall"]
    )
    assert local["q"] < default_metrics["q"] and local["f"] < default_metrics["f"]


def test_15_ferns_with_low_margin_training_reach_published_f_of_30(data):
    [sequence] = find_sequences([data / "tld" / "04_pedestrian2"])
    _, plain, low_margin, local = evaluate_ferns(
        sequence, list(BEYOND_PAPER_SWEEP.columns.values()), seed=0
    )
    assert min(low_margin["f"], local["f"]) > max(0.66, plain["f"])
    assert local["q"] < plain["q"]
