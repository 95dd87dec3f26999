import random
from urllib.parse import unquote, urlsplit

import pytest

from edgetrack.sources.factory import open_source
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.stream_url import StreamUrl


def get_loggable_text(text):
    """Everything that opening this source could put in a log. Opening connects to nothing."""
    try:
        source = open_source(text, SourceSettings())
    except (ValueError, OSError) as error:
        return str(error)
    return f"{source.name} {vars(source)}"


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:sesame@camera.invalid/live",
        "RTSP://admin:open#sesame@[::1]:8554/live",
        "rtsp://admin:12/sesame@camera.invalid/live",
        "rtsp://admin:p@sesame/x@camera.invalid/live",
        "rtsp://camera.invalid/user=admin&password=sesame&channel=1",
        "http://camera.invalid/video?user=a@b.invalid&pwd=sesame",
        "rstp://admin:sesame@camera.invalid/live",
        "rtsp:/admin:sesame@camera.invalid/live",
        "rtsp//admin:sesame@camera.invalid/live",
        "rtsp://admin:sesame",
        "admin:sesame@camera.invalid/live",
        "camera.invalid/video?pwd=sesame",
        "127.0.0.1:6309/video?token=sesame",
        "127.0.0.1:6309/user=admin_password=sesame_channel=1.sdp",
        "127.0.0.1/sesame/stream",
        "rtmp://camera.invalid/live/sesame",
        "srt://camera.invalid:9000?passphrase=opensesame",
        "tcp://admin:sesame@camera.invalid",
        "rtsp://admin:sesame@camera.invalid/" + "x" * 5000,
    ],
    ids=lambda text: text[:60],
)
def test_password_is_never_logged(text):
    assert "sesame" not in get_loggable_text(text)


def test_typed_password_is_encoded_or_rejected_unquoted():
    rng = random.Random(0)
    for _ in range(500):
        password = "sesame".join(rng.choices("@#:/?[] &=+!$é\\1", k=4))
        text = f"rtsp://admin:{password}@camera.invalid:8554/live?channel=1"
        assert "sesame" not in get_loggable_text(text)
        if not {"/", "?"} & set(password):
            url = urlsplit(StreamUrl.parse(text).url)
            assert (url.hostname, url.port, url.query) == ("camera.invalid", 8554, "channel=1")
            assert unquote(url.password) == password


def test_encoded_password_is_unchanged():
    url = "rtsp://admin:a%2Fb@camera.invalid/live"
    assert StreamUrl.parse(url).url == url
    assert str(StreamUrl.parse(url)) == "rtsp://camera.invalid:554"


def test_udp_port_alone_listens_on_every_interface():
    assert StreamUrl.parse("udp://@:5000").url == "udp://0.0.0.0:5000"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("udp://camera.invalid", "needs a port"), ("rist://a.invalid/b", "rist is not")],
)
def test_unusable_url_is_rejected_with_cause(text, cause):
    assert cause in get_loggable_text(text)
