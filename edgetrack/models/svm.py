"""A linear support vector machine whose samples come and go."""

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.array_types import Float32Array
from edgetrack.kernels.svm import solve_smo

Slots = NDArray[np.intp]


class LinearSvm:
    """Hinge loss, a free bias, and penalties C_P / C_N = L_N / L_P (Gong et al., equations 4 to 6).

    Each fit starts from the last one's solution, so a few new samples cost a few steps.
    """

    def __init__(self, dimensions: int, penalty: float) -> None:
        self.weights, self.bias = np.zeros(dimensions, np.float32), 0.0
        self._penalty = penalty  # of a sample, when the classes are equal in number
        self._samples = np.zeros((0, dimensions), np.float32)
        self._gram = np.zeros((0, 0), np.float32)
        self._labels = np.zeros(0)  # 1, -1, or 0 for a free slot
        self._duals = np.zeros(0)  # label times alpha

    def add(self, samples: Float32Array, positive: NDArray[np.bool_]) -> Slots:
        """Keep these rows until their slots are given to `remove`."""
        if (missing := len(samples) - np.count_nonzero(self._labels == 0)) > 0:
            more = (0, int(missing) + len(self._labels) // 8)
            self._samples = np.pad(self._samples, (more, (0, 0)))
            self._gram = np.pad(self._gram, more)
            self._labels, self._duals = np.pad(self._labels, more), np.pad(self._duals, more)
        slots = np.flatnonzero(self._labels == 0)[: len(samples)]
        self._samples[slots], self._labels[slots] = samples, np.where(positive, 1, -1)
        products = self._samples @ samples.T
        self._gram[:, slots], self._gram[slots] = products, products.T
        return slots

    def remove(self, slots: Slots) -> None:
        self._labels[slots] = 0

    def fit(self, tolerance: float = 0.05, most_steps: int = 300) -> None:
        """Solve until no margin is wrong by more than the tolerance. Needs both classes."""
        classes = self._labels < 0, self._labels > 0
        counts = [np.count_nonzero(members) for members in classes]
        if not all(counts):
            raise ValueError("an SVM needs positive and negative samples")
        low, high = (
            self._labels * members * (self._penalty * sum(counts) / (2 * count))
            for members, count in zip(classes, counts, strict=True)
        )
        # The last solution, made feasible again: within the new bounds, and of zero sum.
        duals = self._duals = self._duals.clip(low, high)
        masses = [abs(duals[members].sum()) for members in classes]
        for members, mass in zip(classes, masses, strict=True):
            duals[members] *= min(masses) / (mass or 1)
        slopes = self._labels - self._combined(self._gram)
        self.bias = solve_smo(self._gram, low, high, duals, slopes, tolerance, most_steps)
        self.weights = self._combined(self._samples)

    def _combined(self, rows: Float32Array) -> Float32Array:
        support = np.flatnonzero(self._duals)
        return self._duals[support].astype(np.float32) @ rows[support]
