import shutil
from pathlib import Path

import numpy as np
import pytest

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


def test_added_zones_survive_a_restart_and_configured_ones_replace_them(start_server, tmp_path):
    shutil.copy(Path(__file__).with_name("samples") / "zones-1.json", tmp_path / "zones.json")
    start_server(state_dir=tmp_path)[1].set_zone("gate", TRIANGLE)

    status = start_server(state_dir=tmp_path)[1].get_status()
    assert status["zones"] == {"door": SQUARE, "gate": TRIANGLE} and status["saves_zones"]

    status = start_server(state_dir=tmp_path, zones={"door": TRIANGLE})[1].get_status()
    assert (status["zones"]["door"], status["added_zones"]) == (TRIANGLE, ["gate"])

    (tmp_path / "zones.json").write_text("{")
    with pytest.raises(ValueError, match=r"zones\.json: "):
        start_server(state_dir=tmp_path)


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
        ("0", [], "length >= 3"),
        ("0", TRIANGLE * 22, "3 to 64 points"),
        ("0", [[0, 0], [1, 0], [1, 1]], "no area"),
        (None, TRIANGLE, "name"),
        ("0", SQUARE, "cannot write"),
    ]:
        with pytest.raises(ValueError, match=cause):
            client.request("zone", name=name, polygon=polygon)
    assert client.get_status()["zones"] == expected
