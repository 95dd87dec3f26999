import av
import numpy as np
import pytest

from edgetrack.sources import frame_spool, seekable_reader
from edgetrack.sources.seekable_reader import SeekableReader

TEXTURE = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
MAX_SPOOL_BYTES = 8 * 3 * TEXTURE.nbytes


def write_video(path, codec, pixel_format):
    with av.open(path, "w") as container:
        options = {"g": "12", "bf": "2"} if pixel_format == "yuv420p" else {}
        stream = container.add_stream(codec, 25, options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 64, 48, pixel_format
        for index in range(40):
            # The range of values grows, so that a 16-bit frame's mapping depends on earlier ones.
            values = np.roll(TEXTURE, index, 1).astype(np.uint16) * (200 + index)
            frame = av.VideoFrame.from_ndarray(values, "gray16le")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("suffix", "codec", "pixel_format"),
    [
        *((suffix, "libx264", "yuv420p") for suffix in (".mp4", ".mkv", ".avi", ".ts", ".h264")),
        (".mpg", "mpeg2video", "yuv420p"),
        (".mjpeg", "mjpeg", "yuvj420p"),
        (".mkv", "ffv1", "gray16le"),
    ],
)
@pytest.mark.parametrize("can_seek", [True, False])
def test_read_frames_from_any_start_gives_sequential_frames_within_spool_limit(
    tmp_path, monkeypatch, suffix, codec, pixel_format, can_seek
):
    monkeypatch.setattr(seekable_reader, "MAX_SPOOL_BYTES", MAX_SPOOL_BYTES)
    spool_file = (tmp_path / "spool").open
    monkeypatch.setattr(frame_spool.tempfile, "TemporaryFile", lambda: spool_file("w+b"))
    reader = SeekableReader(write_video(tmp_path / f"clip{suffix}", codec, pixel_format))
    expected = [(frame.image.tobytes(), frame.time) for frame in reader.index_frames()]
    assert len(set(expected)) == 40
    if can_seek:  # it must never decode from the start
        monkeypatch.setattr(reader.sequential_reader, "read_frames", list)
    else:
        monkeypatch.setattr("edgetrack.sources.video_index._read_packets_from", lambda *_: [])

    for start in (0, 11, 12, 25, 39) if can_seek else (39,):
        for step in 1, -1:
            frames = reader.read_frames(start, step)
            assert [(f.image.tobytes(), f.time) for f in frames] == expected[start::step]
    assert 0 < (tmp_path / "spool").stat().st_size <= MAX_SPOOL_BYTES
