"""A linear support vector machine that supports adding and removing samples."""

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.svm import solve_smo

Slots = NDArray[np.intp]


class LinearSvm:
    """Hinge loss, a free bias, and penalties C_P / C_N = L_N / L_P (Gong et al., equations 4 to 6).

    Each fit warm-starts from the previous solution, so a few new samples cost a few steps.
    """

    def __init__(self, feature_count: int, penalty: float) -> None:
        self.weights, self.bias = np.zeros(feature_count, np.float32), 0.0
        self._penalty = penalty  # of a sample, when the classes are balanced
        self._samples = np.zeros((0, feature_count), np.float32)
        self._gram = np.zeros((0, 0), np.float32)
        self._labels = np.zeros(0)  # 1, -1, or 0 for a free slot
        self._duals = np.zeros(0)  # label times alpha

    def add_samples(self, samples: Float32Array, is_positive: NDArray[np.bool_]) -> Slots:
        """Store the rows of `samples`, and return their slots for `remove_samples`."""
        if (shortfall := len(samples) - np.count_nonzero(self._labels == 0)) > 0:
            padding = (0, int(shortfall) + len(self._labels) // 8)
            self._samples = np.pad(self._samples, (padding, (0, 0)))
            self._gram = np.pad(self._gram, padding)
            self._labels, self._duals = np.pad(self._labels, padding), np.pad(self._duals, padding)
        slots = np.flatnonzero(self._labels == 0)[: len(samples)]
        self._samples[slots], self._labels[slots] = samples, np.where(is_positive, 1, -1)
        products = self._samples @ samples.T
        self._gram[:, slots], self._gram[slots] = products, products.T
        return slots

    def remove_samples(self, slots: Slots) -> None:
        self._labels[slots] = 0

    def fit(self, tolerance: float = 0.05, max_step_count: int = 300) -> None:
        """Optimize until the KKT violation is at most `tolerance`, or for `max_step_count`."""
        classes = self._labels < 0, self._labels > 0
        counts = [np.count_nonzero(members) for members in classes]
        if not all(counts):
            raise ValueError(
                f"fit needs both classes, not {counts[1]} positive and {counts[0]} negative samples"
            )
        lower_bounds, upper_bounds = (
            self._labels * members * (self._penalty * sum(counts) / (2 * count))
            for members, count in zip(classes, counts, strict=True)
        )
        # Make the previous solution feasible: within the new bounds, and of zero sum.
        duals = self._duals = self._duals.clip(lower_bounds, upper_bounds)
        totals = [abs(duals[members].sum()) for members in classes]
        for members, total in zip(classes, totals, strict=True):
            duals[members] *= min(totals) / (total or 1)
        gradients = self._labels - self._sum_support_rows(self._gram)
        self.bias = solve_smo(
            self._gram, lower_bounds, upper_bounds, duals, gradients, tolerance, max_step_count
        )
        self.weights = self._sum_support_rows(self._samples)

    def _sum_support_rows(self, rows: Float32Array) -> Float32Array:
        """duals @ rows, reading only the rows of support vectors."""
        support = np.flatnonzero(self._duals)
        return self._duals[support].astype(np.float32) @ rows[support]
