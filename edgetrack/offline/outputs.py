"""Writes tracked frames to row files, a video and a plot as they arrive."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edgetrack.core.output_paths import stage_output
from edgetrack.imaging.drawing import VideoWriter, check_video_suffix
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
        if self.video_path:
            check_video_suffix(self.video_path)
        if self.plot_path and self.plot_path.suffix.lower() not in PLOT_SUFFIXES:
            suffixes = " ".join(PLOT_SUFFIXES)
            raise ValueError(f"{self.plot_path}: a plot's name must end in one of {suffixes}")

    @property
    def paths(self) -> list[Path]:
        return [*self.row_paths.values(), *filter(None, (self.video_path, self.plot_path))]

    @property
    def needs_images(self) -> bool:
        return bool(self.video_path or self.plot_path)

    def write_frames(self, frames: Iterable[TrackedFrame], fps: float) -> None:
        """After an exception, including KeyboardInterrupt, a new file holds the frames so far.

        An existing file is replaced only after every output is finished.
        """
        with ExitStack() as stack:
            staged_paths = {
                path: stack.enter_context(stage_output(path, is_streamed=True))
                for path in self.paths
            }
            row_writers = [
                stack.enter_context(open_row_writer(staged_paths[path], format_name))
                for format_name, path in self.row_paths.items()
            ]
            plot, start_time = TrajectoryPlot(), None
            if self.plot_path:
                stack.callback(plot.save, staged_paths[self.plot_path])
            video = self.video_path and stack.enter_context(
                VideoWriter(staged_paths[self.video_path], fps)
            )
            for number, time, states, image, video_time in frames:
                rows = make_rows(number, time, states)
                for write_rows in row_writers:
                    write_rows(rows)
                start_time = time if start_time is None else start_time
                if video and image is not None:
                    video.write(annotate_targets(image, states, {}), video_time)
                if self.plot_path and image is not None:
                    plot.add_frame(image, time - start_time, states)
