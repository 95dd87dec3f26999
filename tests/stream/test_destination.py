from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetrack.stream.destination import Destination


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" UDP://host.local:5600/ ", "udp://host.local:5600"),
        ("udp://@[::1]:5600", "udp://[::1]:5600"),
        ("rtsp://host/a/b?c=d", "rtsp://host:554/a/b?c=d"),
        ("rtsp://me:p@ss/#%41@host:8554/a", "rtsp://me:p%40ss%2F%23A@host:8554/a"),
    ],
)
def test_parse_normalizes_url(text, expected):
    assert Destination.parse(text).url == expected


@pytest.mark.parametrize(
    "text",
    ["udp://host", "udp://host:0", "udp://host:1/a", "udp://host:1?a=b", "out.mp4", "host:1"],
)
def test_parse_rejects_other_destinations(text):
    with pytest.raises(ValueError, match="expected udp://"):
        Destination.parse(text)


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_password_is_never_printed_and_survives_round_trip(text):
    with suppress(ValueError):
        destination = Destination.parse(f"rtsp://me:secret{text}@host/path")
        assert "secret" not in f"{destination} {destination!r}"
        assert Destination.parse(destination.url) == destination
