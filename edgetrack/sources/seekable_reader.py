"""Frame-exact random access to a video or an image sequence, forwards or backwards."""

from array import array
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from edgetrack.core.array_types import Image
from edgetrack.sources.files import ImageSequenceReader, open_frame_reader
from edgetrack.sources.frame_reader import FileFrame
from edgetrack.sources.frame_spool import FRAME_HEADER_BYTES, open_frame_spool
from edgetrack.sources.video_index import VideoIndex

MAX_SPOOL_BYTES = 256_000_000  # of the temporary file, for frames that are to be read backwards


class SeekableReader:
    """Gives access to the frames that `index_frames` has read."""

    def __init__(self, path: Path, capture_fps: float | None = None) -> None:
        self.path = path
        self.sequential_reader = open_frame_reader(path, capture_fps)
        self.times = array("d")
        self._is_damaged = bytearray()
        self._video_index: VideoIndex | None = None
        self._frame_bytes = 1

    def __len__(self) -> int:
        return len(self.times)

    def estimate_length(self) -> int | None:
        reader = self.sequential_reader
        return (
            len(reader) if isinstance(reader, ImageSequenceReader) else reader.stated_length or None
        )

    def index_frames(self) -> Iterator[FileFrame]:
        del self.times[:], self._is_damaged[:]
        reader = self.sequential_reader
        if isinstance(reader, ImageSequenceReader):
            frames = reader.read_frames()
        else:
            self._video_index = VideoIndex(reader)
            frames = reader.read_frames(self._video_index.add_frame)
        for frame in frames:
            self.times.append(frame.time)
            self._is_damaged.append(frame.is_damaged)
            self._frame_bytes = max(self._frame_bytes, frame.image.nbytes)
            yield frame

    def read_frames(self, start: int, step: int = 1) -> Iterator[FileFrame]:
        """From `start` to the last indexed frame, or to the first if `step` is -1."""
        if step > 0:
            return self._read_range(range(start, len(self)))
        if self._video_index is None:
            return self._read_range(range(start, -1, -1))
        return self._read_backward(start + 1)

    def _read_range(self, indices: range) -> Iterator[FileFrame]:
        sources = (source for source, _ in groupby(indices, self._find_undamaged_frame))
        if isinstance(reader := self.sequential_reader, ImageSequenceReader):
            images: Iterator[Image] = (frame.image for frame in reader.read_frames(sources))
        else:
            assert self._video_index
            images = self._video_index.read_images(self._find_undamaged_frame(indices.start))
        for (_, group), image in zip(
            groupby(indices, self._find_undamaged_frame), images, strict=False
        ):
            for index in group:
                yield FileFrame(image, self.times[index], bool(self._is_damaged[index]))

    def _find_undamaged_frame(self, index: int) -> int:
        """The frame whose image `index` shows: itself, an earlier one, or else the first later."""
        if (source := self._is_damaged.rfind(False, 0, index + 1)) < 0:
            source = self._is_damaged.find(False)
        return len(self) if source < 0 else source

    def _read_backward(self, stop: int) -> Iterator[FileFrame]:
        chunk_length = max(MAX_SPOOL_BYTES // (self._frame_bytes + FRAME_HEADER_BYTES), 1)
        with open_frame_spool() as spool:
            while stop:
                indices = range(max(stop - chunk_length, 0), stop)
                spool.clear()
                for index, frame in zip(indices, self._read_range(indices), strict=True):
                    spool[index] = frame.image
                for index in reversed(indices):
                    yield FileFrame(spool[index], self.times[index], bool(self._is_damaged[index]))
                stop = indices.start
