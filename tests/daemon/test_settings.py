from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetrack import Box
from edgetrack.cli.main import main
from edgetrack.core.options import build_struct, get_options, parse_options
from edgetrack.daemon.settings import Settings, SettingsError, load_settings
from edgetrack.sources.settings import SourceSettings

SAMPLE = Path(__file__).parent / "samples/settings-1.toml"
KEYS = list(get_options(Settings))


def load_text(tmp_path, text, **flags):
    (tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(tmp_path / "s.toml", flags)


def test_version_1_is_readable_and_flags_override_it():
    actual = load_settings(SAMPLE, {"fps": "15", "hflip": False})
    assert actual.source == "picamera"
    assert actual.source_settings == SourceSettings(size=(640, 480), fps=15, hflip=False)
    assert actual.box == (Box(10, 20, 30, 40), Box(100, 20, 30, 40))
    assert (str(actual.publish), actual.metrics.port) == ("tcp://0.0.0.0:6000", 9100)
    assert actual.keys == SAMPLE.parent / "keys.toml"
    assert actual.tracking_config.tracker_settings == {"seed": 3}


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffsource = "demo"\r\nsize = [320, 240]\r\nbox = "1,2,3,4"\r\nmax_exposure_ms = 5\r\n',
        'Source = " demo "\nSIZE = "320 X 240"\nbox = [[1, 2, 3, 4]]\nmax-exposure-ms = "5"',
        'version = "1"\nsource = "demo"\nsize = "320,240"\nbox = ["(1; 2; 3; 4)"]\n'
        "max_exposure_ms = 5.0",
    ],
)
def test_equivalent_spellings(tmp_path, text):
    plain = {"source": "demo", "size": "320x240", "box": [1, 2, 3, 4], "max_exposure_ms": 5}
    actual, expected = load_text(tmp_path, text), load_settings(None, plain)
    assert actual == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sorce = "demo"', "unknown setting 'sorce'; the nearest is 'source'"),
        (
            'acquire = "moton"',
            "acquire: 'moton' is not one of off, motion; the nearest is 'motion'",
        ),
        ("fps = 0", "fps: 0 is not between 0.1 and 1000"),
        ("fps = nan", "fps: nan is not between"),
        ("fps = true", "fps: expected a number, not True"),
        ('hflip = "maybe"', "hflip: expected true or false"),
        ('size = "640"', "size: expected two numbers like 640x480"),
        ("box = [1, 2, 3]", "box: a box is four numbers"),
        ('publish = "tcp://here:99999"', "publish: 'tcp://here:99999' is not an endpoint"),
        ("source = demo", "line 1"),
        ("fps = 5\r\nsource = \u201cdemo\u201d", "column 10), which is a left double quotation"),
        ("fps =\u00a05", "no-break space"),
        ("version = 2", "reads version 1"),
        ("fps = 1\nFPS = 2", "twice"),
        ('source = "demo"'.encode("utf-16"), "UTF-8"),
        pytest.param("box = " + "[" * 9999, "nested", id="deep"),
        pytest.param("#" * 99999, "at most 64 KB", id="long"),
        ("fps = 5", "no source"),
        ("[zones]\ndoor = [[0, 0], [9, 9]]", "zones: 'door': expected 3 to 64 points"),
        ("[zones]\ndoor = [[0, 0], [0.5, 0], [0.5, 1]]", "coordinates are in pixels"),
        ("[zones.door]\ndwell = 2", "zones: 'door': the table has no key polygon"),
        ("[zones.door]\ncooldwn = 2", "the nearest is 'cooldown'"),
        ("[zones.door]\ndwell = -2", "dwell: -2 is not between"),
        ("[zones]\ndoor = [[0, 0], [9, 9], [20, 20]]", "no area"),
        ('source = "demo"\nignore_zones = ["road"]', "has no zone 'road'"),
        ('source = "demo"\n[tracker_settings]\nsead = 1', "no setting 'sead'"),
    ],
)
def test_invalid_setting_error_names_the_cause(tmp_path, text, cause):
    with pytest.raises(SettingsError) as error_info:
        load_text(tmp_path, text)
    assert cause in str(error_info.value)


@pytest.mark.parametrize("form", ['"{}"', '["{}"]', '"{}\\t"', '"{}', "{}"])
@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:hunter2@cam/1",
        "me:hunter2@cam/1\N{NO-BREAK SPACE}",
        "cam:554/video?token=hunter2",
        "cam/user=admin_password=hunter2.sdp",
        "10.0.0.2/hunter2/live",
    ],
)
def test_errors_contain_no_password(form, url, capsys, tmp_path):
    errors = []
    for key in *KEYS, "url":
        try:
            load_text(tmp_path, f"{key} = {form.format(url)}")
        except ValueError as error:
            errors.append(str(error))
    with pytest.raises(SystemExit):
        main(["run", "--sorce", url])
    assert errors and "hunter2" not in "".join([*errors, capsys.readouterr().err])


values = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes(),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(KEYS), values)
def test_any_value_is_accepted_or_rejected_in_one_line(key, value):
    try:
        build_struct(Settings, parse_options(Settings, {key: value}))
    except ValueError as error:
        assert (key in str(error) or key == "tracker_settings") and "\n" not in str(error)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, "tcp://127.0.0.1:5556"),
        ({"publish": "tcp://127.0.0.1:6000"}, "tcp://127.0.0.1:6001"),
        ({"publish": "ipc:///run/front"}, "ipc:///run/front-control"),
        ({"publish": "tcp://*:6000"}, "tcp://*:6001"),
        ({"publish": "tcp://*:6000", "insecure": True}, "tcp://127.0.0.1:6001"),
    ],
)
def test_control_endpoint_is_derived_from_publish(flags, expected):
    assert str(load_settings(None, {"source": "demo", **flags}).control) == expected
