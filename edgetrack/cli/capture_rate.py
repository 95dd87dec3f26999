"""The option that gives the rate at which a file's frames were captured."""

import argparse
from contextlib import suppress

MIN_FPS, MAX_FPS = 1e-6, 1e6


def add_capture_rate_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--fps",
        type=parse_capture_rate,
        metavar="N",
        help="the capture rate of images (30), time-lapse or slow motion, such as 240 or 1/60",
    )


def parse_capture_rate(text: str) -> float:
    frame_count, separator, seconds = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if MIN_FPS <= (fps := float(frame_count) / float(seconds if separator else 1)) <= MAX_FPS:
            return fps
    raise argparse.ArgumentTypeError(
        f"expected frames a second from {MIN_FPS:g} to {MAX_FPS:g}, like 0.5 or 1/60, not {text!r}"
    )
