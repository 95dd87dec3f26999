"""Rectangles in an image."""

import math
from collections.abc import Iterable
from typing import NamedTuple

MIN_BOX_SIZE = 2.0  # pixels; a thinner box has no interior to model


class Box(NamedTuple):
    """Left, top, width and height in pixels, counted from 0."""

    x: float
    y: float
    w: float
    h: float

    def __str__(self) -> str:
        return ",".join(f"{number:g}" for number in self)

    @classmethod
    def from_center(cls, cx: float, cy: float, w: float, h: float) -> "Box":
        return cls(cx - w / 2, cy - h / 2, w, h)

    @classmethod
    def from_values(cls, numbers: Iterable[float]) -> "Box":
        """A user's four numbers as a box; ValueError says why they are not one."""
        if type(numbers) is Box:  # MultiTracker passes each target's box to every other tracker
            x, y, w, h = numbers
            is_float = type(x) is type(y) is type(w) is type(h) is float
            if is_float and w > 0 and h > 0 and math.isfinite(x + y + w + h):
                return numbers
        try:
            if isinstance(numbers, str | bytes):
                raise TypeError
            box = cls(*map(float, numbers))
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"a box is four numbers x, y, w, h, not {numbers!r:.80}") from None
        if not all(map(math.isfinite, box)):
            raise ValueError(f"box {box} contains NaN or infinity")
        if box.w <= 0 or box.h <= 0:
            raise ValueError(f"box {box} is empty: width and height must be above 0")
        return box

    @property
    def center(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def area(self) -> float:
        return self.w * self.h

    def translate(self, dx: float, dy: float) -> "Box":
        return Box(self.x + dx, self.y + dy, self.w, self.h)

    def scale_about_center(self, x_factor: float, y_factor: float) -> "Box":
        return Box.from_center(*self.center, self.w * x_factor, self.h * y_factor)

    def intersection(self, other: "Box") -> "Box":
        """The common part, of zero width or height where there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.w, other.x + other.w)
        bottom = min(self.y + self.h, other.y + other.h)
        return Box(x, y, max(right - x, 0.0), max(bottom - y, 0.0))

    def iou(self, other: "Box") -> float:
        common = self.intersection(other).area
        return common / (self.area + other.area - common) if common else 0.0

    def clip_to_frame(self, width: int, height: int) -> "Box":
        """The part inside a frame; ValueError if too little is."""
        inside = self.intersection(Box(0.0, 0.0, width, height))
        if not inside.area:
            raise ValueError(f"box {self} is outside the {width}x{height} frame")
        if min(inside.w, inside.h) < MIN_BOX_SIZE:
            raise ValueError(
                f"box {self} is too small: at least {MIN_BOX_SIZE:g} pixels a side "
                f"must lie in the {width}x{height} frame"
            )
        return inside
