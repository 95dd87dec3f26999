"""Random ferns: each counts how often the target and the background gave each of its codes."""

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.bits import count_common_bits
from edgetrack.kernels.ferns import compute_log_odds, count_codes

Codes = NDArray[np.uint16]  # (ferns, samples)


def generate_pixel_pairs(
    rng: np.random.Generator, fern_count: int, depth: int, radius: float = 1.0
) -> Float32Array:
    """Random pixel pairs as (fern, test, operand, xy), in window coordinates from 0 to below 1.

    Each fern's pixels lie within `radius` of its own center (Nebehay et al., section 5.2).
    """
    # Drawn fern by fern, so that a larger ensemble extends a smaller one of the same seed.
    uniform = rng.random((fern_count, 1 + 2 * depth, 2))
    centers, fractions = uniform[:, :1], uniform[:, 1:]
    low, high = np.maximum(centers - radius, 0), np.minimum(centers + radius, 1)
    points = np.minimum(low + fractions * (high - low), 1 - 1e-6)
    return points.reshape(fern_count, depth, 2, 2).astype(np.float32)


def pack_bits(rows: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row as 64-bit words, padded with zeros."""
    bit_count = rows.shape[1]
    words = np.zeros((len(rows), -(-bit_count // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-bit_count // 8)] = np.packbits(rows, axis=1)
    return words


def select_uncorrelated_tests(
    outcomes: NDArray[np.bool_], fern_count: int, depth: int
) -> NDArray[np.intp]:
    """Select (fern_count, depth) candidate tests, minimizing the correlation between ferns.

    The model assumes independence only between ferns, so one fern's tests may be correlated.
    outcomes: each candidate's 0 or 1 on about 1,000 of the scene's windows, as (tests, windows).
    Twice as many candidates as selected tests are sufficient.
    """
    test_count, window_count = outcomes.shape
    common_counts = np.empty((test_count, test_count), np.int64)
    count_common_bits(pack_bits(outcomes), common_counts)
    products = common_counts.astype(np.float32)
    one_counts = products.diagonal()
    # Not centered, so nearly constant tests also count as correlated.
    similarity = np.square(4 * products + (window_count - 2 * one_counts[:, None]) - 2 * one_counts)
    total_similarity = np.zeros(test_count, np.float32)
    fern_similarity = np.zeros((fern_count, test_count), np.float32)
    selected = np.empty((fern_count, depth), np.intp)
    for test, fern in np.ndindex(depth, fern_count):
        selected[fern, test] = best = (total_similarity - fern_similarity[fern]).argmin()
        total_similarity += similarity[best]
        fern_similarity[fern] += similarity[best]
        total_similarity[best] = np.inf
    return selected


class FernEnsemble:
    """The counts of each class, with an entry for each fern and code."""

    def __init__(self, fern_count: int, depth: int) -> None:
        self.counts = np.zeros((2, fern_count, 1 << depth), np.float32)  # background, target
        self._table_offsets = np.arange(fern_count)[:, None] << depth

    def add_samples(self, codes: Codes, is_positive: bool) -> None:
        count_codes(codes, 1, self.counts[int(is_positive)])

    def remove_samples(self, codes: Codes, is_positive: bool) -> None:
        count_codes(codes, -1, self.counts[int(is_positive)])

    def decay_counts(self, fraction: float) -> None:
        """Reduce the weight of all earlier samples to `fraction` of it."""
        self.counts *= fraction

    def compute_table_indices(self, codes: Codes) -> NDArray[np.intp]:
        """The indices of `codes` in a flattened (ferns, codes) table."""
        return codes + self._table_offsets

    def compute_posteriors(self, codes: Codes) -> Float32Array:
        """For each code p / (p + n), or 0 if it has no samples (Nebehay et al., equation 4)."""
        indices = self.compute_table_indices(codes)
        background, target = self.counts.reshape(2, -1).take(indices, axis=1)
        return target / np.maximum(target + background, np.float32(1e-12))

    def compute_log_odds(self, prior: float) -> Float32Array:
        """log P(code | target) - log P(code | background), which sum over independent ferns.

        Each class's distribution is mixed with `prior` times the uniform one, so that a code
        with no samples gives 0 at any class imbalance.
        """
        log_odds = np.empty(self.counts.shape[1:], np.float32)
        compute_log_odds(self.counts, prior, log_odds)
        return log_odds


def quantize_int8(values: Float32Array, scale: float) -> NDArray[np.int8]:
    """`values` times `scale`, rounded and saturated for the kernels' lookup tables."""
    return np.minimum(np.maximum(np.rint(values * scale), -127), 127).astype(np.int8)
