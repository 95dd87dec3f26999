"""Frame-exact random access to a video or an image sequence, forwards or backwards."""

import zlib
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
import av.container

from edgetrack.core.array_types import Image
from edgetrack.sources.ffmpeg import FrameConverter, find_video_stream
from edgetrack.sources.files import ImageSequenceReader, open_frame_reader
from edgetrack.sources.frame_reader import FileFrame
from edgetrack.sources.frame_spool import FrameSpool, open_frame_spool

MAX_CHUNK_BYTES = 256 << 20  # of the temporary file, for frames that are to be read backwards
TIME_TOLERANCE_SECONDS = 1e-4


class SeekableReader:
    """Gives access to the frames that `index_frames` has read.

    Seeking is inexact in some containers, so each frame after a seek is compared with its
    checksum. Where that fails, the video is decoded from its start.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sequential_reader = open_frame_reader(path)
        self.times = array("d")
        self._checksums = array("I")
        self._frame_bytes = 1

    def __len__(self) -> int:
        return len(self.times)

    def estimate_length(self) -> int | None:
        reader = self.sequential_reader
        if isinstance(reader, ImageSequenceReader):
            return len(reader)
        return getattr(reader, "stated_length", 0) or None

    def index_frames(self) -> Iterator[FileFrame]:
        del self.times[:], self._checksums[:]
        for frame in self.sequential_reader.read_frames():
            self.times.append(frame.time)
            self._checksums.append(_compute_checksum(frame.image))
            self._frame_bytes = max(self._frame_bytes, frame.image.nbytes)
            yield frame

    def read_frames(self, start: int, step: int = 1) -> Iterator[FileFrame]:
        """From `start` to the last indexed frame, or to the first if `step` is -1."""
        if isinstance(self.sequential_reader, ImageSequenceReader):
            indices = range(start, len(self) if step > 0 else -1, step)
            return self.sequential_reader.read_frames(indices)
        return self._read_forward(start) if step > 0 else self._read_backward(start + 1)

    def _read_forward(self, start: int) -> Iterator[FileFrame]:
        for frame in self._seek_frames(start, len(self)):
            yield frame
            start += 1
        if start < len(self):
            yield from islice(self.sequential_reader.read_frames(), start, len(self))

    def _read_backward(self, stop: int) -> Iterator[FileFrame]:
        chunk_length = max(MAX_CHUNK_BYTES // self._frame_bytes, 1)
        with open_frame_spool() as spool:
            while stop:
                indices = range(max(stop - chunk_length, 0), stop)
                if not _fill_spool(spool, indices, self._seek_frames(indices.start, stop)):
                    indices = range(stop)  # without seeking, chunks would take quadratic time
                    if not _fill_spool(spool, indices, self.sequential_reader.read_frames()):
                        raise OSError(f"{self.path} has changed since it was indexed")
                for index in reversed(indices):
                    yield FileFrame(spool[index], self.times[index])
                stop = indices.start

    def _seek_frames(self, start: int, stop: int) -> Iterator[FileFrame]:
        """Ends early at the first frame that differs from the indexed one."""
        with suppress(av.FFmpegError), av.open(self.path.absolute()) as container:
            stream, converter = find_video_stream(container), FrameConverter()
            first_frame = stream and next(container.decode(stream), None)
            if not (stream and stream.time_base and first_frame and first_frame.time is not None):
                return
            start_time = first_frame.time + self.times[start]
            container.seek(round(start_time / stream.time_base), stream=stream)
            frames = _decode_after(container, stream, start_time - TIME_TOLERANCE_SECONDS)
            for index, frame in zip(range(start, stop), frames, strict=False):
                image = converter.convert_to_bgr(frame)
                if _compute_checksum(image) != self._checksums[index]:
                    return
                yield FileFrame(image, self.times[index])


def _decode_after(
    container: av.container.InputContainer, stream: av.VideoStream, time: float
) -> Iterator[av.VideoFrame]:
    """Earlier frames are decoded only if another frame may refer to them."""
    for packet in container.demux(stream):
        is_earlier = packet.pts is not None and packet.pts * packet.time_base < time
        stream.cctx.skip_frame = "NONREF" if is_earlier else "DEFAULT"
        for frame in stream.cctx.decode(packet):
            if frame.time is None or frame.time > time:
                yield frame


def _fill_spool(spool: FrameSpool, indices: range, frames: Iterator[FileFrame]) -> bool:
    """Return whether there was a frame for each index."""
    spool.clear()
    for index in indices:
        if (frame := next(frames, None)) is None:
            return False
        spool[index] = frame.image
    return True


def _compute_checksum(image: Image) -> int:
    return zlib.crc32(image[::4].tobytes())
