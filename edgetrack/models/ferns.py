"""Random ferns: each counts how often the target and the background gave each of its codes."""

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.bits import pair_counts
from edgetrack.kernels.ferns import compute_log_odds, count_codes

Codes = NDArray[np.uint16]  # (ferns, samples)


def draw_random_pairs(
    rng: np.random.Generator, ferns: int, depth: int, reach: float = 1.0
) -> Float32Array:
    """Pixel pairs as (fern, test, end, xy), in a window whose sides run from 0 to below 1.

    Each fern's pixels lie within `reach` of a center of its own (Nebehay et al., section 5.2).
    """
    draws = rng.random((ferns, 1 + 2 * depth, 2))  # by fern: more ferns extend the same ensemble
    centers, fractions = draws[:, :1], draws[:, 1:]
    low, high = np.maximum(centers - reach, 0), np.minimum(centers + reach, 1)
    points = np.minimum(low + fractions * (high - low), 1 - 1e-6)
    return points.reshape(ferns, depth, 2, 2).astype(np.float32)


def pack_bits(rows: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row as whole words, padded with zeros."""
    samples = rows.shape[1]
    words = np.zeros((len(rows), -(-samples // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-samples // 8)] = np.packbits(rows, axis=1)
    return words


def select_uncorrelated_tests(
    outcomes: NDArray[np.bool_], ferns: int, depth: int
) -> NDArray[np.intp]:
    """Choose (ferns, depth) candidate tests, so that each fern's are unlike the other ferns'.

    Only ferns are taken to be independent: within one, tests may be as alike as they please.
    outcomes: each candidate's 0 or 1 on about 1,000 of the scene's windows, as (tests, windows).
    Twice the tests needed is enough to choose from.
    """
    count, length = outcomes.shape
    both = np.empty((count, count), np.int64)
    pair_counts(pack_bits(outcomes), both)
    products, ones = both.astype(np.float32), both.diagonal().astype(np.float32)
    # Not centered, so tests that nearly always give one answer count as alike too.
    similarity = np.square(4 * products + (length - 2 * ones[:, None]) - 2 * ones)
    total, own = np.zeros(count, np.float32), np.zeros((ferns, count), np.float32)
    chosen = np.empty((ferns, depth), np.intp)
    for test, fern in np.ndindex(depth, ferns):
        chosen[fern, test] = best = (total - own[fern]).argmin()
        total += similarity[best]
        own[fern] += similarity[best]
        total[best] = np.inf
    return chosen


class FernEnsemble:
    """The counts of each class, with an entry for each fern and code."""

    def __init__(self, ferns: int, depth: int) -> None:
        self.counts = np.zeros((2, ferns, 1 << depth), np.float32)  # background, target
        self._starts = np.arange(ferns)[:, None] << depth

    def learn(self, codes: Codes, positive: bool, weight: float = 1.0) -> None:
        """Count samples of one class. A weight of -1 takes them back."""
        count_codes(codes, weight, self.counts[int(positive)])

    def decay_counts(self, fraction: float) -> None:
        """Fade everything learnt so far to this fraction of its weight."""
        self.counts *= fraction

    def entries(self, codes: Codes) -> NDArray[np.intp]:
        """Where the codes lie in a flattened table."""
        return codes + self._starts

    def posteriors(self, codes: Codes) -> Float32Array:
        """For each code p / (p + n), or 0 if it was never seen (Nebehay et al., equation 4)."""
        background, target = self.counts.reshape(2, -1).take(self.entries(codes), axis=1)
        return target / np.maximum(target + background, np.float32(1e-12))

    def log_odds(self, prior: float = 0.1) -> Float32Array:
        """log P(code | target) - log P(code | background); independent ferns add these up.

        Each class's distribution is mixed with `prior` times the uniform one, so that a code
        which neither class has given reads 0 however unequal the classes are in number.
        """
        odds = np.empty(self.counts.shape[1:], np.float32)
        compute_log_odds(self.counts, prior, odds)
        return odds


def quantize_int8(reading: Float32Array, steps: float) -> NDArray[np.int8]:
    """A reading as the kernels take it, with `steps` to the unit."""
    return np.minimum(np.maximum(np.rint(reading * steps), -127), 127).astype(np.int8)
