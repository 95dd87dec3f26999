"""`edgetrack replay` on what `edgetrack run --record` has written."""

import argparse
import json
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from tqdm import tqdm

from edgetrack.cli.connection import make_argument_type
from edgetrack.core.array_types import Image
from edgetrack.core.output_paths import stage_output
from edgetrack.core.validation import make_number_parser
from edgetrack.imaging.drawing import WHITE, VideoWriter, check_video_suffix, draw_box, draw_text
from edgetrack.multitarget.annotation import annotate_targets
from edgetrack.protocol.messages import JsonObject
from edgetrack.recording.player import (
    RecordingClock,
    ReplayComparison,
    ReplayedFrame,
    get_boxes_by_id,
    is_recording,
    replay_recording,
)
from edgetrack.replay.tables import format_table, replace_control_characters, write_csv
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.sources.settings import DEFAULT_FPS

GROUND_TRUTH_OPTIONS = (
    "labels box origin variant results realtime output report maps baseline "
    "seeds multi_start calibration fps"
)


def parse_time(text: str) -> datetime | float:
    return datetime.fromisoformat(text) if "-" in text[1:] else make_number_parser(0, 1e9)(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "time range of a recording", "seconds after its first frame, or YYYY-MM-DDTHH:MM:SS"
    )
    for flag in "--start", "--end":
        group.add_argument(flag, type=make_argument_type(parse_time), metavar="TIME")


def run(args: argparse.Namespace) -> int:
    if not all(map(is_recording, args.paths)):
        raise ValueError("replay recordings and annotated sequences in separate commands")
    for option in GROUND_TRUTH_OPTIONS.split():
        if getattr(args, option):
            raise ValueError(
                f"--{option.replace('_', '-')} is for annotated sequences, not for a recording"
            )
    specs = list(map(TrackerSpec.parse_builtin, args.tracker)) if args.tracker else [None]
    if args.video and len(args.paths) * len(specs) > 1:
        raise ValueError("--video shows one recording with one tracker")
    with ExitStack() as stack:
        clip = None
        if args.video:
            check_video_suffix(args.video)
            staged_path = stack.enter_context(stage_output(args.video))
            clip = stack.enter_context(VideoWriter(staged_path, DEFAULT_FPS))
        rows = [
            row
            for directory in args.paths
            for spec in specs
            for row in compare_recording(directory, spec, args, clip)
        ]
        if not rows:
            suffix = "" if args.start is args.end is None else " between --start and --end"
            raise ValueError(f"{args.paths[0]} contains no complete frame{suffix}")
    if args.csv:
        write_csv(args.csv, rows)
    table = [[key.replace("_", " ") for key in rows[0]]]
    table += [
        [replace_control_characters("-" if cell is None else str(cell)) for cell in row.values()]
        for row in rows
    ]
    print(json.dumps({"recordings": rows}, indent=1) if args.json else format_table(table, 5))
    return 0


def compare_recording(
    directory: Path, spec: TrackerSpec | None, args: argparse.Namespace, clip: VideoWriter | None
) -> Iterator[JsonObject]:
    overrides = {"tracker": spec.name, "tracker_settings": spec.settings} if spec else {}
    comparisons: dict[str, ReplayComparison] = {}
    clock = RecordingClock()
    frames = replay_recording(directory, args.start, args.end, **overrides)
    for step in tqdm(frames, unit=" frames", leave=False, disable=None):
        run_id = step.run.header.run
        comparisons.setdefault(run_id, ReplayComparison(step.run)).add_frame(step)
        if clip:
            clip.write(draw_comparison(step), clock.get_video_time(run_id, step.frame.captured_ns))
    title = spec.display_name if spec else "as recorded"
    for comparison in comparisons.values():
        yield {"name": str(directory), "tracker": title, **comparison.get_summary()}


def draw_comparison(step: ReplayedFrame) -> Image:
    """Draw the replayed targets, and the recorded boxes in white."""
    image = annotate_targets(step.frame.image, step.replayed, step.run.header.config.zones)
    for box in get_boxes_by_id(step.recorded).values():
        draw_box(image, box, WHITE, thickness=1)
    states = "".join(f"  #{state.id} {state.state}" for state in step.replayed)
    draw_text(image, f"frame {step.frame.index}{states}")
    return image
