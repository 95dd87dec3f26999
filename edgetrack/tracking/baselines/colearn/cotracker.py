"""The co-learning paper's co-tracker: views of one target, fused by their error rates."""

from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from edgetrack.core.array_types import Float32Array

Region = TypeVar("Region", contravariant=True)
Samples = TypeVar("Samples", contravariant=True)


class View(Protocol[Region, Samples]):
    """A feature with a learner."""

    name: str
    error: float  # its recent error rate, 0 to 1

    def score(self, region: Region) -> Float32Array:
        """Its confidence, about 0 to 1, in each candidate of the region."""

    def learn(self, region: Region, training_samples: Samples) -> None:
        """Learn from the labels that the other views helped to give the region."""


class CoTracker(Generic[Region, Samples]):
    def __init__(self, views: Sequence[View[Region, Samples]]) -> None:
        self.views = views
        self.scores: dict[str, Float32Array] = {}

    def weights(self) -> list[float]:
        """Gong et al., equations 1 to 3, for any number of views."""
        accuracies = [max(1 - view.error, 1e-6) for view in self.views]
        total = sum(accuracies)
        return [accuracy / total for accuracy in accuracies]

    def score(self, region: Region) -> Float32Array:
        """The fused map. It and each view's own stay in `scores`."""
        self.scores = {view.name: view.score(region) for view in self.views}
        fused, *others = (w * s for w, s in zip(self.weights(), self.scores.values(), strict=True))
        for weighted in others:
            fused += weighted
        self.scores["fused"] = fused
        return fused
