import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from edgetrack.daemon.zone_store import ZoneStore
from edgetrack.protocol.zones import parse_zone

BOX = (100, 80, 40, 40)
SQUARE = [[0, 0], [200, 0], [200, 200], [0, 200]]
TRIANGLE = [[300, 0], [310, 0], [300, 10]]


def test_added_zone_gives_events_until_it_is_removed(start_server, make_frame):
    (server, client), image = start_server(), make_frame(0, (1, BOX)).image
    server.process_frame(image)
    client.select(BOX)
    events = client.clone().follow_events(after=1)

    client.set_zone("door", np.array(SQUARE))

    assert server.process_frame(image)["zone_revision"] == 1
    assert [(event := next(events))["kind"], event["zone"]] == ["zone_entered", "door"]
    assert server.process_frame(image)["targets"][0]["zones"] == ["door"]

    client.remove_zone("door")

    assert server.process_frame(image)["targets"][0]["zones"] == []
    assert [(event := next(events))["kind"], event["zone"]] == ["zone_left", "door"]


@pytest.mark.parametrize("sample", ["zones-1.json", "zones-2.json"])
def test_added_zones_survive_a_restart(start_server, tmp_path, sample):
    shutil.copy(Path(__file__).with_name("samples") / sample, tmp_path / "zones.json")
    start_server(state_dir=tmp_path)[1].set_zone("gate", TRIANGLE, dwell=2, cooldown=30)

    status = start_server(state_dir=tmp_path)[1].get_status()
    assert status["zones"] == {"door": SQUARE, "gate": TRIANGLE} and status["saves_zones"]
    gate = ZoneStore({}, tmp_path / "zones.json").zones["gate"]
    assert (gate.dwell, gate.cooldown) == (2, 30)


def test_shadowed_and_invalid_zones_stay_in_the_file(tmp_path):
    path, triangle = tmp_path / "zones.json", parse_zone(TRIANGLE)
    path.write_text(json.dumps({"version": 1, "zones": {"door": SQUARE, "line": [[1, 2]]}}))
    store = ZoneStore({"door": triangle}, path)
    store.set_zone("gate", triangle)

    assert store.zones == {"door": triangle, "gate": triangle} and len(store.warnings) == 2
    assert ZoneStore({}, path).zones == {"door": parse_zone(SQUARE), "gate": triangle}
    assert json.loads(path.read_text())["zones"]["line"] == [[1, 2]]


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"\xff\0", b"[]", b'{"version": 3, "zones": {}}', b'{"a":' + b"[" * 10**6],
    ids=range(6),
)
def test_invalid_file_is_skipped_and_backed_up_before_a_write(tmp_path, content, caplog):
    (path := tmp_path / "zones.json").write_bytes(content)
    store = ZoneStore({}, path)
    assert not store.zones and f"skipping {path}" in caplog.text and path.read_bytes() == content

    store.set_zone("gate", parse_zone(TRIANGLE))
    assert list(ZoneStore({}, path).zones) == ["gate"]
    assert (tmp_path / "zones.json.1.bak").read_bytes() == content


def test_invalid_zone_commands_change_nothing(start_server, tmp_path):
    _, client = start_server(state_dir=tmp_path, zones={"yard": SQUARE})
    angles = np.linspace(0, 6, 64)
    client.set_zone("[" * 64, 100 + 99 * np.c_[np.cos(angles), np.sin(angles)])  # the largest
    for index in range(30):
        client.set_zone(str(index), TRIANGLE)
    expected = client.get_status()["zones"]
    (tmp_path / "zones.json").unlink()
    (tmp_path / "zones.json").mkdir()
    for name, polygon, cause in [
        ("yard", TRIANGLE, "settings file"),
        ("yard", None, "settings file"),
        ("absent", None, "no zone has the name"),
        ("another", TRIANGLE, "at most 32"),
        ("0", [], "3 to 64 points"),
        ("0", (TRIANGLE * 54)[:160], "3 to 64 points .* not 160"),
        ("0", [TRIANGLE], "3 levels deep, not 4"),
        ("0", [[0, 0], [1, 0], [1, 1]], "no area"),
        (None, TRIANGLE, "name"),
        ("0", SQUARE, "cannot write"),
    ]:
        with pytest.raises(ValueError, match=cause):
            client.request("zone", name=name, polygon=polygon)
    assert client.get_status()["zones"] == expected
