"""The nearest-neighbor classifier: templates of the target and of its distractors."""

from typing import NamedTuple

import numpy as np

from edgetrack.core.array_types import Float32Array

MAX_TEMPLATE_COUNT = 300  # of each class; beyond that, a new patch replaces a random later one
# A patch becomes a template if its relative similarity violates its class's threshold.
POSITIVE_THRESHOLD, NEGATIVE_THRESHOLD = 0.65, 0.5


class Similarities(NamedTuple):
    """Of each patch to the target."""

    relative: Float32Array  # 0 to 1; at 0.5 the nearest patches of both classes are equally near
    conservative: Float32Array  # the same, from the earlier half of the target's patches
    correlation: Float32Array  # with the target's nearest patch


class NearestNeighborClassifier:
    def __init__(self, initial_patches: Float32Array, rng: np.random.Generator) -> None:
        # A blank negative, which correlates with nothing, is the placeholder for real ones.
        self._templates = {True: initial_patches, False: np.zeros_like(initial_patches)}
        self._rng = rng

    def compute_similarities(self, patches: Float32Array) -> Similarities:
        target, background = (patches @ self._templates[label].T for label in (True, False))
        early = target[:, : (target.shape[1] + 1) // 2]
        nearest = np.array([scores.max(axis=1) for scores in (background, target, early)])
        distances = np.maximum(1 - nearest, 1e-6)
        relative, conservative = distances[0] / (distances[0] + distances[1:])
        return Similarities(relative, conservative, nearest[1])

    def train(self, patches: Float32Array, is_positive: bool) -> None:
        """Add the misclassified patches as templates."""
        while len(patches):
            relative = self.compute_similarities(patches).relative
            misclassified = patches[
                relative <= POSITIVE_THRESHOLD if is_positive else relative > NEGATIVE_THRESHOLD
            ]
            if not len(misclassified):
                return
            templates = self._templates[is_positive]
            if len(templates) == MAX_TEMPLATE_COUNT:
                index = self._rng.integers(MAX_TEMPLATE_COUNT // 2, MAX_TEMPLATE_COUNT)
                templates = np.delete(templates, index, axis=0)
            self._templates[is_positive] = np.vstack([templates, misclassified[:1]])
            patches = misclassified[1:]
