"""Trajectories as rows of text: one row for each target in each frame."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from edgetrack.protocol.messages import TargetState

STANDARD_OUTPUT = Path("-")


class Row(NamedTuple):
    frame: int
    time: float
    id: int
    name: str | None
    state: str
    x: float | None
    y: float | None
    w: float | None
    h: float | None
    confidence: float
    label: str | None


def make_rows(frame: int, time: float, states: Iterable[TargetState]) -> list[Row]:
    rows = []
    for state in states:
        x, y, w, h = state.box or (None, None, None, None)
        prefix = frame, round(time, 6), state.id, state.name, state.state.value
        rows.append(Row(*prefix, x, y, w, h, state.confidence, state.label))
    return rows


class RunRenumbering:
    """Each run of a daemon restarts its frame numbers and ids. This continues them instead."""

    def __init__(self) -> None:
        self._run: str | None = None
        self._frame_offset = self._id_offset = self._frame_count = self._max_id = 0

    def renumber_frame(
        self, run: str, frame: int, states: Iterable[TargetState]
    ) -> tuple[int, list[TargetState]]:
        if run != self._run:
            self._run, self._frame_offset, self._id_offset = run, self._frame_count, self._max_id
        frame += self._frame_offset
        renumbered = [structs.replace(state, id=state.id + self._id_offset) for state in states]
        self._frame_count = max(self._frame_count, frame + 1)
        self._max_id = max([self._max_id, *(state.id for state in renumbered)])
        return frame, renumbered


def escape_csv_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def format_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escape_csv_formula, row) for row in rows)
    return text.getvalue()


def format_json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row._asdict()) + "\n" for row in rows)


def format_mot(rows: Iterable[Row]) -> str:
    """MOTChallenge has no row for a lost target, and no column for a label."""
    return "".join(
        format_mot_line(row.frame, row.id, row[5:9], row.confidence)
        for row in rows
        if row.x is not None
    )


def format_mot_line(frame: int, id: int, box: Sequence[Any], confidence: float) -> str:
    """MOTChallenge counts frames and pixels from 1."""
    x, y, w, h = box
    return f"{frame + 1},{id},{x + 1:.2f},{y + 1:.2f},{w:.2f},{h:.2f},{confidence},-1,-1,-1\n"


CSV_HEADER = ",".join(Row._fields) + "\n"
FORMATTERS = {"csv": format_csv, "jsonl": format_json_lines, "mot": format_mot}


@contextmanager
def open_row_writer(path: Path, format_name: str) -> Iterator[Callable[[list[Row]], None]]:
    """Each call writes and flushes one frame's rows, so an interruption leaves whole frames."""
    header = CSV_HEADER if format_name == "csv" else ""
    is_stdout = path == STANDARD_OUTPUT
    with nullcontext(sys.stdout) if is_stdout else path.open("w", encoding="utf-8") as file:

        def write_rows(rows: list[Row]) -> None:
            nonlocal header
            print(header + FORMATTERS[format_name](rows), end="", file=file, flush=True)
            header = ""

        yield write_rows
        write_rows([])  # the header, if there was no frame
