"""The JPEGs that were sent recently. Viewers share them, and `select` initializes from them."""

from collections import OrderedDict

from edgetrack.imaging.codecs import encode_jpeg
from edgetrack.multitarget.frame_buffer import BUFFER_SECONDS, MARGIN_SECONDS
from edgetrack.sources.source import Frame

MAX_CACHE_BYTES = 6 << 20  # 3 s of 640x480


class JpegCache:
    def __init__(self) -> None:
        # (frame index, width): (captured_ns, JPEG)
        self._entries: OrderedDict[tuple[int, int], tuple[int, bytes]] = OrderedDict()
        self._byte_count = 0

    def get_jpeg(self, frame: Frame, width: int | None) -> bytes:
        key = frame.index, min(width or frame.size[0], frame.size[0])
        if key not in self._entries:
            self._evict_entries(frame.captured_ns - (BUFFER_SECONDS + MARGIN_SECONDS) * 1e9)
            self._entries[key] = frame.captured_ns, encode_jpeg(frame.image, width)
            self._byte_count += len(self._entries[key][1])
        return self._entries[key][1]

    def find_larger_jpeg(self, frame: Frame) -> bytes:
        """Return the widest JPEG of `frame`, or b"" if none is wider than its image."""
        keys = [key for key in self._entries if key[0] == frame.index and key[1] > frame.size[0]]
        return self._entries[max(keys)][1] if keys else b""

    def _evict_entries(self, oldest_ns: float) -> None:
        while self._entries and (
            self._byte_count > MAX_CACHE_BYTES or next(iter(self._entries.values()))[0] < oldest_ns
        ):
            self._byte_count -= len(self._entries.popitem(last=False)[1][1])
