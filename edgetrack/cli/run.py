import argparse
import ctypes
import platform
from pathlib import Path

from edgetrack.cli.lifecycle import initialize_service
from edgetrack.core.options import get_options
from edgetrack.daemon.service import serve
from edgetrack.daemon.settings import Settings, load_settings

FLAGS = {name: option for name, option in get_options(Settings).items() if option.help}
M_ARENA_MAX = -8  # from glibc's malloc.h


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack run --source demo --loop --box 165,101,59,82"
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="settings in TOML, which flags override"
    )
    for name, (_, metavar, help) in FLAGS.items():
        flag = "--" + name.replace("_", "-")
        if metavar:
            action = "append" if name == "box" else "store"
            parser.add_argument(flag, action=action, metavar=metavar, help=help)
        else:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)


def run(args: argparse.Namespace) -> None:
    if platform.libc_ver()[0] == "glibc":
        # Frames pass between threads, and an arena per thread would retain freed megabytes.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    stop_event = initialize_service()
    flags = {name: getattr(args, name) for name in FLAGS}
    settings = load_settings(args.config, {k: v for k, v in flags.items() if v is not None})
    serve(settings, stop_event)
