from typing import NamedTuple

from edgetrack.array_types import Image
from edgetrack.box import Box

class BoxPrediction(NamedTuple):
    corrections: list[float]  # x and y in box sizes; the logarithms of width and height factors
    errors: list[float]  # the mean error to expect in each
    match_logit: float  # that the crop shows the template's object

class BoxRegressor:
    def __init__(self, frame: Image, box: Box) -> None: ...
    def predict(self, frame: Image, box: Box, bias_weight: float) -> BoxPrediction: ...
