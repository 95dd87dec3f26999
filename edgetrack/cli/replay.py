"""`edgetrack replay`: run trackers on annotated videos and score them."""

import argparse
import json
from itertools import chain
from pathlib import Path

from edgetrack.cli import job_arguments, multi_object, playback
from edgetrack.cli.capture_rate import add_capture_rate_argument
from edgetrack.cli.job_arguments import parse_positive_float, parse_seed_count
from edgetrack.cli.output_arguments import add_overwrite_argument
from edgetrack.core.output_paths import prepare_output_files
from edgetrack.core.validation import parse_box
from edgetrack.replay.baseline import ACCURACY, Baseline
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.evaluator import Evaluator, make_result_sources
from edgetrack.replay.jobs import JobError
from edgetrack.replay.tables import format_evaluation, write_csv
from edgetrack.replay.tracker_spec import TRACKER_NAMES
from edgetrack.replay.trajectory import RealtimeConfig
from edgetrack.replay.variants import VARIANTS, make_variants

REQUIRED_OPTIONS = {
    "maps": "video",
    "fps": "video",
    "slowdown": "realtime",
    "independent": "multi_object",
    "max_lost": "multi_object",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack replay OTB100/ --multi-start --report report.html"
    add = job_arguments.add_input_arguments(parser).add_argument
    add("--box", metavar="X,Y,W,H", help="a clip's first box, if it has no labels")
    add("--variant", action="append", choices=VARIANTS, help="replay such copies; repeatable")

    add = parser.add_argument_group("trackers").add_argument
    add(
        "--tracker",
        action="append",
        metavar="NAME[:KEY=VALUE,...]",
        help=f"{', '.join(TRACKER_NAMES)} or package.module:Class; repeatable",
    )
    add("--results", action="append", type=Path, metavar="DIR", help="score a tracker's files")
    add("--seeds", type=parse_seed_count, metavar="N", help="average the metrics of N seeds")
    add("--multi-start", action="store_true", help="add the mean AUC of four starts")
    add("--realtime", type=parse_positive_float, metavar="FPS", help="drop frames while busy")
    add("--slowdown", type=parse_positive_float, metavar="N", help="simulate N times the latency")

    output_group = parser.add_argument_group("output")
    add = output_group.add_argument
    add("--json", action="store_true", help="print every metric as JSON")
    add("--calibration", action="store_true", help="print the hit rate by tenth of confidence")
    add("--csv", type=Path, metavar="FILE", help="write every metric as CSV")
    add("--output", type=Path, metavar="DIR", help="write the boxes to DIR/TRACKER/SEQUENCE.txt")
    add("--report", type=Path, metavar="FILE", help="write an HTML page of plots and failures")
    add("--video", type=Path, metavar="PATH", help="write a clip (.mp4), or a directory of them")
    add("--maps", action="store_true", help="add the confidence maps and curve to the clip")
    add_capture_rate_argument(output_group)
    add_overwrite_argument(output_group)

    multi_object.add_arguments(parser)
    playback.add_arguments(parser)
    job_arguments.add_baseline_arguments(parser)
    job_arguments.add_runner_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.multi_object:
        return multi_object.run(args)
    for option, required in REQUIRED_OPTIONS.items():
        if getattr(args, option) and not getattr(args, required):
            raise ValueError(f"--{option} needs --{required}".replace("_", "-"))
    if args.labels and args.box:
        raise ValueError("give --labels or --box, not both")
    if any(map(playback.is_recording, args.paths)):
        inputs = (file for path in args.paths for file in path.glob("*.edgerec"))
        prepare_output_files([args.csv, args.video], inputs, args.overwrite)
        return playback.run(args)
    if args.start is not None or args.end is not None:
        raise ValueError("--start and --end apply only to a recording")
    baseline = args.baseline and Baseline(args.baseline, "sequences", ("name", "tracker"))
    errors: list[JobError] = []
    evaluator = _create_evaluator(args, errors)
    prepare_output_files(
        chain([args.csv, args.report], evaluator.list_output_files()),
        chain([args.baseline, args.labels], evaluator.list_input_files()),
        args.overwrite,
    )
    runner = job_arguments.create_runner(args)
    evaluation = evaluator.evaluate(runner)
    evaluation.errors[:0] = errors
    rows = evaluation.to_rows()
    if baseline:
        evaluation.baseline_comparisons = baseline.compare(rows)

    if args.json:
        print(json.dumps(evaluation.to_json(), indent=1))
    elif rows:
        print(format_evaluation(evaluation, args.calibration))
    if args.csv and rows:
        write_csv(args.csv, rows)
    if args.report and rows:
        from edgetrack.replay.report.page import write_report  # Matplotlib is slow to import

        write_report(args.report, evaluation, runner)
    regressions = baseline.find_regressions(rows, ACCURACY, args.tolerance) if baseline else []
    return job_arguments.report_errors([*evaluation.errors, *regressions])


def _create_evaluator(args: argparse.Namespace, errors: list[JobError]) -> Evaluator:
    trackers = args.tracker or ([] if args.results else ["default"])
    sources = make_result_sources(trackers, args.results or [])
    box = parse_box(args.box) if args.box else None
    sequences = find_sequences(
        args.paths, labels=args.labels, box=box, origin=args.origin, on_failure=errors.append
    )
    sequences = make_variants(sequences, args.variant or ["plain"], errors.append)
    if not sequences and not errors:
        raise ValueError(
            "no sequence suits --variant: hidden needs 150 frames and a target under half the frame"
        )
    return Evaluator(
        sequences,
        sources,
        seed_count=args.seeds or 1,
        multi_start=args.multi_start,
        realtime=RealtimeConfig(args.realtime, args.slowdown or 1) if args.realtime else None,
        output_directory=args.output,
        video_path=args.video,
        draw_maps=args.maps,
        capture_fps=args.fps,
    )
