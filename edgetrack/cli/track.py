"""`edgetrack track`: write the trajectories of targets in a video."""

import argparse
import sys
from collections import deque
from functools import partial
from pathlib import Path

from edgetrack.cli.capture_rate import add_capture_rate_argument
from edgetrack.cli.errors import parse_path_argument
from edgetrack.cli.output_arguments import add_overwrite_argument
from edgetrack.cli.ui import open_listener, parse_port
from edgetrack.core.output_paths import prepare_output_files
from edgetrack.offline.keyframes import make_keyframes, parse_selection, show_progress
from edgetrack.offline.outputs import Outputs
from edgetrack.offline.recorded import read_recorded_frames
from edgetrack.offline.session import Session
from edgetrack.offline.tracking import track_video
from edgetrack.protocol.rows import FORMATTERS, STANDARD_OUTPUT
from edgetrack.recording.format import list_segments
from edgetrack.sources.files import IMAGE_SUFFIXES, list_image_paths
from edgetrack.sources.seekable_reader import SeekableReader
from edgetrack.sources.settings import DEFAULT_FPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "example: edgetrack track clip.mp4 --box 110,97,25,101 --point rat=180,90@250 --csv out.csv"
    )
    parser.add_argument(
        "path", type=Path, metavar="VIDEO", help="a video, a directory of images or a recording"
    )
    add_capture_rate_argument(parser)
    group = parser.add_argument_group(
        "targets",
        "Each is repeatable, and is written [NAME=]VALUE[@FRAME]. A repeated NAME corrects that "
        "target from FRAME on. With none, a page opens to select them.",
    )
    for kind, metavar, summary in (
        ("box", "X,Y,W,H", "the target's box, in pixels"),
        ("point", "X,Y", "a point near the target's center"),
        ("load", "FILE", "a saved target to search for"),
    ):
        group.add_argument(
            f"--{kind}",
            dest="selections",
            action="append",
            type=partial(_tag_selection, kind),
            metavar=metavar,
            help=summary,
        )
    group.add_argument("--port", type=parse_port, help="the page's port (8555, or any free one)")
    group = parser.add_argument_group("output", "The default is CSV on stdout.")
    add = group.add_argument
    add("--csv", type=Path, metavar="FILE", help="a row for each target in each frame")
    add("--jsonl", type=Path, metavar="FILE", help="the same rows as JSON Lines")
    add("--mot", type=Path, metavar="FILE", help="the boxes as MOTChallenge text")
    add("--video", type=Path, metavar="FILE", help="the video with the boxes drawn (.mp4)")
    add("--plot", type=Path, metavar="FILE", help="paths, and position against time (.png)")
    add_overwrite_argument(group)


def _tag_selection(kind: str, text: str) -> tuple[str, str]:
    if kind == "load":
        parse_path_argument(text)
    return kind, text


def run(args: argparse.Namespace) -> None:
    selections = [parse_selection(kind, text) for kind, text in args.selections or []]
    is_directory = args.path.is_dir()
    segments = list_segments(args.path) if is_directory else []
    if segments and selections:
        raise ValueError(f"{args.path} is a recording, which has its own targets: give none")
    if segments and args.fps:
        raise ValueError(f"{args.path} is a recording, which has its own times: omit --fps")
    row_paths = {name: path for name in FORMATTERS if (path := getattr(args, name))}
    outputs = Outputs(row_paths, args.video, args.plot)
    if not outputs.paths and (selections or segments):
        outputs = Outputs({"csv": STANDARD_OUTPUT})
    for path in outputs.paths:
        if path.suffix.lower() in IMAGE_SUFFIXES and path.resolve().parent == args.path.resolve():
            raise ValueError(f"{path} would become a frame of {args.path}; write it elsewhere")
    inputs = segments or (list_image_paths(args.path) if is_directory else [args.path])
    saved_targets = [value for *_, value in selections if isinstance(value, Path)]
    prepare_output_files(outputs.paths, inputs + saved_targets, args.overwrite)
    if segments:
        frames = read_recorded_frames(args.path, outputs.needs_images)
        outputs.write_frames(show_progress(frames, "reading", None), DEFAULT_FPS)
        return
    reader = SeekableReader(args.path, args.fps)
    if selections:
        frames = track_video(reader, make_keyframes(selections, reader))
    else:
        session = _serve_page(reader, args.port)
        if not session.targets or not outputs.paths:
            return
        if not all(session.get_state_codes(id).all() for id in session.targets):
            print("edgetrack: tracking was not finished, so some rows are missing", file=sys.stderr)
        frames = session.read_tracked_frames(outputs.needs_images)
    outputs.write_frames(frames, reader.sequential_reader.playback_fps)


def _serve_page(reader: SeekableReader, port: int | None) -> Session:
    """Returns on SIGINT or SIGTERM."""
    try:
        from aiohttp import web
    except ImportError:
        raise ValueError("give --box, or install edgetrack's `ui` extra for the page") from None
    from edgetrack.offline.server import create_application

    with open_listener(port) as listener:
        deque(show_progress(reader.index_frames(), "indexing", reader.estimate_length()), 0)
        session = Session(reader)
        line = f"open http://127.0.0.1:{listener.getsockname()[1]}/ to select targets; Ctrl-C ends"
        web.run_app(
            create_application(session), sock=listener, print=lambda _: print(line, file=sys.stderr)
        )
    return session
