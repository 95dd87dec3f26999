"""The arguments of every command that works through sequences."""

import argparse
import math
import sys
from collections.abc import Iterable
from pathlib import Path

from edgetrack.cli.errors import print_error
from edgetrack.replay.jobs import JobRunner
from edgetrack.replay.tables import replace_control_characters

MAX_SEED_COUNT = 1000


def parse_positive_float(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def parse_fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 to 1")
    return float(text)


def parse_positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not an integer above 0")
    return int(text)


def parse_seed_count(text: str) -> int:
    if parse_positive_int(text) > MAX_SEED_COUNT:
        raise argparse.ArgumentTypeError(f"must be at most {MAX_SEED_COUNT}, not {text}")
    return int(text)


def add_input_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a dataset, a sequence or a video"
    )
    group = parser.add_argument_group("input")
    add = group.add_argument
    add("--labels", type=Path, metavar="FILE", help="a clip's labels: x,y,w,h for each frame")
    add("--origin", type=int, choices=(0, 1), help="the labels' first pixel (default: by layout)")
    return group


def add_runner_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("jobs")
    group.add_argument(
        "--jobs", type=parse_positive_int, metavar="N", help="processes (default: one a core)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="send the jobs to a Dask cluster")
    group.add_argument("--fresh", action="store_true", help="reuse no result of an earlier run")


def create_runner(args: argparse.Namespace) -> JobRunner:
    return JobRunner(args.jobs, args.scheduler, args.fresh)


def add_baseline_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("as a check")
    group.add_argument(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="fail if worse than this earlier --json output",
    )
    group.add_argument(
        "--tolerance",
        type=parse_fraction,
        default=0.02,
        help="how far a sequence's score may worsen (default: %(default)s)",
    )


def report_errors(errors: Iterable[object]) -> int:
    """Print each error once, and return 1 if there is any."""
    messages = dict.fromkeys(replace_control_characters(str(error)) for error in errors)
    sys.stdout.flush()
    for message in messages:
        print_error(message)
    return int(bool(messages))
