import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.tracking.default.window import SearchWindow

UNSCORED: int

class FernView:
    radius: tuple[int, int]

    def __init__(self, window: SearchWindow, rng: np.random.Generator) -> None: ...
    def compute_logits(self, planes: Image) -> Float32Array: ...
    def add_negatives(self, planes: Image, target: tuple[int, int], margin: float) -> None: ...
    def get_neighborhood(
        self, column: int, row: int, fraction: float = 1.0
    ) -> tuple[slice, slice]: ...
