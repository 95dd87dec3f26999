"""Results drawn on frames, and clips written from them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State

if TYPE_CHECKING:  # PyAV takes 15 MB, so VideoWriter imports it on use
    import av.container

Color = tuple[int, int, int]  # blue, green, red

WHITE: Color = (255, 255, 255)
STATE_COLORS: dict[State, Color] = {
    State.TRACKING: (110, 220, 60),
    State.UNCERTAIN: (30, 190, 255),
    State.LOST: (90, 90, 255),
}
CODECS = dict.fromkeys((".mp4", ".mov", ".mkv", ".avi"), "libx264") | {".webm": "libvpx-vp9"}
ENCODER_OPTIONS = {
    "libx264": {"preset": "superfast", "crf": "20", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
}
# An MP4 is written in fragments of a second, so it plays even if it is never closed. Closing
# turns it into an ordinary MP4.
MP4_OPTIONS = {
    "movflags": "hybrid_fragmented+empty_moov+default_base_moof",
    "frag_duration": "1000000",
    "flush_packets": "1",
}
TIME_BASE = Fraction(1, 60_000)
# Muxers limit a frame's duration, so the frame before a longer gap is repeated.
MAX_FRAME_TICKS, MAX_AVI_FRAME_TICKS = 3600 * 60_000, 50_000
BT601 = 6  # AVCOL_SPC_SMPTE170M


def annotate_frame(
    frame: Image, result: Result, ground_truth: Box | None = None, caption: str = ""
) -> Image:
    """A BGR copy of the frame with the result's box and state, and the ground truth in white."""
    image = frame.copy() if frame.ndim == 3 else np.dstack([frame] * 3)
    color = STATE_COLORS[result.state]
    if ground_truth:
        draw_box(image, ground_truth, WHITE, thickness=1)
    if result.box:
        draw_box(image, result.box, color)
    confidence = "" if np.isnan(result.confidence) else f"{result.confidence:.2f}"
    draw_text(image, f"{caption}  {result.state} {confidence}".strip(), color)
    return image


def draw_box(image: Image, box: Box, color: Color, thickness: int = 2) -> None:
    # In sixteenths of a pixel, so that a slow box glides.
    edges = np.clip([box.x, box.y, box.x + box.w - 1, box.y + box.h - 1], -1e5, 1e5)
    left, top, right, bottom = (round(16 * edge) for edge in edges)
    cv2.rectangle(image, (left, top), (right, bottom), color, thickness, cv2.LINE_AA, shift=4)


def draw_text(image: Image, text: str, color: Color = WHITE) -> None:
    """In the top left corner, on a darkened strip."""
    scale = max(0.45, image.shape[0] / 900)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    image[: height + 10, : width + 10] //= 4
    cv2.putText(
        image, text, (5, height + 3), cv2.FONT_HERSHEY_SIMPLEX, scale, color, 1, cv2.LINE_AA
    )


def render_heatmap(scores: Float32Array, width: int, height: int) -> Image:
    """Scores of 0 to 1 as colors from black to yellow, by their root so that weak ones show."""
    roots = np.sqrt(np.nan_to_num(scores).clip(0, 1))
    levels = cv2.resize(roots * np.float32(255), (width, height))
    return cast(Image, cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO))


def check_video_suffix(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise ValueError(f"{path}: a video's name must end in one of {' '.join(CODECS)}")


class VideoWriter:
    """Encodes images at the size of the first one, padded to even. Write errors raise OSError."""

    def __init__(self, path: str | Path, fps: float) -> None:
        self.path, self._rate = Path(path), Fraction(fps).limit_denominator(1001)
        self._suffix = self.path.suffix.lower()
        check_video_suffix(self.path)
        # AVI stores a chunk for every tick.
        self._time_base = 1 / self._rate if self._suffix == ".avi" else TIME_BASE
        self._container: av.container.OutputContainer | None = None
        self._max_frame_ticks = MAX_AVI_FRAME_TICKS if self._suffix == ".avi" else MAX_FRAME_TICKS
        self._frame: av.VideoFrame | None = None
        self._next_time, self._pts = 0.0, -1

    def write(self, image: Image, time: float | None = None) -> None:
        """Show `image` from `time`, in seconds; by default one frame interval after the last."""
        import av

        time = self._next_time if time is None else time
        self._next_time = time + 1 / self._rate
        pts = max(round(time / self._time_base), self._pts + 1)
        with self._wrap_errors():
            container = self._container or self._open(image.shape[1], image.shape[0])
            if image.shape[1::-1] != self._size:
                image = cast(Image, cv2.resize(image, self._size))
            width, height = self._size
            padded = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            while self._frame and pts - self._pts > self._max_frame_ticks:
                self._encode_frame(container, self._frame, self._pts + self._max_frame_ticks)
            self._encode_frame(
                container, av.VideoFrame.from_ndarray(cast(Image, padded), "bgr24"), pts
            )

    def close(self) -> None:
        container, self._container = self._container, None
        if container:
            with self._wrap_errors(), container:
                container.mux(self._stream.encode(None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        with suppress(*[OSError] if exception_type else []):  # the first error is the cause
            self.close()

    def _encode_frame(
        self, container: "av.container.OutputContainer", frame: "av.VideoFrame", pts: int
    ) -> None:
        frame.pts, frame.time_base = pts, self._time_base
        container.mux(self._stream.encode(frame))
        self._frame, self._pts = frame, pts

    def _open(self, width: int, height: int) -> "av.container.OutputContainer":
        import av

        self._size, codec = (width, height), CODECS[self._suffix]
        options = MP4_OPTIONS if self._suffix in (".mp4", ".mov") else {}
        container = av.open(self.path.absolute(), "w", container_options=options)
        stream = container.add_stream(codec, self._rate, ENCODER_OPTIONS[codec])
        self._stream = cast(av.VideoStream, stream)
        encoder = self._stream.cctx
        encoder.width, encoder.height = width + width % 2, height + height % 2
        encoder.pix_fmt, encoder.colorspace = "yuv420p", BT601
        encoder.time_base, encoder.thread_count = self._time_base, 1
        container.start_encoding()
        self._container = container
        return container

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError as error:
            raise OSError(f"cannot write {self.path}: {error.strerror}") from None
