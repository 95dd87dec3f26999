"""RTMP and SRT, against the ffmpeg command on loopback."""

import shutil
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from edgetrack.sources.factory import open_source
from edgetrack.sources.settings import SourceSettings

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on PATH")

SECRET = "passphrase=open%20sesame"
PLAIN_SECRET = "passphrase=opensesame"


@contextmanager
def send_blue_video(url, *options):
    """As a caller, ffmpeg is started again until the source listens."""
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-f", "lavfi", "-i", "color=blue:64x48"]
    command += ["-c:v", "libx264", "-g", "5", "-tune", "zerolatency", *options]
    command += ["-f", "flv" if url.startswith("rtmp") else "mpegts", url]
    script = "trap 'kill -9 $!; exit' TERM; while :; do \"$@\" & wait $!; done"
    with subprocess.Popen(
        ["sh", "-c", script, "sh", *command], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
        finally:
            process.terminate()


def read_image(url):
    source, deadline = open_source(url, SourceSettings()), time.monotonic() + 60
    while True:
        try:
            with closing(source.read_images()) as images:
                return next(filter(None, images)).image
        except ConnectionError:  # ffmpeg does not listen yet
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("source", "destination", "options"),
    [
        ("rtmp://{}/live/a", "rtmp://{}/live/a", ["-listen", "1"]),
        ("rtmp://{}/live/a?listen=1", "rtmp://{}/live/a", []),
        ("srt://{}?latency=20&" + PLAIN_SECRET, "srt://{}?mode=listener&" + PLAIN_SECRET, []),
        ("srt://{}?mode=listener&" + SECRET, "srt://{}", ["-passphrase", "open sesame"]),
    ],
)
def test_stream_is_read_as_caller_and_as_listener(find_free_port, source, destination, options):
    address = f"127.0.0.1:{find_free_port()}"
    with send_blue_video(destination.format(address), *options):
        image = read_image(source.format(address))
    assert image.mean(axis=(0, 1)) == pytest.approx((255, 0, 0), abs=6)


def test_wrong_srt_passphrase_is_named_but_not_shown(find_free_port, capfd):
    url = f"srt://127.0.0.1:{find_free_port()}"
    with send_blue_video(f"{url}?mode=listener&{PLAIN_SECRET}"), pytest.raises(OSError) as raised:
        read_image(f"{url}?{SECRET}")
    assert str(raised.value) == f"{url} rejected the connection: check the passphrase"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("query", ["passphrase=sesame", "mode=rendezvous", "latency=-1"])
def test_invalid_srt_option_is_rejected(query):
    with pytest.raises(ValueError, match=rf"^srt://127.0.0.1:9: {query.partition('=')[0]} must"):
        open_source(f"srt://127.0.0.1:9?{query}", SourceSettings())
