"""A study as tables and plots."""

import json
import math
from pathlib import Path
from typing import Any

from edgetrack.core.files import write_atomically
from edgetrack.core.output_paths import stage_output
from edgetrack.replay.diversity.statistics import compute_defined_mean
from edgetrack.replay.diversity.sweeps import Experiment, Sweep
from edgetrack.replay.tables import format_table, replace_control_characters, write_csv


def format_json(experiment: Experiment) -> str:
    failures = [{"name": failure.name, "reason": failure.reason} for failure in experiment.failures]
    rows = [result.build_row() for result in experiment.results]
    return json.dumps({"v": 1, "rows": rows, "failures": failures})


def format_terminal_table(experiment: Experiment, sweep: Sweep) -> str:
    """Laid out as in the paper: a block for each sequence, with a line for each metric."""
    table, metrics = experiment.build_table(sweep), experiment.list_metric_names(sweep)
    rows = [["sequence", "metric", *map(replace_control_characters, sweep.columns)]]
    for sequence, results in table.items():
        for metric in metrics:
            cells = [
                _format_cell(
                    "{:.2f}±{:.2f}", result.compute_mean(metric), result.compute_sd(metric)
                )
                for result in results
            ]
            heading = replace_control_characters(sequence) if metric == metrics[0] else ""
            rows.append([heading, metric, *cells])
    for metric in metrics if len(table) > 1 else []:
        cells = [
            _format_cell(
                "{:.3f}", compute_defined_mean([result.compute_mean(metric) for result in column])
            )
            for column in zip(*table.values(), strict=True)
        ]
        rows.append(["mean" if metric == metrics[0] else "", metric, *cells])
    title = f"{sweep.name}, by {sweep.axis}\n" if sweep.axis else ""
    return title + format_table(rows, text_column_count=2)


def _format_cell(template: str, *numbers: float) -> str:
    return "-" if math.isnan(numbers[0]) else template.format(*numbers)


def list_output_files(experiment: Experiment, directory: Path) -> list[Path]:
    names = [f"{sweep.name}.{suffix}" for sweep in experiment.sweeps for suffix in ("csv", "png")]
    return [directory / name for name in ("diversity.json", *names)]


def write_files(experiment: Experiment, directory: Path) -> None:
    """Everything as JSON, and each sweep as a CSV table and a plot."""
    write_atomically(directory / "diversity.json", format_json(experiment).encode())
    for sweep in experiment.sweeps:
        rows = (
            result.build_row()
            for results in experiment.build_table(sweep).values()
            for result in results
        )
        write_csv(directory / f"{sweep.name}.csv", rows)
        with stage_output(directory / f"{sweep.name}.png") as staged_path:
            _plot_sweep(experiment, sweep).savefig(staged_path)


def _plot_sweep(experiment: Experiment, sweep: Sweep) -> Any:
    from matplotlib.figure import Figure  # slow to import

    metrics = experiment.list_metric_names(sweep)
    figure = Figure(figsize=(2 + 3.2 * len(metrics), 3.6), layout="constrained")
    is_numeric = all(heading.replace(".", "", 1).isdigit() for heading in sweep.columns)
    x_values = [float(heading) if is_numeric else heading for heading in sweep.columns]
    table = experiment.build_table(sweep)
    for axes, metric in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
    ):
        lines = [
            axes.errorbar(
                x_values,
                [result.compute_mean(metric) for result in results],
                [result.compute_sd(metric) for result in results],
                fmt="o-" if is_numeric else "o",
                markersize=3,
            )
            for results in table.values()
        ]
        axes.set(xlabel=sweep.axis, ylabel=metric)
        axes.tick_params("x", rotation=0 if is_numeric else 60)
        axes.grid(alpha=0.3)
    legend = figure.legend(lines, map(replace_control_characters, table), loc="outside right upper")
    for text in legend.get_texts():
        text.set_parse_math(False)  # a $ in a sequence's name is not MathText
    return figure
