import json
import runpy
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import jsonschema
import pytest

from edgetrack import Box, Client, Server
from tools.write_protocol_schema import SCHEMA_PATH, build_schema

BOX = (100, 80, 40, 40)


def test_pushed_frames_are_copied_and_tracked(start_server, make_frame):
    server, client = start_server()
    image = make_frame(0, (1, BOX)).image
    captured_ns = time.monotonic_ns() - 10**7
    assert server.push_frame(image, captured_ns) == 0
    image[:] = 0  # a camera reuses its buffer
    assert next(m for m in client if m["frame"] == 0)["captured_ns"] == captured_ns
    client.select(BOX, frame=0)
    (target,) = server.process_frame(make_frame(1, (1, (104, 80, 40, 40))).image)["targets"]
    assert Box(*target["box"]).iou(Box(104, 80, 40, 40)) > 0.7


def test_invalid_frames_are_rejected_and_gray_ones_accepted(start_server, make_frame):
    server, client = start_server()
    image = make_frame(0).image
    for arguments, cause in [
        ([image / 255], "uint8"),
        ([image[..., [0, 1, 2, 2]]], "shape"),
        ([image, time.time_ns()], "time.monotonic_ns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            server.push_frame(*arguments)
    assert server.process_frame(image[..., :1])["frame"] == 0 and client.get_snapshot().jpeg


@pytest.mark.parametrize("settings", [{"size": (64, 48)}, {"source": "demo"}, {"publsh": "x"}])
def test_inapplicable_settings_are_rejected(settings):
    with pytest.raises(ValueError, match=r"source|unknown setting"):
        Server(**settings)


def test_frame_loop_error_is_raised_in_the_caller(ipc_endpoint, make_frame):
    with (
        pytest.raises(ValueError, match="outside the 320x240"),
        Server(publish=ipc_endpoint, box=(500, 0, 9, 9)) as server,
    ):
        while True:
            server.push_frame(make_frame(0).image)


def test_own_camera_example_with_a_fake_picamera2(ipc_endpoint, make_frame, monkeypatch):
    with Client(ipc_endpoint, timeout=60) as client:

        def capture_arrays(names):
            if client.receive()["frame"]:
                raise KeyboardInterrupt
            return [make_frame(0).image], {"SensorTimestamp": time.monotonic_ns()}

        camera = Mock(capture_arrays=capture_arrays)
        monkeypatch.setitem(sys.modules, "picamera2", Mock(Picamera2=lambda: nullcontext(camera)))
        monkeypatch.setattr(sys, "argv", ["own_camera.py", ipc_endpoint])
        with pytest.raises(KeyboardInterrupt):
            runpy.run_path(Path(__file__).parents[2] / "docs/examples/own_camera.py")


def test_schema_is_current_and_describes_real_traffic(start_server, make_frame):
    schema = json.loads(SCHEMA_PATH.read_text())
    assert schema == json.loads(json.dumps(build_schema())), "run tools/write_protocol_schema.py"

    def is_valid(name, value):
        definition = {"$defs": schema["$defs"], "$ref": f"#/$defs/{name}"}
        return jsonschema.Draft202012Validator(definition).is_valid(value)

    server, client = start_server(fov=60, zones={"all": [(0, 0), (999, 0), (0, 999)]})
    assert is_valid("FrameMessage", client.receive())
    server.process_frame(make_frame(0, (1, BOX)).image)
    assert is_valid("SelectReply", client.select(BOX))
    message = server.process_frame(make_frame(0, (1, BOX)).image)
    assert is_valid("FrameMessage", message) and not is_valid("FrameMessage", message | {"size": 1})
    assert is_valid("StatusReply", client.get_status())
    assert is_valid("SnapshotReply", client.request("picture", maps=True)[0])
    assert is_valid("Command", {"command": "select", "box": [1, 2, 3, 4], "name": "cat"})
    assert not is_valid("Command", {"command": "select", "idd": 1})


def test_unusable_directories_are_skipped_and_reported(
    start_server, make_frame, tmp_path, edgetrack
):
    (file := tmp_path / "file").touch()
    server, client = start_server(state_dir=file, record=file / "a", clips=file / "b", box=BOX)
    assert server.process_frame(make_frame(0, (1, BOX)).image)["targets"]
    output = edgetrack("status", "--connect", server.publish, "--timeout", 60)[1]
    assert all(f"cannot {verb}" in output for verb in ("save targets", "record", "write clips"))
    assert not client.get_status()["saves_zones"]


def test_directories_in_place_of_state_files_are_skipped(start_server, tmp_path):
    for name in "zones.json", "events.jsonl", "targets/1-abcdef.target", "targets/.1.target.2.part":
        (tmp_path / name).mkdir(parents=True)
    assert len(start_server(state_dir=tmp_path)[1].get_status()["warnings"]) == 3
