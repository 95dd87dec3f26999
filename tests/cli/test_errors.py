import random
from pathlib import Path

import pytest

from edgetrack.cli.errors import parse_path_argument, redact_urls
from edgetrack.cli.main import main

URLS = [
    "rtsp://admin:sesame@127.0.0.1/live",
    "rtsp://admin:open sesame/x@127.0.0.1/live",
    "http://127.0.0.1/video?token=sesame",
    "rtmp://127.0.0.1/live/sesame",
    "rtsp//admin:sesame@127.0.0.1/live",
    "admin:sesame@127.0.0.1/live",
    "127.0.0.1/user=admin_password=sesame.sdp",
]


@pytest.mark.parametrize(
    "command",
    [
        "track {} --box=1,1,9,9",
        "track clip.mp4 --load {}",
        "track clip.mp4 --box=1,1,9,9 --csv {}",
        "replay {} --json",
        "replay . --labels {}",
        "replay . --baseline {}",
        "diversity {} --json",
        "run --config {}",
        "doctor --config {}",
        "snapshot {}",
    ],
)
def test_url_in_place_of_file_prints_no_password(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    for url in URLS:
        with pytest.raises(SystemExit) as raised:
            raise SystemExit(main([word.format(url) for word in command.split()]))
        output = "".join(capsys.readouterr())
        assert raised.value.code and "URL" in output and "sesame" not in output
    assert not list(tmp_path.iterdir())


def test_redact_urls_removes_any_password_also_from_path_object():
    rng = random.Random(0)
    for _ in range(300):
        password = "sesame".join(rng.choices("@#:/?[]&=+!$é\\'1", k=3))
        for url in f"rtsp://admin:{password}@camera/live", f"https://camera/video?key={password}":
            for message in f"cannot read {url}: denied", f"{Path('/home', url)} does not exist":
                assert "sesame" not in redact_urls(message)


def test_error_of_any_argument_is_redacted(edgetrack):
    status, _, errors = edgetrack("load", URLS[1])
    assert status == 1 and errors.endswith("rtsp:/<redacted>\n")


@pytest.mark.parametrize(
    "message",
    [
        "Woman@hidden: no label shows the target",
        "no reply from ipc:///run/edgetrack/camera/boxes",
        "tcp://127.0.0.1:5555 is in use by edgetrack@camera",
        "expected a URL like rtsp://user:password@host:554/path or http://host/path",
    ],
)
def test_redact_urls_keeps_message_without_secret(message):
    assert redact_urls(message) == message


@pytest.mark.parametrize("name", ["12:30.mp4", "clip@2x.png", "lr=0.1/out.csv", "./a:b@c", "-"])
def test_parse_path_argument_accepts_unusual_file_name(name):
    assert parse_path_argument(name) == Path(name)
