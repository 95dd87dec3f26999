"""The boxes and ids of all the objects in a clip, and MOTChallenge's result files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgetrack.core.output_paths import stage_output
from edgetrack.protocol.rows import format_mot_line
from edgetrack.replay.datasets.text_rows import (
    DecimalSeparatorCheck,
    locate_errors,
    parse_number,
    read_lines,
    split_cells,
)


@dataclass(frozen=True, eq=False)
class Tracks:
    """Rows of frame index, id, x, y, w, h and confidence, in order of frame."""

    rows: NDArray[np.float64]

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[float]]) -> Self:
        table = np.array(list(rows), np.float64).reshape(-1, 7)
        return cls(table[np.argsort(table[:, 0], kind="stable")])

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a tracker's results, whose frames and pixels count from 1."""
        rows: dict[tuple[float, float], list[float]] = {}
        separator_check = DecimalSeparatorCheck()
        for line_number, text in read_lines(path):
            with locate_errors(path, line_number):
                if not (cells := split_cells(text)[:6]):
                    continue
                separator_check.record_cells(cells, line_number)
                numbers = list(map(parse_number, cells))
                if len(numbers) < 6 or not np.isfinite(numbers).all():
                    raise ValueError("expected a MOTChallenge row: frame,id,x,y,w,h,...")
                frame, id, x, y, w, h = numbers
                if not (frame.is_integer() and frame >= 1):
                    raise ValueError(f"frame {frame:g} is not an integer of at least 1")
                if (frame, id) in rows:
                    raise ValueError(f"frame {frame:g} has two boxes with the id {id:g}")
                rows[frame, id] = [frame - 1, id, x - 1, y - 1, w, h, 1]
        separator_check.raise_if_ambiguous(path)
        return cls.from_rows(rows.values())

    def write(self, path: Path) -> None:
        lines = (format_mot_line(int(r[0]), int(r[1]), r[2:6], r[6]) for r in self.rows.tolist())
        with stage_output(path) as staged_path:
            staged_path.write_text("".join(lines))

    def get_frame(self, index: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the ids and the boxes."""
        rows = self.rows[slice(*np.searchsorted(self.rows[:, 0], (index, index + 1)))]
        return rows[:, 1], rows[:, 2:6]
