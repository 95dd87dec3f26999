import threading

import numpy as np
import pytest
import zmq

from edgetrack import Client, Tracker
from edgetrack.daemon import control_server
from edgetrack.daemon.jpeg_cache import JpegCache
from edgetrack.imaging.codecs import decode_image
from edgetrack.sources.source import Frame

BOX = (100, 80, 40, 40)


def test_command_flood_is_rate_limited_per_connection(monkeypatch, start_server):
    monkeypatch.setattr(control_server, "COMMAND_BURST", 3)
    monkeypatch.setattr(control_server, "COMMANDS_PER_SECOND", 0.01)
    server, client = start_server()
    with zmq.Context() as context, context.socket(zmq.DEALER) as flooder:
        flooder.connect(server.control)
        for _ in range(5):
            flooder.send_json({"command": "clear"})
        replies = [flooder.recv_json() for _ in range(5)]
    assert client.clear() == []
    assert [reply["ok"] for reply in replies] == [True, True, True, False, False]
    assert "too many commands" in replies[-1]["error"]


def test_correlated_requests_are_answered_for_any_request_id(start_server):
    server, _ = start_server()
    with zmq.Context() as context, context.socket(zmq.REQ) as requester:
        requester.req_correlate, requester.rcvtimeo = True, 60_000
        requester.connect(server.control)
        for _ in range(256):
            requester.send_json({"command": "clear"})
            assert requester.recv_json()["ok"]


@pytest.mark.parametrize("method_name", ["init", "from_bytes"])
def test_frames_are_published_while_select_or_load_is_blocked(
    start_server, make_frame, monkeypatch, method_name
):
    server, client = start_server()
    image = make_frame(0, (1, BOX)).image
    server.process_frame(image)
    client.select(BOX, name="first")
    data, method = client.save_bytes(), getattr(Tracker, method_name)
    has_started, may_finish = threading.Event(), threading.Event()

    def run_when_released(*args):
        has_started.set()
        assert may_finish.wait(60)
        return method(*args)

    monkeypatch.setattr(Tracker, method_name, run_when_released)
    with Client(server.publish, timeout=60) as other:
        command = (other.select, [BOX]) if method_name == "init" else (other.load_bytes, [data])
        thread = threading.Thread(None, command[0], args=command[1])
        thread.start()
        assert has_started.wait(60)
        messages = [server.process_frame(image) for _ in range(5)]
        may_finish.set()
        thread.join()
    assert [len(message["targets"]) for message in messages] == [1] * 5
    assert len([server.process_frame(image) for _ in range(2)][-1]["targets"]) == 2


def test_repeated_snapshots_are_distinct_frames(start_daemon, clip):
    client = start_daemon(*clip[0]).client()
    indices = [client.get_snapshot().message["frame"] for _ in range(10)]
    assert indices == sorted(set(indices))


def test_numpy_arguments_are_accepted(start_server, make_frame):
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    reply = client.select(np.array(BOX), frame=np.int64(0), id=np.uint8(7), add=np.True_)
    assert (reply["id"], reply["frame"]) == (7, 0)
    assert client.clear(np.int32(7)) == [7]


def test_snapshot_draws_boxes_and_crops_to_a_target(start_server, make_frame):
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    client.select(BOX)
    plain, annotated, crop = (
        decode_image(client.get_snapshot(**options).jpeg).astype(int)
        for options in ({}, {"boxes": True}, {"id": 1})
    )
    difference = abs(annotated - plain).max(axis=2)
    assert np.median(difference[80, 105:135]) > 50 and difference[:60].max() == 0
    assert abs(crop - plain[60:140, 80:160]).mean() < 5
    with pytest.raises(ValueError, match="id 2"):
        client.get_snapshot(id=2)


def test_jpeg_is_encoded_once_and_cached_for_three_seconds(make_frame):
    def make_blank_frame(width):
        return Frame(np.zeros((1, width, 3), np.uint8), 0, 0, 0)

    cache = JpegCache()
    assert cache.get_jpeg(make_frame(0), None) is cache.get_jpeg(make_frame(0), 9999)
    cache.get_jpeg(make_frame(0), 200)
    cache.get_jpeg(make_frame(90), None)
    assert decode_image(cache.find_larger_jpeg(make_blank_frame(160))).shape == (240, 320, 3)
    assert not cache.find_larger_jpeg(make_blank_frame(320))
    cache.get_jpeg(make_frame(100), None)
    assert not cache.find_larger_jpeg(make_blank_frame(160))
