import math

import numpy as np
import pytest

from edgetrack.core.box import Box
from edgetrack.replay.metrics import (
    compute_calibration,
    compute_curves,
    compute_mean_metrics,
    compute_metrics,
    compute_roc_auc,
)
from edgetrack.replay.trajectory import Trajectory

ExperimentUAV123 = pytest.importorskip("got10k.experiments").ExperimentUAV123
rect_iou = pytest.importorskip("got10k.utils.metrics").rect_iou

ON, HALF, OFF, NONE = [0, 0, 10, 10], [0, 0, 10, 5], [50, 50, 10, 10], [np.nan] * 4


def make_trajectory(boxes, confidence=None):
    confidence = np.ones(len(boxes)) if confidence is None else np.array(confidence, float)
    return Trajectory(
        np.array(boxes, float),
        confidence,
        np.zeros(len(boxes), bool),
        np.ones(len(boxes)),
        Box(0, 0, 100, 80),
    )


def make_noisy_run(seed, frames=200):
    rng = np.random.default_rng(seed)
    ground_truth = np.hstack([rng.uniform(-5, 70, (frames, 2)), rng.uniform(20, 50, (frames, 2))])
    boxes = ground_truth + rng.normal(0, 1, (frames, 4)) * [12, 12, 3, 3]
    ground_truth[1:][rng.random(frames - 1) < 0.2] = np.nan
    boxes[1:][rng.random(frames - 1) < 0.2] = np.nan
    return make_trajectory(boxes, rng.random(frames).round(1)), ground_truth


@pytest.mark.parametrize("seed", range(3))
def test_success_precision_and_average_overlap_are_got10ks(seed):
    run, ground_truth = make_noisy_run(seed)
    toolkit = ExperimentUAV123.__new__(ExperimentUAV123)  # its scoring needs no dataset
    toolkit.nbins_iou, toolkit.nbins_ce = 21, 51
    success, precision = toolkit._calc_curves(
        *toolkit._calc_metrics(run.forward_fill_boxes(), ground_truth)
    )
    visible_indices = np.flatnonzero(~np.isnan(ground_truth[:, 0]))[1:]
    overlaps = rect_iou(
        run.forward_fill_boxes()[visible_indices], ground_truth[visible_indices], bound=(100, 80)
    )

    scores = compute_metrics(run, ground_truth)

    np.testing.assert_allclose(compute_curves(run, ground_truth)["success"], success)
    np.testing.assert_allclose(compute_curves(run, ground_truth)["precision"], precision)
    assert scores["auc"] == pytest.approx(success.mean())
    assert scores["precision"] == pytest.approx(precision[20])
    assert scores["ao"] == pytest.approx(overlaps.mean())


def test_metrics_match_reference_values():
    ground_truth = np.array([ON, ON, ON, NONE, NONE, ON, ON, ON], float)
    scores = compute_metrics(
        make_trajectory([ON, NONE, HALF, OFF, NONE, NONE, OFF, ON]), ground_truth
    )
    assert scores["auc"] == pytest.approx((3 * 20 + 10) / 21 / 6)  # the first box stands in once
    assert scores["f50"] == 2 * 2 / (6 + 5)
    assert scores["f25"] == 2 * 3 / (6 + 5)
    assert scores["norm_precision"] == pytest.approx((3 * 51 + 26) / 51 / 6)
    assert [scores[name] for name in ("ghost", "returns", "recovery", "recovered")] == [
        0.5,
        1,
        2,
        1,
    ]


def test_recovered_excludes_target_without_redetection():
    scores = compute_metrics(
        make_trajectory([ON, NONE, NONE, NONE]), np.array([ON, NONE, ON, ON], float)
    )
    assert (scores["recovery"], scores["recovered"]) == (2, 0)


def test_scores_that_do_not_apply_stay_out_of_the_mean():
    always = (make_trajectory([ON, ON]), np.array([ON, ON], float))
    false_positive_run = (make_trajectory([ON, ON]), np.array([ON, NONE], float))
    assert math.isnan(compute_metrics(*always)["ghost"])
    assert compute_mean_metrics([always, false_positive_run])["ghost"] == 1


def test_roc_area_counts_every_pair():
    rng = np.random.default_rng(0)
    confidence = rng.random(60).round(1)
    hit = rng.random(60) < confidence
    pairs = [(a > b) + (a == b) / 2 for a in confidence[hit] for b in confidence[~hit]]
    assert compute_roc_auc(confidence, hit) == pytest.approx(np.mean(pairs))


def test_roc_is_pooled_under_one_threshold():
    ground_truth = np.array([ON] * 3, float)
    runs = [
        (make_trajectory([ON, ON, OFF], [1, confidence, confidence - 0.1]), ground_truth)
        for confidence in (0.3, 0.9)
    ]
    assert [compute_metrics(*run)["roc"] for run in runs] == [1, 1]
    assert compute_mean_metrics(runs)["roc"] == 0.75


def test_long_term_scores_follow_their_definition():
    runs = [make_noisy_run(seed, 60) for seed in range(3)]
    candidates = []
    for threshold in np.arange(11) / 10:
        each = []
        for run, ground_truth in runs:
            indices = [i for i in range(1, 60) if run.get_box(i) and run.confidence[i] >= threshold]
            ious = np.nan_to_num(rect_iou(run.boxes[indices], ground_truth[indices]))
            each.append(
                (ious.mean() if indices else 1, ious.sum() / (ground_truth[1:, 2] > 0).sum())
            )
        precision, recall = np.mean(each, axis=0)
        candidates.append((2 * precision * recall / (precision + recall), precision, recall))
    means = compute_mean_metrics(runs)
    assert (means["lt_f"], means["lt_precision"], means["lt_recall"]) == pytest.approx(
        max(candidates)
    )


def test_false_tracking_counts_absent_frames_but_not_uncertain_ones():
    run = make_trajectory([ON, HALF, OFF, ON, OFF, NONE])
    run.is_uncertain[4] = True
    ground_truth = np.array([ON, ON, ON, NONE, ON, ON], float)
    assert compute_metrics(run, ground_truth)["false_tracking"] == 2 / 4


def test_calibration_pools_frames_with_a_box_after_the_first():
    ground_truth = np.array([ON] * 4, float)
    runs = [
        (make_trajectory([ON, ON, OFF, NONE], [1, 0.3, 0.34, 0.1]), ground_truth),
        (make_trajectory([ON, ON, HALF, ON], [1, 1, 0, 0.38]), ground_truth),
    ]
    bins = compute_calibration(runs)
    assert [row.frames for row in bins] == [1, 0, 0, 3, 0, 0, 0, 0, 0, 1]
    assert bins[3] == pytest.approx((0.3, 0.4, 3, 0.34, 2 / 3))
    assert (bins[0].hit_rate, bins[9].hit_rate) == (0, 1)
