"""The nearest-neighbor classifier: small patches of the target and of what resembled it."""

from typing import NamedTuple

import numpy as np

from edgetrack.core.array_types import Float32Array

MAX_TEMPLATE_COUNT = 300  # of each class; beyond that, a new patch replaces a random later one
POSITIVE_THRESHOLD, NEGATIVE_THRESHOLD = (
    0.65,
    0.5,
)  # a patch on the wrong side of its class's similarity is added


class Similarities(NamedTuple):
    """Of each patch to the target."""

    relative: Float32Array  # 0 to 1; at 0.5 the nearest patches of both classes are equally near
    conservative: Float32Array  # the same, from the earlier half of the target's patches
    correlation: Float32Array  # with the target's nearest patch


class NearestNeighborClassifier:
    def __init__(self, first: Float32Array, rng: np.random.Generator) -> None:
        # A blank negative, which correlates with nothing, is the placeholder for real ones.
        self._templates = {True: first, False: np.zeros_like(first)}
        self._rng = rng

    def compute_similarities(self, patches: Float32Array) -> Similarities:
        target, background = (patches @ self._templates[label].T for label in (True, False))
        early = target[:, : (target.shape[1] + 1) // 2]
        nearest = np.array([each.max(axis=1) for each in (background, target, early)])
        distances = np.maximum(1 - nearest, 1e-6)
        relative, conservative = distances[0] / (distances[0] + distances[1:])
        return Similarities(relative, conservative, nearest[1])

    def learn(self, patches: Float32Array, positive: bool) -> None:
        """Add the misclassified patches as templates."""
        while len(patches):
            relative = self.compute_similarities(patches).relative
            misclassified = patches[
                relative <= POSITIVE_THRESHOLD if positive else relative > NEGATIVE_THRESHOLD
            ]
            if not len(misclassified):
                return
            templates = self._templates[positive]
            if len(templates) == MAX_TEMPLATE_COUNT:
                templates = np.delete(
                    templates,
                    self._rng.integers(MAX_TEMPLATE_COUNT // 2, MAX_TEMPLATE_COUNT),
                    axis=0,
                )
            self._templates[positive], patches = (
                np.vstack([templates, misclassified[:1]]),
                misclassified[1:],
            )
