"""What the detections have shown of one target."""

from dataclasses import dataclass, field

from edgetrack.core.array_types import Float32Array
from edgetrack.multitarget.detection.appearance import blend_descriptors
from edgetrack.multitarget.motion_model import ConstantVelocityModel
from edgetrack.protocol.detections import Detection

DESCRIPTOR_WEIGHT = 0.3  # of a new detection, if it is long after the previous one
LABEL_DECAY = 0.9  # per detection


@dataclass
class DetectionEvidence:
    descriptor: Float32Array | None = None  # None for a loaded target
    motion_model: ConstantVelocityModel | None = None  # from the last detection
    hit_count: int = 0
    miss_count: int = 0  # since the last hit
    _label_scores: dict[str, float] = field(default_factory=dict)
    label: str | None = None  # a vote, so that one misclassification does not change it

    def add_detection(self, detection: Detection, descriptor: Float32Array, gain: float) -> None:
        self.hit_count, self.miss_count = self.hit_count + 1, 0
        if self.descriptor is not None:
            descriptor = blend_descriptors(self.descriptor, descriptor, gain * DESCRIPTOR_WEIGHT)
        self.descriptor = descriptor
        if detection.label:
            scores = {k: LABEL_DECAY * v for k, v in self._label_scores.items() if v > 0.01}
            scores[detection.label] = scores.get(detection.label, 0) + detection.score
            self._label_scores, self.label = scores, max(scores, key=scores.__getitem__)
