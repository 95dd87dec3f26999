"""Metrics as text: for a terminal, and for a spreadsheet."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from edgetrack.core.output_paths import stage_output
from edgetrack.protocol.rows import escape_csv_formula
from edgetrack.replay.comparison import COMPARED_METRICS, PairedDifference
from edgetrack.replay.evaluation import Evaluation
from edgetrack.replay.metrics import Metrics


class Column(NamedTuple):
    heading: str
    format_spec: str
    meaning: str


COLUMNS = {
    "frames": Column("frames", "d", "Frames played"),
    "auc": Column("AUC", ".3f", "Area under the success plot"),
    "multi_start_auc": Column("multi AUC", ".3f", "Mean AUC of four runs of up to 150 frames"),
    "precision": Column("P@20", ".3f", "Fraction of visible frames with the center within 20 px"),
    "norm_precision": Column("P norm", ".3f", "Area under the normalized precision plot"),
    "ao": Column("AO", ".3f", "Average overlap, as in GOT-10k"),
    "f50": Column("F50", ".3f", "F-score of boxes with an IoU above 0.5"),
    "f25": Column("F25", ".3f", "F-score of boxes with an IoU above 0.25"),
    "lt_f": Column("LT F", ".3f", "VOT's long-term F-score, at the best confidence threshold"),
    "ghost": Column("ghost", ".3f", "Fraction of the frames without the target that have a box"),
    "false_tracking": Column("false", ".3f", "Fraction of `tracking` frames with IoU under 0.1"),
    "recovery": Column("recovery", ".1f", "Mean frames from the target's return to a hit"),
    "recovered": Column("in 10", ".0%", "Returns that are hit within 10 frames"),
    "roc": Column("ROC", ".3f", "The chance that a hit has more confidence than a miss"),
    "lost": Column("lost", ".0%", "Frames without a box"),
    "dropped": Column("dropped", ".0%", "Frames skipped because the tracker was busy"),
    "ms": Column("ms", ".2f", "CPU time of one update"),
}
TERMINAL_COLUMNS = (
    *("frames", "auc", "multi_start_auc", "precision", "f50", "f25", "ghost", "false_tracking"),
    *("recovery", "roc", "lost", "ms", "dropped"),
)


def format_metric(metrics: Metrics, name: str) -> str:
    value = metrics.get(name, math.nan)
    return "-" if math.isnan(value) else format(value, COLUMNS[name].format_spec)


def select_columns(names: Iterable[str], rows: list[Metrics]) -> list[str]:
    """Those that some row has. The metrics of options appear only where the option is in use."""
    return [
        name
        for name in names
        if any(
            row.get(name, 0) > 0 if name in ("multi_start_auc", "dropped") else name in row
            for row in rows
        )
    ]


def format_evaluation(evaluation: Evaluation, calibration: bool = False) -> str:
    tables = [format_table(*make_metric_rows(evaluation))]
    if evaluation.comparisons:
        tables.append(format_table(make_comparison_rows(evaluation), 1))
    if calibration and evaluation.calibration:
        tables.append(format_table(make_calibration_rows(evaluation), 2))
    return "\n\n".join(tables)


def make_metric_rows(evaluation: Evaluation) -> tuple[list[list[str]], int]:
    """With the number of text columns."""
    lines = [(r.sequence.name, r.tracker, r.metrics) for r in evaluation.results]
    if len(evaluation.group_by_sequence()) > 1:
        lines += [("mean", tracker, metrics) for tracker, metrics in evaluation.means.items()]
    columns = select_columns(TERMINAL_COLUMNS, [metrics for *_, metrics in lines])
    text_count = 2 if len(evaluation.trackers) > 1 else 1
    rows = [["sequence", "tracker"][:text_count] + [COLUMNS[name].heading for name in columns]]
    for *names, metrics in lines:
        rows.append(names[:text_count] + [format_metric(metrics, name) for name in columns])
    return rows, text_count


def make_comparison_rows(evaluation: Evaluation) -> list[list[str]]:
    comparisons = evaluation.comparisons
    columns = [name for name in COMPARED_METRICS if any(name in c.differences for c in comparisons)]
    rows = [["difference (standard error)", *(COLUMNS[name].heading for name in columns)]]
    for tracker, reference, differences in comparisons:
        cells = (_format_difference(differences.get(name)) for name in columns)
        rows.append([f"{tracker} - {reference}", *cells])
    return rows


def make_calibration_rows(evaluation: Evaluation) -> list[list[str]]:
    return [["tracker", "confidence", "frames", "mean confidence", "hit rate"]] + [
        [tracker, f"{lower:.1f}-{upper:.1f}", str(count), f"{confidence:.3f}", f"{hit_rate:.3f}"]
        for tracker, bins in evaluation.calibration.items()
        for lower, upper, count, confidence, hit_rate in bins
        if count
    ]


def _format_difference(difference: PairedDifference | None) -> str:
    if difference is None:
        return "-"
    error = difference.standard_error
    return f"{difference.mean:+.3f}" + ("" if error is None else f" ({error:.3f})")


def format_table(rows: list[list[str]], text_column_count: int) -> str:
    """Text columns are aligned left, and the others right."""
    rows = [list(map(replace_control_characters, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            text.ljust(width) if index < text_column_count else text.rjust(width)
            for index, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def replace_control_characters(text: str) -> str:
    """Replace the control characters that a file's name could send to a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def write_csv(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    rows = list(rows)
    with (
        stage_output(path) as staged_path,
        staged_path.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        for row in rows:
            writer.writerow({key: escape_csv_formula(value) for key, value in row.items()})
