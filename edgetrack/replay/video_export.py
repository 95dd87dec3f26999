"""An annotated clip of a run, with the confidence maps and curve on request."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.output_paths import stage_output
from edgetrack.core.result import Result
from edgetrack.imaging.drawing import (
    STATE_COLORS,
    VideoWriter,
    annotate_frame,
    draw_box,
    draw_text,
    render_heatmap,
)
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.sources.files import open_frame_reader
from edgetrack.sources.video_reader import VideoReader
from edgetrack.tracking.algorithm import ConfidenceMap

Maps = dict[str, ConfidenceMap]

MIN_WIDTH = 640  # of a clip with maps, for their titles to fit
TILES = 5  # four views and the fused map
CURVE_FRAMES = 300
CURVE_HEIGHT = 96
BACKGROUND = 24


class VideoExporter(NamedTuple):
    path: Path
    maps: bool = False
    capture_fps: float | None = None

    @contextmanager
    def open_writer(
        self, sequence: AnnotatedSequence, get_maps: Callable[[], Maps]
    ) -> Iterator[Callable[[int, Image, Result], None]]:
        """Gives a function to call with each frame and its result."""
        recent: deque[Result] = deque(maxlen=CURVE_FRAMES)
        reader = open_frame_reader(sequence.frame_loader.path, self.capture_fps)
        times = reader.read_timestamps() if isinstance(reader, VideoReader) else []
        times = list(map(reader.get_playback_time, times))
        if times and len(times) <= max(sequence.frame_indices):
            raise sequence.frame_loader.make_count_error(len(times))

        def on_frame(index: int, frame: Image, result: Result) -> None:
            caption = str(sequence.get_frame_number(index))
            image = annotate_frame(frame, result, sequence.get_ground_truth(index), caption)
            if self.maps:
                recent.append(result)
                if (scale := MIN_WIDTH / image.shape[1]) > 1:
                    image = cast(Image, cv2.resize(image, None, fx=scale, fy=scale))
                width = image.shape[1]
                image = np.vstack(
                    [
                        image,
                        render_score_maps(get_maps(), width),
                        render_confidence_plot(recent, width),
                    ]
                )
            frame_index = sequence.frame_indices[index] if sequence.has_ground_truth else index
            # The difference is negative in the reversed variant.
            clip.write(
                image, abs(times[frame_index] - times[sequence.frame_indices[0]]) if times else None
            )

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with (
            stage_output(self.path) as staged_path,
            VideoWriter(staged_path, reader.playback_fps) as clip,
        ):
            yield on_frame


def render_score_maps(maps: Maps, width: int) -> Image:
    """The maps side by side, each with its peak marked."""
    strip = np.full((width // TILES, width, 3), BACKGROUND, np.uint8)
    tile_size = width // max(len(maps), TILES)
    for index, (name, (scores, _)) in enumerate(maps.items()):
        tile = render_heatmap(scores, tile_size - 2, tile_size - 2)
        row, column = np.unravel_index(np.nan_to_num(scores).argmax(), scores.shape)
        x, y = (column + 0.5) / scores.shape[1], (row + 0.5) / scores.shape[0]
        draw_box(
            tile,
            Box.from_center(float(x * len(tile)), float(y * len(tile)), 7, 7),
            (255, 255, 0),
            1,
        )
        draw_text(tile, f"{name} {scores[row, column]:.2f}")
        strip[1 : tile_size - 1, index * tile_size + 1 : (index + 1) * tile_size - 1] = tile
    if not maps:
        draw_text(strip, "no maps")
    return strip


def render_confidence_plot(results: deque[Result], width: int) -> Image:
    """Recent confidence from 0 to 1, in the color of each frame's state."""
    plot = np.full((CURVE_HEIGHT, width, 3), BACKGROUND, np.uint8)
    plot[[4, CURVE_HEIGHT // 2, -4]] = 3 * BACKGROUND
    draw_text(plot[CURVE_HEIGHT // 2 + 8 :], "confidence")
    confidence = np.nan_to_num([result.confidence for result in results])
    xs = np.arange(len(results)) * width // CURVE_FRAMES
    ys = (4 + (1 - confidence.clip(0, 1)) * (CURVE_HEIGHT - 8)).astype(int)
    points = np.column_stack([xs, ys]).tolist()
    for start, end, result in zip(points[:1] + points, points, results, strict=False):
        cv2.line(plot, start, end, STATE_COLORS[result.state], 1, cv2.LINE_AA)
    return plot
