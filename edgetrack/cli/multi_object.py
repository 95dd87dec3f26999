"""`edgetrack replay --multi-object`: all the objects of a clip at once."""

import argparse
import json
import math
from itertools import chain

from edgetrack.cli import job_arguments
from edgetrack.core.output_paths import prepare_output_files
from edgetrack.replay.evaluator import make_result_sources
from edgetrack.replay.jobs import JobError
from edgetrack.replay.multi_object.clips import find_clips
from edgetrack.replay.multi_object.evaluator import (
    MultiObjectEvaluator,
    combine_results,
    format_results,
    make_methods,
)
from edgetrack.replay.tables import write_csv

UNSUPPORTED_OPTIONS = (
    "box variant seeds multi_start realtime slowdown calibration report video maps baseline "
    "start end"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several objects").add_argument
    add("--multi-object", action="store_true", help="track a clip's objects together; score HOTA")
    add("--independent", action="store_true", help="also run one separate tracker per object")
    add(
        "--max-lost",
        type=job_arguments.parse_positive_float,
        metavar="SECONDS",
        help="remove a target that is lost this long (default: never)",
    )


def run(args: argparse.Namespace) -> int:
    for option in UNSUPPORTED_OPTIONS.split():
        if getattr(args, option):
            raise ValueError(f"--{option.replace('_', '-')} does not apply to --multi-object")
    errors: list[JobError] = []
    trackers = args.tracker or ([] if args.results else ["default"])
    methods = make_methods(make_result_sources(trackers, args.results or []), args.independent)
    clips = find_clips(
        args.paths, labels=args.labels, origin=args.origin, fps=args.fps, on_failure=errors.append
    )
    evaluator = MultiObjectEvaluator(clips, methods, args.max_lost or math.inf, args.output)
    outputs = chain([args.csv], evaluator.list_output_files())
    prepare_output_files(outputs, evaluator.list_input_files(), args.overwrite)
    results, job_errors = evaluator.evaluate(job_arguments.create_runner(args))
    errors += job_errors
    combined, rows = combine_results(results), [result.to_row() for result in results]
    if args.json:
        document = {
            "v": 1,
            "sequences": rows,
            "combined": {result.tracker: result.to_row() for result in combined},
            "failures": [{"name": error.name, "reason": error.reason} for error in errors],
        }
        print(json.dumps(document, indent=1))
    elif results:
        print(format_results(results + combined if len(clips) > 1 else results))
    if args.csv and rows:
        write_csv(args.csv, rows)
    return job_arguments.report_errors(errors)
