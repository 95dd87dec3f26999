from edgetrack.core.array_types import Float32Array, Image

class ColorView:
    def add_contrast(self, planes: Image, weight: float, scores: Float32Array) -> None: ...
