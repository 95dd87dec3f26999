"""The `edgetrack` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `run(args)`.
Only the chosen one is imported, so that clients start without NumPy or OpenCV.
"""

import argparse
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from edgetrack.cli.errors import parse_path_argument, print_error
from edgetrack.core.validation import redact_secrets

COMMANDS: dict[str, str] = {
    "demo": "run a daemon and a subscriber on the built-in scene, and leave a clip",
    "run": "the daemon: track targets in a camera's frames and publish their boxes",
    "watch": "print the boxes that daemons publish",
    "events": "print a daemon's events as they occur",
    "select": "select a target for a daemon to track",
    "rename": "rename a target, keeping its track",
    "clear": "remove a daemon's targets",
    "status": "show a daemon's source, speed and targets",
    "snapshot": "save a daemon's newest frame",
    "save": "write a daemon's target to a file",
    "load": "have a daemon search for a saved target",
    "ui": "serve a page that shows a daemon's video and selects its targets",
    "mqtt": "bridge a daemon to an MQTT broker and Home Assistant",
    "mavlink": "bridge a daemon to a MAVLink ground station and a gimbal",
    "stream": "send a daemon's video as H.264, over RTP or to an RTSP server",
    "keys": "set up the keys that let other computers connect",
    "doctor": "check the camera, permissions, ports and versions, and say how to fix them",
    "bench": "time the tracker on this computer, stage by stage",
    "track": "write the trajectories of targets in a video file, as CSV",
    "replay": "run trackers on annotated sequences and score them",
    "diversity": "measure how differently ferns, or a tracker's views, err",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("type", Path, parse_path_argument)
        # Otherwise the box -5,10,40,40 would be parsed as an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """One line, without a URL that may contain a camera's password."""
        message = redact_secrets(message)
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: Any) -> None:
        print("edgetrack", import_module("importlib.metadata").version("edgetrack"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Read when NumPy and OpenCV load. Their thread pools only get in the way of small arrays.
    for pool in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":
        os.environ.setdefault(pool, "1")
    parser = Parser(prog="edgetrack")
    parser.add_argument("--version", action=Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = import_module(f"edgetrack.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv or ["--help"])
    # An exception lets the outputs close, and the staged ones be removed.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # as in `edgetrack watch | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print_error(error)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130
