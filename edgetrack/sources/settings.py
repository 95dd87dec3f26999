"""How a source is to be read."""

import math
import re
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from edgetrack.core.options import Option
from edgetrack.core.validation import make_number_parser, make_pair_parser, parse_bool, parse_path

CAMERA_SIZE = (640, 480)
DEFAULT_FPS = 30.0
MIN_ROI_SIZE = 0.02
MIN_FOCUS_METERS = 0.02


def parse_rotation(value: object) -> int:
    if str(value).strip() not in ("0", "180"):
        raise ValueError("expected 0 or 180")
    return int(str(value))


def parse_roi(value: object) -> tuple[float, float, float, float]:
    numbers = [_parse_number(part) for part in re.findall(r"[^\s,;\[\]()]+", str(value))]
    x, y, w, h = numbers if len(numbers) == 4 else [math.nan] * 4
    if not all(
        start >= 0 and size >= MIN_ROI_SIZE and start + size < 1.001
        for start, size in [(x, w), (y, h)]
    ):
        raise ValueError(
            "expected x,y,w,h as fractions of the view, such as 0.25,0.25,0.5,0.5, with "
            f"w and h at least {MIN_ROI_SIZE}, and x + w and y + h at most 1"
        )
    return x, y, min(w, 1 - x), min(h, 1 - y)


def parse_focus(value: object) -> float | None:
    if str(value).strip().lower() == "auto":
        return None
    if not (distance := _parse_number(str(value))) >= MIN_FOCUS_METERS:
        raise ValueError(f"expected auto, inf, or a distance of at least {MIN_FOCUS_METERS} meters")
    return distance


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


parse_size = make_pair_parser(make_number_parser(16, 8192, integer=True), "640x480")


class SourceSettings(Struct, frozen=True):
    # None: about 640x480 from a camera, else the source's own size
    size: Annotated[tuple[int, int] | None, Option(parse_size, "WxH", "the frame size")] = None
    # None: a video's or a stream's own rate, else 30
    fps: Annotated[float | None, Option(make_number_parser(0.1, 1000), "N", "the frame rate")] = (
        None
    )
    hflip: Annotated[bool, Option(parse_bool, help="flip the image horizontally")] = False
    vflip: Annotated[bool, Option(parse_bool, help="flip the image vertically")] = False
    rotation: Annotated[
        int, Option(parse_rotation, "0|180", "180 for a camera mounted upside down")
    ] = 0
    roi: Annotated[
        tuple[float, float, float, float] | None,  # after the flips
        Option(parse_roi, "X,Y,W,H", "the region of the view to use, as fractions of it"),
    ] = None
    focus: Annotated[
        float | None,
        Option(parse_focus, "METERS", "a Pi camera's focus: a distance, inf or auto (auto)"),
    ] = None
    max_exposure_ms: Annotated[
        float | None,
        Option(make_number_parser(0.01, 10_000), "MS", "the maximum exposure time, to limit blur"),
    ] = None
    certificate: Annotated[
        Path | None,
        Option(parse_path, "FILE", "trust this PEM certificate for an https or rtsps source"),
    ] = None
    loop: Annotated[bool, Option(parse_bool, help="restart a video at its end")] = False

    @property
    def flips(self) -> tuple[bool, bool]:
        """The horizontal and vertical flip, with `rotation` included."""
        is_rotated = self.rotation == 180
        return self.hflip != is_rotated, self.vflip != is_rotated

    def compute_crop(self, width: int, height: int) -> tuple[int, int, int, int]:
        """`roi` as x, y, w, h in the pixels of an image of this size."""
        x, y, w, h = self.roi or (0, 0, 1, 1)
        return int(x * width), int(y * height), max(round(w * width), 1), max(round(h * height), 1)
