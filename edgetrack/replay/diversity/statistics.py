"""What the study measures in one frame. NaN stands for a value that is undefined there."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgetrack.kernels.bits import pair_counts
from edgetrack.models.ferns import pack_bits

Mask = NDArray[np.bool_]
Bits = NDArray[np.uint64]
Metrics = dict[str, float]


def count_double_faults(wrong: Bits) -> NDArray[np.int64]:
    """For each pair of learners, the number of samples that both got wrong."""
    counts = np.empty((len(wrong), len(wrong)), np.int64)
    pair_counts(wrong, counts)
    return counts


def compute_pairwise_q(both: NDArray[np.int64], samples: int) -> NDArray[np.float64]:
    """Yule's Q for each pair of learners (Nebehay et al., equation 1); NaN on the diagonal."""
    only_first = both.diagonal()[:, None] - both
    bc = only_first * only_first.T
    ad = both * (samples - both - only_first - only_first.T)
    with np.errstate(invalid="ignore"):
        q = (ad - bc) / (ad + bc)
    np.fill_diagonal(q, math.nan)
    return q


def compute_ensemble_metrics(votes: Mask, prediction: Mask, ground_truth: Mask) -> Metrics:
    """Diversity and performance, from each learner's row of votes and the ensemble's verdict."""
    mistakes = np.flatnonzero(prediction != ground_truth)
    everywhere = count_double_faults(pack_bits(votes) ^ pack_bits(ground_truth[None]))
    bad = count_double_faults(pack_bits(votes.take(mistakes, axis=1) != ground_truth[mistakes]))
    hits = np.count_nonzero(prediction & ground_truth)
    precision = _divide(hits, np.count_nonzero(prediction))
    recall = _divide(hits, np.count_nonzero(ground_truth))
    return {
        "q": nanmean(compute_pairwise_q(everywhere, len(ground_truth))),
        "q_good": nanmean(compute_pairwise_q(everywhere - bad, len(ground_truth) - len(mistakes))),
        "q_bad": nanmean(compute_pairwise_q(bad, len(mistakes))),
        "precision": precision,
        "recall": recall,
        "f": _divide(2 * precision * recall, precision + recall),
    }


def nanmean(values: ArrayLike) -> float:
    array = np.asarray(values)
    defined = array[~np.isnan(array)]
    return _divide(defined.sum(), defined.size)


def average_defined_metrics(runs: list[Metrics]) -> Metrics:
    names = dict.fromkeys(name for metrics in runs for name in metrics)
    return {name: nanmean([run.get(name, math.nan) for run in runs]) for name in names}


def _divide(part: float | np.number, whole: float | np.number) -> float:
    return float(part) / float(whole) if whole else math.nan
