import json
import shutil
from itertools import islice
from pathlib import Path

import pytest

from edgetrack import Client
from edgetrack.daemon import event_log, event_store
from edgetrack.daemon.event_store import EventStore
from edgetrack.protocol.messages import Event

SAMPLE = Path(__file__).with_name("samples") / "events-1.jsonl"
BOX = (100, 80, 40, 40)
WHOLE_FRAME = [[0, 0], [999, 0], [999, 999], [0, 999]]


def summarize(events, count):
    return [(event["number"], event["kind"]) for event in islice(events, count)]


def test_late_subscriber_gets_the_backlog_and_survives_a_restart(
    start_server, make_frame, edgetrack, caplog
):
    caplog.set_level("INFO")
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    with Client(server.publish, timeout=60) as follower:
        events = follower.follow_events(after=0)
        client.select(BOX, name="cat")
        assert next(events)["name"] == "cat"
        for _ in range(10):  # more than a message repeats
            client.clear(client.select(BOX)["id"])
        assert [next(events)["number"] for _ in range(20)] == list(range(2, 22))
        flags = "--connect", server.publish, "--timeout", 60, "--after", 19, "--count", 2
        lines = edgetrack("events", "--json", *flags)[1].splitlines()
        assert [json.loads(line)["kind"] for line in lines] == ["selected", "cleared"]
        assert edgetrack("events", *flags)[1].endswith("21: cleared #11\n")

        server, client = start_server()
        server.process_frame(make_frame(0, (1, BOX)).image)
        client.select(BOX, name="dog")
        assert (event := next(events))["number"] == 1 and event["name"] == "dog"
    assert caplog.messages.count("event 1: selected #1 cat") == 1


def test_overflow_of_the_backlog_is_logged(start_server, make_frame, monkeypatch, caplog):
    monkeypatch.setattr(event_log, "MAX_EVENT_COUNT", 10)
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    for _ in range(12):
        client.select(BOX, name="cat")
    server.process_frame(make_frame(0, (1, BOX)).image)
    assert next(client.follow_events(after=0))["number"] == 3
    assert "missed 2 events" in caplog.text


def test_version_1_resumes_numbers_positions_and_unpaired_events(
    start_server, make_frame, tmp_path
):
    shutil.copy(SAMPLE, tmp_path / "events.jsonl")
    server, client = start_server(state_dir=tmp_path)
    assert server.process_frame(make_frame(0).image)["event_offset"] == 9

    events = list(islice(client.follow_events(consumer="alarm"), 4))

    assert [(e["number"], e["kind"], e["zone"], e["source"]) for e in events] == [
        (8, "zone_left", "door", None),
        (9, "source_failed", None, "missing"),
        (10, "zone_left", "yard", "stopped"),
        (11, "source_recovered", None, "ok"),
    ]
    # A program that requests `after` 0 in each run gets no event twice.
    assert summarize(client.request("events", after=0)[0]["events"], 1) == [(10, "zone_left")]


def test_consumer_resumes_after_a_restart(start_server, make_frame, tmp_path, edgetrack):
    lines = []
    for names in "ab", "cd":
        server, client = start_server(state_dir=tmp_path)
        server.process_frame(make_frame(0, (1, BOX)).image)
        for name in names:
            client.clear(client.select(BOX, name=name)["id"])
        flags = "--connect", server.publish, "--timeout", 60, "--consumer", "log", "--count", 3
        lines += edgetrack("events", "--json", *flags)[1].splitlines()
    events = [(event["number"], event["name"]) for event in map(json.loads, lines)]
    assert events == list(enumerate("aabbcc", 1))


def test_position_beyond_the_last_event_starts_at_the_first(start_server, make_frame, caplog):
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    client.select(BOX)
    assert next(client.follow_events(after=50))["number"] == 1 and "no event 50" in caplog.text


def test_stop_publishes_every_exit(start_server, make_frame):
    server, client = start_server(zones={str(index): WHOLE_FRAME for index in range(12)})
    server.process_frame(make_frame(0, (1, BOX)).image)
    with Client(server.publish, timeout=60) as follower:
        events = follower.follow_events(after=0)
        client.select(BOX)
        assert summarize(events, 13)[-1] == (13, "zone_entered")
        server.__exit__(None)
        assert summarize(events, 12) == [(number, "zone_left") for number in range(14, 26)]


@pytest.mark.parametrize("exit_number", [3, 0], ids=["stored", "not stored"])
def test_entry_is_paired_after_sigkill(start_daemon, clip, tmp_path, exit_number):
    flags = ["--state-dir", tmp_path] if exit_number else []
    daemon = start_daemon(*clip[0], "--box", "20,30,24,24", *flags)
    client = daemon.client()
    client.set_zone("yard", WHOLE_FRAME)
    events = daemon.client().follow_events(after=0)
    assert summarize(events, 2) == [(1, "selected"), (2, "zone_entered")]
    if flags:
        daemon.wait_until(
            client, lambda _: b'"number":2' in (tmp_path / "events.jsonl").read_bytes()
        )
    daemon.process.kill()
    daemon.wait()
    daemon.start()
    event = next(events)
    assert [event[key] for key in ("number", "kind", "zone")] == [exit_number, "zone_left", "yard"]


def add_events(store, numbers, kind="found", zone=None):
    for number in numbers:
        store.event_log.add_events([Event(number, kind, 0, 0, 1, zone=zone)], 0)
        store.write_changes()


def get_numbers(path):
    return [event.number for event in EventStore(path).event_log.get_state().events]


def test_file_is_bounded_and_keeps_an_old_unpaired_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_EVENT_COUNT", 10)
    monkeypatch.setattr(event_store, "MAX_LINE_COUNT", 20)
    store = EventStore(path := tmp_path / "events.jsonl")
    add_events(store, [1], "zone_entered", "door")
    store.event_log.acknowledge_events("alarm", 1)
    add_events(store, range(2, 100))

    state = EventStore(path).event_log.get_state()
    assert len(path.read_text().splitlines()) <= 20 and get_numbers(path) == list(range(90, 100))
    assert [event.number for event in state.unpaired_events] == [1]
    assert state.positions == {"alarm": 1}


@pytest.mark.parametrize("padding", [b"", bytes(99)], ids=["truncated", "zeroed"])
def test_file_cut_at_any_byte_keeps_its_complete_lines(tmp_path, padding):
    content, path = SAMPLE.read_bytes(), tmp_path / "events.jsonl"
    for length in range(0, len(content) + 1, 13):
        path.write_bytes(content[:length] + padding)
        add_events(EventStore(path), [50])
        line_count = content[:length].count(b"\n")
        assert get_numbers(path) == [[], [], [7], [7], [7, 8], [7, 8, 9]][line_count] + [50]


@pytest.mark.parametrize(
    ("old", "new", "expected"), [('"version":1', '"version":2', []), ('"number":8', "?", [7, 9])]
)
def test_damaged_or_newer_file_is_backed_up(tmp_path, old, new, expected):
    (path := tmp_path / "events.jsonl").write_text(text := SAMPLE.read_text().replace(old, new))
    add_events(store := EventStore(path), [50])
    assert store.warnings and get_numbers(path) == [*expected, 50]
    assert (tmp_path / "events.jsonl.1.bak").read_text() == text


def test_failed_write_is_reported_and_made_up_for(tmp_path):
    store = EventStore(path := tmp_path / "state/events.jsonl")
    add_events(store, [1, 2])
    assert "cannot write" in store.error
    path.parent.mkdir()
    store.write_changes()
    assert not store.error and get_numbers(path) == [1, 2]
