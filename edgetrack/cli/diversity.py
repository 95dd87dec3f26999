"""`edgetrack diversity`: error correlation between ferns, or between a tracker's views."""

import argparse
from itertools import chain
from pathlib import Path

from edgetrack.cli import job_arguments
from edgetrack.cli.output_arguments import add_overwrite_argument
from edgetrack.core.output_paths import prepare_output_files
from edgetrack.replay.baseline import DIVERSITY, Baseline
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.diversity import report
from edgetrack.replay.diversity.protocol import evaluate_ferns
from edgetrack.replay.diversity.sweeps import (
    BEYOND_PAPER_SWEEP,
    PAPER_SWEEPS,
    Experiment,
    Sweep,
    build_parameter_grid,
)
from edgetrack.replay.diversity.views import evaluate_views
from edgetrack.replay.tracker_spec import TrackerSpec

ROW_KEYS = ("sequence", "tracker", "ferns", "depth", "threshold", "locality", "near_misses")


def parse_int_list(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def parse_float_list(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


SWEEP_OPTIONS = {
    "ferns": (parse_int_list, "ferns in the ensemble, m (default: 30)"),
    "depth": (parse_int_list, "tests in a fern, s (default: 14)"),
    "threshold": (parse_float_list, "the posterior at which a fern votes positive (default: 0.5)"),
    "locality": (parse_float_list, "how close together a fern's tests lie, 0 to 1 (default: 0)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack diversity TLD/ --ferns 10,30 --seeds 3 --out study"
    job_arguments.add_input_arguments(parser)
    parser.add_argument(
        "--seeds",
        type=job_arguments.parse_seed_count,
        metavar="N",
        help="runs (default: 10, or 1 with --tracker)",
    )
    group = parser.add_argument_group("what to compare", "Lists are run in every combination.")
    for name, (parse_values, summary) in SWEEP_OPTIONS.items():
        group.add_argument(f"--{name}", type=parse_values, metavar="N,...", help=summary)
    group.add_argument("--paper", action="store_true", help="the paper's Figure 3, Tables 1 and 2")
    group.add_argument("--beyond", action="store_true", help="compare 30 ferns with variants of 15")
    group.add_argument(
        "--tracker", action="append", metavar="NAME", help="this tracker's views instead of ferns"
    )
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON instead of tables")
    output.add_argument("--out", type=Path, metavar="DIR", help="write JSON, CSV and plots")
    add_overwrite_argument(output)
    job_arguments.add_baseline_arguments(parser)
    job_arguments.add_runner_arguments(parser)


def run(args: argparse.Namespace) -> int:
    experiment = Experiment(_build_sweeps(args))
    baseline = args.baseline and Baseline(args.baseline, "rows", ROW_KEYS)
    seed_count = args.seeds or (1 if args.tracker else 10)
    sequences = find_sequences(
        args.paths, labels=args.labels, origin=args.origin, on_failure=experiment.failures.append
    )
    if args.out:
        inputs = (path for sequence in sequences for path in sequence.frame_loader.list_files())
        outputs = report.list_output_files(experiment, args.out)
        prepare_output_files(outputs, chain([args.baseline, args.labels], inputs), args.overwrite)
    experiment.run(
        evaluate_views if args.tracker else evaluate_ferns,
        sequences,
        seed_count,
        job_arguments.create_runner(args),
    )
    if args.json:
        print(report.format_json(experiment))
    elif experiment.results:
        print(
            "\n\n".join(
                report.format_terminal_table(experiment, sweep) for sweep in experiment.sweeps
            )
        )
    if args.out and experiment.results:
        report.write_files(experiment, args.out)
    rows = (result.build_row() for result in experiment.results)
    regressions = baseline.find_regressions(rows, DIVERSITY, args.tolerance) if baseline else []
    return job_arguments.report_errors([*experiment.failures, *regressions])


def _build_sweeps(args: argparse.Namespace) -> list[Sweep]:
    values = {name: getattr(args, name) for name in SWEEP_OPTIONS if getattr(args, name)}
    presets = (PAPER_SWEEPS if args.paper else []) + ([BEYOND_PAPER_SWEEP] if args.beyond else [])
    if not args.tracker:
        return presets + ([build_parameter_grid(values)] if values or not presets else [])
    if values or presets:
        flags = [f"--{name}" for name in (*SWEEP_OPTIONS, "paper", "beyond") if getattr(args, name)]
        raise ValueError(
            f"--tracker {args.tracker[0]} compares a tracker's views, "
            f"so it cannot be combined with {', '.join(flags)}"
        )
    return [
        Sweep("views", "tracker", {text: TrackerSpec.parse_builtin(text) for text in args.tracker})
    ]
