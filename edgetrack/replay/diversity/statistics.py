"""The study's metrics for one frame. An undefined value is NaN."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgetrack.kernels.bits import count_common_bits
from edgetrack.models.ferns import pack_bits

Mask = NDArray[np.bool_]
Bits = NDArray[np.uint64]
Metrics = dict[str, float]


def count_joint_errors(error_bits: Bits) -> NDArray[np.int64]:
    """For each pair of learners, the number of samples that both misclassify."""
    counts = np.empty((len(error_bits), len(error_bits)), np.int64)
    count_common_bits(error_bits, counts)
    return counts


def compute_pairwise_q(joint_errors: NDArray[np.int64], sample_count: int) -> NDArray[np.float64]:
    """Yule's Q for each pair of learners (Nebehay et al., equation 1); NaN on the diagonal."""
    only_first = joint_errors.diagonal()[:, None] - joint_errors
    bc = only_first * only_first.T
    ad = joint_errors * (sample_count - joint_errors - only_first - only_first.T)
    with np.errstate(invalid="ignore"):
        q = (ad - bc) / (ad + bc)
    np.fill_diagonal(q, math.nan)
    return q


def compute_ensemble_metrics(votes: Mask, prediction: Mask, ground_truth: Mask) -> Metrics:
    """Diversity and performance, from each learner's row of votes and the ensemble's prediction."""
    error_indices = np.flatnonzero(prediction != ground_truth)
    all_counts = count_joint_errors(pack_bits(votes) ^ pack_bits(ground_truth[None]))
    is_error = votes.take(error_indices, axis=1) != ground_truth[error_indices]
    bad_counts = count_joint_errors(pack_bits(is_error))
    correct_count = len(ground_truth) - len(error_indices)
    true_positive_count = np.count_nonzero(prediction & ground_truth)
    precision = _divide(true_positive_count, np.count_nonzero(prediction))
    recall = _divide(true_positive_count, np.count_nonzero(ground_truth))
    return {
        "q": compute_defined_mean(compute_pairwise_q(all_counts, len(ground_truth))),
        "q_good": compute_defined_mean(compute_pairwise_q(all_counts - bad_counts, correct_count)),
        "q_bad": compute_defined_mean(compute_pairwise_q(bad_counts, len(error_indices))),
        "precision": precision,
        "recall": recall,
        "f": _divide(2 * precision * recall, precision + recall),
    }


def compute_defined_mean(values: ArrayLike) -> float:
    """Like np.nanmean, without its warning when all values are NaN."""
    array = np.asarray(values)
    defined = array[~np.isnan(array)]
    return _divide(defined.sum(), defined.size)


def average_defined_metrics(runs: list[Metrics]) -> Metrics:
    names = dict.fromkeys(name for metrics in runs for name in metrics)
    return {name: compute_defined_mean([run.get(name, math.nan) for run in runs]) for name in names}


def _divide(numerator: float | np.number, denominator: float | np.number) -> float:
    return float(numerator) / float(denominator) if denominator else math.nan
