from typing import NewType

import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.models.siamese import Size
from edgetrack.tracking.algorithm import ConfidenceMap
from edgetrack.tracking.default.detector import Detector
from edgetrack.tracking.default.peaks import DescriptorMemory, Peak
from edgetrack.tracking.default.window import SearchWindow

Extent = NewType("Extent", int)

class Candidate:
    window: SearchWindow
    peaks: list[Peak]
    peak: Peak
    is_cropped: bool
    color_similarities: tuple[float, float]
    box: Box
    is_outlier: bool

class AppearanceModel:
    window: SearchWindow
    initial: Candidate
    memory: DescriptorMemory
    detector: Detector
    crowding: float

    def __init__(self, frame: Image, box: Box, cells: Size, rng: np.random.Generator) -> None: ...
    def apply_filter(self, frame: Image, box: Box) -> SearchWindow: ...
    def find_candidate(
        self,
        window: SearchWindow,
        previous: Candidate | None = None,
        taken: Box | None = None,
        extent: Extent = ...,
    ) -> Candidate: ...
    def regress_box(self, frame: Image, candidate: Candidate) -> None: ...
    def render_maps(self, window: SearchWindow) -> dict[str, ConfidenceMap]: ...
    def find_rival(self, candidate: Candidate) -> Box | None: ...
    def update(self, frame: Image, candidate: Candidate) -> list[Peak]: ...
    def adapt(self, frame: Image, candidate: Candidate) -> None: ...
    def add_template(self, image: Image, candidate: Candidate, box: Box) -> None: ...
