"""PyAV helpers that files and streams share."""

import av
import av.container

from edgetrack.sources.settings import DEFAULT_FPS

MAX_FPS = 1000


def find_video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The main video stream, set to decode on the calling thread."""
    stream = container.streams.best("video")
    # FFmpeg opens a text file as a video of a terminal.
    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
        return None
    if stream.cctx is None:
        return None
    stream.cctx.thread_count = 1  # each further thread delays the output by a frame
    return stream


def is_raw_stream(container: av.container.InputContainer) -> bool:
    """A codec's own bitstream, such as .h264, with no container to give timestamps."""
    return bool(container.format.flags & av.format.Flags.no_timestamps.value)


def get_frame_rate(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    # A raw stream's average is always 25, whatever its headers state.
    first_choice = stream.cctx.framerate if is_raw_stream(container) else stream.average_rate
    rates = (float(rate) for rate in (first_choice, stream.guessed_rate) if rate)
    return next((rate for rate in rates if rate <= MAX_FPS), DEFAULT_FPS)
