"""The co-learning paper's co-tracker: views of one target, fused by their error rates."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from edgetrack.core.array_types import Float32Array

Region = TypeVar("Region", contravariant=True)
Samples = TypeVar("Samples", contravariant=True)


class View(Protocol[Region, Samples]):
    """A feature with a classifier."""

    name: str
    error_rate: float  # over recent frames, 0 to 1

    def compute_scores(self, region: Region) -> Float32Array:
        """The confidence, about 0 to 1, of each window of the region."""

    def train(self, region: Region, training_samples: Samples) -> None:
        """Train on windows of the region that the other views labeled."""


class CoTracker(Generic[Region, Samples]):
    def __init__(self, views: Sequence[View[Region, Samples]]) -> None:
        self.views = views
        self.scores: dict[str, Float32Array] = {}

    def compute_weights(self) -> list[float]:
        """Gong et al., equations 1 to 3, for any number of views."""
        accuracies = [max(1 - view.error_rate, 1e-6) for view in self.views]
        total = sum(accuracies)
        return [accuracy / total for accuracy in accuracies]

    def compute_scores(self, region: Region) -> Float32Array:
        """Return the fused map, and store it and each view's map in `scores`."""
        self.scores = {view.name: view.compute_scores(region) for view in self.views}
        pairs = zip(self.compute_weights(), self.scores.values(), strict=True)
        fused, *others = (weight * scores for weight, scores in pairs)
        for weighted in others:
            fused += weighted
        self.scores["fused"] = fused
        return fused
