"""Estimates and extrapolates a box's motion."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from edgetrack.core.box import Box


@dataclass
class VelocityFilter:
    """An exponential moving average of the velocity, in pixels per second."""

    time_constant: float
    x: float = 0.0
    y: float = 0.0
    _weight: float = 0.0

    def add_step(self, dx: float, dy: float, seconds: float) -> None:
        self._weight = self._weight * math.exp(-seconds / self.time_constant) + seconds
        self.x += (dx - self.x * seconds) / self._weight
        self.y += (dy - self.y * seconds) / self._weight


class ConstantVelocityModel(NamedTuple):
    box: Box
    vx: float
    vy: float
    captured_ns: int

    def predict_box(self, captured_ns: int) -> Box:
        seconds = (captured_ns - self.captured_ns) / 1e9
        return self.box.translate(self.vx * seconds, self.vy * seconds)

    def translate(self, dx: float, dy: float) -> "ConstantVelocityModel":
        return self._replace(box=self.box.translate(dx, dy))


class BoxCorrection(NamedTuple):
    """A shift in box sizes and a change of scale, which detections have measured."""

    dx: float = 0.0
    dy: float = 0.0
    x_scale: float = 1.0
    y_scale: float = 1.0

    def apply(self, box: Box) -> Box:
        moved = box.translate(self.dx * box.w, self.dy * box.h)
        return moved.scale_about_center(self.x_scale, self.y_scale)

    def approach(self, box: Box, expected: Box, gain: float) -> "BoxCorrection":
        """Move by the fraction `gain` toward the correction that turns `box` into `expected`."""
        (x0, y0), (x1, y1) = box.center, expected.center
        exact = (x1 - x0) / box.w, (y1 - y0) / box.h, expected.w / box.w, expected.h / box.h
        return BoxCorrection(*(a + gain * (b - a) for a, b in zip(self, exact, strict=True)))
