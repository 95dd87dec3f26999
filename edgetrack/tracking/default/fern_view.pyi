from edgetrack.core.array_types import Float32Array, Image

UNSCORED: int

class FernView:
    radius: tuple[int, int]

    def compute_logits(self, planes: Image) -> Float32Array: ...
    def add_negatives(self, planes: Image, target: tuple[int, int], margin: float) -> None: ...
    def get_neighborhood(
        self, column: int, row: int, fraction: float = 1.0
    ) -> tuple[slice, slice]: ...
