"""Writes tracked frames to row files, a video and a plot as they arrive."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edgetrack.imaging.drawing import CODECS, VideoWriter
from edgetrack.multitarget.annotation import annotate_targets
from edgetrack.offline.plot import PLOT_SUFFIXES, TrajectoryPlot
from edgetrack.offline.tracking import TrackedFrame
from edgetrack.protocol.rows import make_rows, open_row_writer


@dataclass(frozen=True)
class Outputs:
    row_paths: dict[str, Path]  # by format
    video_path: Path | None = None
    plot_path: Path | None = None

    def __post_init__(self) -> None:
        for path, suffixes in (self.video_path, CODECS), (self.plot_path, PLOT_SUFFIXES):
            if path and path.suffix.lower() not in suffixes:
                raise ValueError(f"{path}: the name must end in one of {' '.join(suffixes)}")

    @property
    def paths(self) -> list[Path]:
        return [*self.row_paths.values(), *filter(None, (self.video_path, self.plot_path))]

    @property
    def needs_images(self) -> bool:
        return bool(self.video_path or self.plot_path)

    def write_frames(self, frames: Iterable[TrackedFrame], fps: float) -> None:
        """After an exception, including KeyboardInterrupt, every file holds the frames so far."""
        with ExitStack() as stack:
            row_writers = [
                stack.enter_context(open_row_writer(path, format_name))
                for format_name, path in self.row_paths.items()
            ]
            plot, start_time = TrajectoryPlot(), None
            if self.plot_path:
                stack.callback(plot.save, self.plot_path)
            video = self.video_path and stack.enter_context(VideoWriter(self.video_path, fps))
            for number, time, states, image in frames:
                rows = make_rows(number, time, states)
                for write_rows in row_writers:
                    write_rows(rows)
                start_time = time if start_time is None else start_time
                if video and image is not None:
                    video.write(annotate_targets(image, states, {}), time - start_time)
                if self.plot_path and image is not None:
                    plot.add_frame(image, time - start_time, states)
