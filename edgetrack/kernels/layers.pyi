from edgetrack.core.array_types import Float32Array

class Sequential:
    def add_convolution(
        self,
        source: Float32Array,
        weights: Float32Array,
        bias: Float32Array,
        out: Float32Array,
        stride: int = 1,
        relu: bool = False,
        residual: Float32Array | None = None,
    ) -> None: ...
    def add_winograd_transform(self, source: Float32Array, terms: Float32Array) -> None: ...
    def add_inverse_winograd_transform(
        self, terms: Float32Array, bias: Float32Array, out: Float32Array, relu: bool
    ) -> None: ...
    def add_normalization(self, source: Float32Array, out: Float32Array) -> None: ...
    def run(self) -> None: ...
