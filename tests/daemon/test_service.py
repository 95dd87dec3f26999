"""The daemon as users run it: a real process and real sockets."""

import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from edgetrack import Box, Client
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.sources.video_reader import VideoReader


def format_box(box):
    return ",".join(map(str, box))


def compute_iou(target, box):
    return Box(*target["box"]).iou(Box(*box)) if target["box"] else 0


def receive_all_messages(daemon):
    """As any language's subscriber would get them."""
    messages = []
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo, subscriber.reconnect_ivl = 60_000, 5
        subscriber.subscribe(b"")
        subscriber.connect(daemon.publish)
        while (message := subscriber.recv_json())["source"] != "ended":
            if message["frame"] is not None:
                messages.append(message)
    assert daemon.wait() == 0
    return messages


def test_published_boxes_match_the_ground_truth(start_daemon, make_clip, tmp_path, make_tcp_flags):
    ground_truth = make_clip(tmp_path / "images", 60)
    flags = (
        "--source",
        tmp_path / "images",
        "--box",
        format_box(ground_truth[0]),
        "--camera",
        "front",
    )
    messages = receive_all_messages(start_daemon(*flags, *make_tcp_flags()))

    assert messages[-1]["frame"] == 59
    assert np.mean([compute_iou(m["targets"][0], ground_truth[m["frame"]]) for m in messages]) > 0.7
    assert len({message["run"] for message in messages}) == 1
    assert [m["frame"] for m in messages] == sorted(m["frame"] for m in messages)
    last = messages[-1]
    assert (last["v"], last["camera"], last["size"], last["source"]) == (
        1,
        "front",
        [160, 120],
        "ok",
    )
    assert last["captured_ns"] < last["published_ns"] < time.monotonic_ns()
    assert last["time"] == pytest.approx(time.time(), abs=60)
    x, y, w, h = last["targets"][0]["box"]
    offset = [(x + w / 2 - 80) / 80, (y + h / 2 - 60) / 60]
    assert last["targets"][0]["offset"] == pytest.approx(offset, abs=1e-3)


def test_published_boxes_track_a_real_video(start_daemon, data, tmp_path):
    (sequence,) = find_sequences([data / "short/Woman"])
    for index, frame in zip(range(60), sequence.read_frames(), strict=False):
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), frame)
    messages = receive_all_messages(
        start_daemon("--source", tmp_path, "--box", sequence.get_ground_truth(0))
    )
    assert (
        np.mean(
            [compute_iou(m["targets"][0], sequence.get_ground_truth(m["frame"])) for m in messages]
        )
        > 0.5
    )


def test_cli_commands(start_daemon, clip, edgetrack, tmp_path):
    flags, get_box = clip
    daemon = start_daemon(*flags)
    client = daemon.client()
    connection_args = "--connect", daemon.publish, "--timeout", 60
    assert "none: choose one" in edgetrack("status", *connection_args)[1]

    assert edgetrack("select", "-10,5,30,30", *connection_args)[1].startswith(
        "following #1 from 0,5,20,30"
    )
    index = client.receive()["frame"]
    edgetrack(
        "select",
        "--box",
        format_box(get_box(index)),
        "--frame",
        index,
        "--name",
        "tile",
        *connection_args,
    )
    message = daemon.wait_until(
        client, lambda m: [t["state"] for t in m["targets"][1:]] == ["tracking"]
    )
    assert compute_iou(message["targets"][1], get_box(message["frame"])) > 0.5
    assert "#2 tile" in edgetrack("status", *connection_args)[1]
    assert edgetrack("rename", "roof", "--id", 1, *connection_args)[1] == "renamed #1 roof\n"
    assert "already has the name" in edgetrack("rename", "tile", "--id", 1, *connection_args)[2]
    assert edgetrack("clear", "--id", 1, *connection_args)[1] == "cleared #1\n"
    assert [
        t["id"] for t in json.loads(edgetrack("status", "--json", *connection_args)[1])["targets"]
    ] == [2]

    lines = edgetrack("watch", "--count", 2, *connection_args)[1].splitlines()
    assert len(lines) == 2 and re.match(r"camera  frame \d+  #2 tile \w+ at \d+,\d+,", lines[0])
    assert json.loads(edgetrack("watch", "--json", "--count", 1, *connection_args)[1])["v"] == 1
    edgetrack("snapshot", tmp_path / "now.jpg", *connection_args)
    assert cv2.imread(str(tmp_path / "now.jpg")).shape == (120, 160, 3)
    assert daemon.stop() == 0


def test_loaded_target_is_redetected(start_daemon, clip, edgetrack, tmp_path):
    flags, get_box = clip
    daemon = start_daemon(*flags, "--box", format_box(get_box(0)))
    client, file = daemon.client(), tmp_path / "tile.target"
    connection_args = "--connect", daemon.publish, "--timeout", 60
    assert edgetrack("save", file, *connection_args)[0] == 0
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-9])
    assert "truncated" in edgetrack("load", tmp_path / "cut", *connection_args)[2]
    assert client.clear() == [1]
    assert "no target" in edgetrack("save", file, *connection_args)[2]

    assert (
        edgetrack("load", file, "--name", "tile", *connection_args)[1] == "searching for #2 tile\n"
    )
    daemon.wait_until(
        client,
        lambda m: any(
            t["id"] == 2 and compute_iou(t, get_box(m["frame"])) > 0.5 for t in m["targets"]
        ),
    )


def test_opencv_starts_no_thread_pool(start_daemon):
    daemon = start_daemon("--source", "demo", "--loop", env={"OPENCV_FOR_THREADS_NUM": "4"})
    daemon.client().get_snapshot(width=320)
    # The frame loop, capture, control, ZeroMQ's two, the relay, and its two for this client.
    assert len(list(Path(f"/proc/{daemon.process.pid}/task").iterdir())) == 8


def test_invalid_commands_do_not_affect_the_track(start_daemon, clip):
    flags, get_box = clip
    daemon = start_daemon(*flags, "--box", format_box(get_box(0)))
    client = daemon.client()
    with zmq.Context() as context, context.socket(zmq.REQ) as requester:
        requester.rcvtimeo = 60_000
        requester.connect(daemon.control)
        for parts, cause in [
            ([b""], "JSON"),
            ([b"\xff{"], "JSON"),
            ([b"[" * 4000], "nests"),
            ([b" " * 70_000], "65536 bytes"),
            ([b'{"command": "slect"}'], "'select'"),
            ([b'{"command": "clear", "idd": 3}'], "'id'"),
            ([b'{"command": "clear", "id": 3}'], "no target has the id 3"),
            ([b'{"command": "clear"}', b"more"], "second part"),
            ([b'{"command": "select", "box": [1, 2, NaN, 4]}'], "NaN"),
            ([b'{"command": "select", "box": [1, 2, 0, 4]}'], "empty"),
            ([b'{"command": "select", "box": [500, 2, 9, 9]}'], "outside the 160x120"),
            ([b'{"command": "select", "point": [500, 2]}'], "outside the 160x120"),
            ([b'{"command": "select", "box": [1, 2, 9, 9], "frame": 99999}'], "not arrived yet"),
        ]:
            requester.send_multipart(parts)
            reply = requester.recv_json()
            assert reply["ok"] is False and cause in reply["error"], reply
    status = client.get_status()
    assert [target["id"] for target in status["targets"]] == [1]
    assert compute_iou(status["targets"][0], get_box(status["frame"])) > 0.5


def test_snapshot_includes_its_message_and_score_maps(start_daemon, clip):
    flags, get_box = clip
    client = start_daemon(*flags, "--box", format_box(get_box(0))).client()
    while client.receive()["frame"] < 2:
        pass
    jpeg, message, maps = client.get_snapshot(maps=True)
    frames = np.array(list(VideoReader(flags[1])), int)
    errors = abs(frames - cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1)).mean(axis=(1, 2, 3))
    assert get_box(errors.argmin()) == get_box(message["frame"])
    assert "fused" in {each.view for each in maps}
    assert cv2.imdecode(np.frombuffer(maps[0].png, np.uint8), 0).max() > 0
    small = client.get_snapshot(width=80)
    assert cv2.imdecode(np.frombuffer(small.jpeg, np.uint8), 1).shape == (60, 80, 3)
    assert small.maps == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--source", "absent.mp4"], "absent.mp4 does not exist"),
        (["--source", __file__], "not a video"),
        (["--source", "demo", "--box", "700,10,50,50"], "outside the 640x480 frame"),
        (
            ["--source", "demo", "--publish", "tcp://0.0.0.0:1", "--control", "ipc://c"],
            "needs keys",
        ),
    ],
)
def test_invalid_settings_exit_with_status_78(start_daemon, flags, cause):
    daemon = start_daemon(*flags)
    assert daemon.wait() == 78
    assert cause in daemon.log.splitlines()[-1]


def test_bound_endpoints_are_not_taken_over(start_daemon, clip, find_free_port):
    port = f"tcp://127.0.0.1:{find_free_port()}"
    first = start_daemon(*clip[0])
    run = first.client().get_status()["run"]
    second = start_daemon(*clip[0], "--publish", port, "--control", first.control)
    assert second.wait() == 1 and "another daemon uses it" in second.log
    assert first.client().get_status()["run"] == run

    with socket.create_server(("127.0.0.1", int(port.split(":")[2]))):
        third = start_daemon(*clip[0], "--publish", port, "--control", first.control + "3")
        assert third.wait() == 1
    assert third.log == f"edgetrack: cannot listen on {port}: Address already in use\n"

    log_file = first.publish.replace("boxes", "log")
    fourth = start_daemon(*clip[0], "--publish", log_file, "--control", port)
    assert fourth.wait() == 78 and "publishing on" in first.log


def test_missing_camera_is_published_and_watchdog_is_notified(start_daemon):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # an abstract name
        systemd.settimeout(60)
        env = {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "WATCHDOG_USEC": "300000"}
        daemon = start_daemon("--source", "/dev/video987", env=env)
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    with Client(daemon.publish, timeout=60) as client:
        message = daemon.wait_until(client, lambda message: message["source"] == "missing")
        assert message["frame"] is None
        assert "/dev/video987" in client.get_status()["source_detail"]
        with pytest.raises(ValueError, match="no frame"):
            client.select((1, 1, 9, 9))
    assert daemon.stop() == 0


def test_metrics_endpoint(start_daemon, clip, find_free_port):
    port = find_free_port()
    daemon = start_daemon(*clip[0], "--box", format_box(clip[1](0)), "--metrics", port)
    daemon.wait_until(daemon.client(), lambda message: message["frame"] > 3)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as page:
        families = list(text_string_to_metric_families(page.read().decode()))
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["edgetrack_frames_total",] >= 2
    assert values["edgetrack_latency_seconds",] > 0
    assert (values["edgetrack_source", "ok"], values["edgetrack_source", "missing"]) == (1, 0)
    assert sum(value for key, value in values.items() if key[0] == "edgetrack_targets") == 1


def test_blocked_subscriber_has_a_bounded_backlog(start_daemon, clip):
    daemon = start_daemon(*clip[0], "--fps", 1000)
    client = daemon.client()
    with zmq.Context() as context, context.socket(zmq.SUB) as blocked:
        blocked.rcvhwm, blocked.rcvtimeo = 1, 60_000
        blocked.subscribe(b"")
        blocked.connect(daemon.publish)
        blocked.recv()
        frame_limit = client.get_status()["frames"] + 900
        while (status := client.get_status())["frames"] < frame_limit:
            client.receive()
        backlog = 0
        while blocked.recv_json()["frame"] < status["frame"]:
            backlog += 1
    assert backlog < 700


def test_demo(tmp_path):
    command = [sys.executable, "-m", "edgetrack", "demo", "--fps", "120"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    assert "#1 tracking at" in process.stdout and "Look at demo.mp4" in process.stdout
    assert next(iter(VideoReader(tmp_path / "demo.mp4"))).shape == (480, 640, 3)
