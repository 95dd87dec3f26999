import os
from unittest.mock import Mock

import pytest

from edgetrack import Box, MultiTracker, Tracker
from edgetrack.daemon import target_store
from edgetrack.daemon.event_log import EventLog
from edgetrack.daemon.frame_loop import FrameLoop
from edgetrack.daemon.target_store import TargetStore
from edgetrack.multitarget.commands import execute_command
from edgetrack.protocol.commands import ClearCommand, SelectCommand

BOX = Box(100, 80, 40, 40)


@pytest.fixture
def open_store(tmp_path, make_frame):
    """Create a MultiTracker and its store, on the clock in `open_store.now`."""

    def open_store():
        loop = FrameLoop("test", None, MultiTracker(), None, {}, EventLog())
        store = TargetStore(tmp_path, loop, lambda: open_store.now)
        store.restore_targets()
        loop.multi_tracker.learn(make_frame(0, (1, BOX)))
        loop.commands.close()
        return loop.multi_tracker, store

    open_store.now = 0.0
    return open_store


@pytest.fixture
def writes(monkeypatch):
    paths = []
    monkeypatch.setattr(target_store, "write_atomically", lambda path, data: paths.append(path))
    return paths


def get_names(targets):
    return {target.id: target.name for target in targets}


def test_ids_and_names_are_restored_and_cleared_targets_are_not(open_store, tmp_path):
    targets, store = open_store()
    for name in None, "gone", "../Zoë's 100% cat", "-":
        execute_command(targets, SelectCommand(box=BOX, name=name))
    store.save_due_targets()
    execute_command(targets, ClearCommand(name="gone"))
    execute_command(targets, SelectCommand(box=BOX, id=4, name="renamed"))
    store.save_due_targets()
    (tmp_path / ".1-abcdef.target.0123.part").write_bytes(b"cut off")

    assert get_names(open_store()[0]) == {1: None, 3: "../Zoë's 100% cat", 4: "renamed"}
    assert len([Tracker.load(path) for path in tmp_path.iterdir()]) == 3


def test_foreign_files_replace_no_target_and_are_kept(open_store, tmp_path):
    targets, store = open_store()
    execute_command(targets, SelectCommand(box=BOX, name="cat"))
    store.save_due_targets()
    for name in "0.target", "1-ffffff-dog.target", "2-000000-cat.target":
        targets.targets[1].tracker.save(tmp_path / name)
    targets, store = open_store()
    store.save_due_targets(is_final=True)
    assert get_names(targets) == {1: "cat"} and len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("damage", ["empty", "truncated", "foreign", "oversized"])
def test_invalid_file_is_logged_and_unchanged(open_store, tmp_path, caplog, damage):
    targets, store = open_store()
    execute_command(targets, SelectCommand(box=BOX))
    store.save_due_targets()
    (path,) = tmp_path.iterdir()
    if damage == "foreign":
        path.write_text("a shopping list")
    else:
        os.truncate(path, {"empty": 0, "truncated": 999, "oversized": 2 << 20}[damage])
    damaged = path.read_bytes()

    targets, store = open_store()
    assert not get_names(targets) and f"skipping {path}" in caplog.text
    assert execute_command(targets, SelectCommand(box=BOX)).id == 1
    store.save_due_targets(is_final=True)
    assert path.read_bytes() == damaged and len(list(tmp_path.iterdir())) == 2


def test_target_is_written_hourly_only_while_tracked(open_store, writes):
    targets, store = open_store()
    execute_command(targets, SelectCommand(box=BOX))
    for open_store.now in range(0, 86_400, 5):
        targets.targets[1].tracked_frame_count += 1
        store.save_due_targets()
    assert 24 <= len(writes) <= 30 and len(set(writes)) == 1
    writes.clear()
    store.save_due_targets(is_final=True)
    for open_store.now in range(86_400, 2 * 86_400, 60):
        store.save_due_targets()
    assert len(writes) == 1


def test_constant_selection_is_rate_limited_and_leaves_one_file(open_store, tmp_path):
    targets, store = open_store()
    seen = set()
    for open_store.now in range(40):
        execute_command(targets, SelectCommand(box=BOX))
        store.save_due_targets()
        (path,) = tmp_path.iterdir()
        seen.add(path)
    assert len(seen) == target_store.NEW_TARGET_BURST
    store.save_due_targets(is_final=True)
    assert get_names(open_store()[0]) == {40: None}


def test_failed_write_is_reported_and_retried(open_store, tmp_path, caplog):
    targets, store = open_store()
    execute_command(targets, SelectCommand(box=BOX))
    tmp_path.rmdir()
    for open_store.now in range(60):
        store.save_due_targets()
    assert caplog.text.count("may not survive a restart") == 1 and "cannot write" in store.error
    tmp_path.mkdir()
    open_store.now += 3600
    store.save_due_targets()
    assert get_names(open_store()[0]) == {1: None} and not store.error


def test_targets_are_restored_after_sigkill(start_daemon, clip, tmp_path):
    flags, get_box = clip
    (tmp_path / "settings.toml").write_text("box = [100, 80, 30, 30]")
    env = {"STATE_DIRECTORY": str(tmp_path / "state")}
    daemon = start_daemon(*flags, "--config", tmp_path / "settings.toml", env=env)
    client = daemon.client()
    index = client.receive()["frame"]
    client.select(get_box(index), frame=index, id=1, name="tile")
    run = daemon.wait_until(client, lambda _: any(tmp_path.glob("state/targets/*tile.target")))[
        "run"
    ]
    daemon.process.kill()
    daemon.wait()

    daemon.flags += ["--size", "320x240"]
    daemon.start()

    def is_redetected(message):
        (target,) = message["targets"]  # the settings' box is ignored
        assert (target["id"], target["name"]) == (1, "tile")
        truth = target["box"] and Box(*(2 * number for number in get_box(message["frame"])))
        return message["run"] != run and truth and truth.iou(Box(*target["box"])) > 0.5

    daemon.wait_until(client, is_redetected)
    assert daemon.stop() == 0


def test_rename_survives_a_restart_without_a_rewrite(open_store, tmp_path):
    targets, store = open_store()
    targets.add_target(BOX, name="cat")
    store.save_due_targets()
    data = next(tmp_path.iterdir()).read_bytes()
    for name in "a/b", None, "dog":
        targets.rename_target(1, name)
        store.save_due_targets()
        assert get_names(open_store()[0]) == {1: name}
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data]


def test_restart_with_the_same_box_restores_the_saved_target(start_server, make_frame, tmp_path):
    listings = []
    for _ in range(3):
        server, _ = start_server(state_dir=tmp_path, box=BOX)  # also stops the previous one
        listings.append(list(tmp_path.glob("targets/*.target")))
        message = server.process_frame(make_frame(0, (1, BOX)).image)
        assert [target["id"] for target in message["targets"]] == [1]
    assert len(listings[1]) == 1 and listings[1] == listings[2]


def test_failed_save_appears_in_status(start_server, make_frame, tmp_path, edgetrack):
    server, client = start_server(state_dir=tmp_path)
    server.process_frame(make_frame(0, (1, BOX)).image)
    (tmp_path / "targets").rmdir()
    client.select(BOX)
    while not client.get_status()["save_error"]:
        client.receive()
    output = edgetrack("status", "--connect", server.publish, "--timeout", 60)[1]
    assert "a target is not saved: cannot write" in output


def test_reselected_target_keeps_its_file_if_the_write_fails(open_store, monkeypatch):
    targets, store = open_store()
    targets.add_target(BOX, name="cat")
    store.save_due_targets()
    targets.add_target(BOX, name="cat")
    monkeypatch.setattr(target_store, "write_atomically", Mock(side_effect=OSError("disk full")))
    store.save_due_targets()
    assert store.error == "disk full" and get_names(open_store()[0]) == {1: "cat"}
