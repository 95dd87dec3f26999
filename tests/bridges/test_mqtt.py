"""`edgetrack mqtt` with a Mosquitto broker that requires a login and TLS."""

import getpass
import json
import re
import shutil
import subprocess
import time
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgetrack.bridges.mqtt.broker import BrokerUrl
from edgetrack.bridges.mqtt.states import StateFilter
from edgetrack.bridges.mqtt.topics import compute_digest

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
PASSWORD = "S3/C#R@ET?"
BASE = "edgetrack/front%2Fdoor"
BOX = 20, 30, 24, 24


class Broker:
    """Mosquitto without persistence, and a subscriber to all of its topics."""

    def __init__(self, directory, port, wait_until):
        self.port, self.certificate, self._wait_until = port, directory / "cert.pem", wait_until
        self.url, self._config = f"mqtts://user@127.0.0.1:{port}", directory / "mosquitto.conf"
        key, passwords = directory / "key.pem", directory / "passwords"
        openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
        options = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate
        subprocess.run([*openssl.split(), *options], check=True, capture_output=True)
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "user", PASSWORD], check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\npassword_file {passwords}\nlistener {port} 127.0.0.1\n"
            f"certfile {self.certificate}\nkeyfile {key}\n"
        )

    def start(self):
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        self.values, self.events, self.history = {}, [], []
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("user", PASSWORD)
        client.tls_set(self.certificate)
        client.reconnect_delay_set(0.02, 0.02)
        client.on_connect, client.on_message = lambda *_: client.subscribe("#"), self._on_message
        client.connect_async("127.0.0.1", self.port)
        client.loop_start()
        self._wait_until(client.is_connected)

    def stop(self):
        self.client.disconnect()
        self.client.loop_stop()
        self._process.kill()
        self._process.wait()

    def _on_message(self, client, userdata, message):
        self.values = self.values | {message.topic: message.payload}
        self.history.append((message.topic, message.payload))
        if message.topic == f"{BASE}/events":
            self.events.append(json.loads(message.payload))

    def wait_for(self, topic, expected=None):
        """Wait until the payload equals `expected`, or by default until there is one."""
        topic = f"{BASE}/{topic}"
        self._wait_until(lambda: topic in self.values and expected in (None, self.values[topic]))
        return self.values[topic]

    def execute(self, payload):
        self.values.pop(f"{BASE}/reply", None)
        self.client.publish(f"{BASE}/command", payload)
        return json.loads(self.wait_for("reply"))

    def get_entities(self):
        configs = {k: v for k, v in self.values.items() if k.startswith("homeassistant/") and v}
        configs.pop("homeassistant/status", None)
        assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", k) for k in configs)
        return {(k.split("/")[1], json.loads(v)["name"]): json.loads(v) for k, v in configs.items()}


@pytest.fixture
def broker(tmp_path, free_port, wait_until):
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    broker = Broker(tmp_path, free_port, wait_until)
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture
def daemon(start_daemon, daemon_flags, tmp_path):
    (tmp_path / "zones.toml").write_text("[zones]\nleft = [[0, 0], [80, 0], [80, 120], [0, 120]]")
    return start_daemon(
        *daemon_flags, "--camera", "front/door", "--config", tmp_path / "zones.toml"
    )


@pytest.fixture
def connect_bridge(broker, daemon, start_bridge):
    def connect(*flags):
        flags += "--broker", broker.url, "--ca-file", broker.certificate, "--rate", 20
        bridge = start_bridge(
            "mqtt", "--connect", daemon.publish, *flags, env={"MQTT_PASSWORD": PASSWORD}
        )
        broker.wait_for("availability", b"online")
        return bridge

    return connect


def test_state_events_discovery_and_commands(broker, daemon, connect_bridge, wait_until):
    client = daemon.client()
    broker.client.publish(
        f"{BASE}/command", '{"command": "select", "point": [99, 99]}', retain=True
    )
    broker.wait_for("command")
    bridge = connect_bridge("--commands")
    name, topic = "Zoë/+#{{ 1 }}", "targets/Zoë%2F%2B%23{{ 1 }}"
    assert broker.execute(json.dumps({"command": "select", "box": BOX, "name": name}))["id"] == 1
    broker.wait_for(f"{topic}/state", b"tracking")
    broker.wait_for("zones/left", b"1")
    assert json.loads(broker.wait_for(f"{topic}/position"))["box"] == pytest.approx(BOX, abs=3)
    snapshot = cv2.imdecode(np.frombuffer(broker.wait_for(f"{topic}/snapshot"), np.uint8), 1)
    assert snapshot.shape[:2] == pytest.approx((48, 48), abs=6)

    entities = broker.get_entities()
    assert entities["sensor", name]["state_topic"] == f"{BASE}/{topic}/state"
    assert entities["image", name]["image_topic"] == f"{BASE}/{topic}/snapshot"
    assert entities["binary_sensor", "left"]["state_topic"] == f"{BASE}/zones/left"
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities) == 8
    assert "json_attributes_topic" not in entities["sensor", name]

    for payload in b"\xff", b"[]", b'{"command": "clear", "idd": 1}', b'{"command": "picture"}':
        assert broker.execute(payload)["ok"] is False
    assert broker.execute(b'{"command": "clear", "self": null}') == {"ok": True, "cleared": [1]}
    broker.wait_for(f"{topic}/state", b"")
    wait_until(lambda: len(broker.get_entities()) == 6)
    wait_until(lambda: len(broker.events) == 4)
    kinds = [event["event_type"] for event in broker.events]
    order = [topic for topic, _ in broker.history]
    assert (
        order.index(entities["image", "left"]["image_topic"])
        < broker.history.index((f"{BASE}/zones/left", b"1"))
        < [index for index, topic in enumerate(order) if topic == f"{BASE}/events"][1]
    )
    assert kinds == ["selected", "zone_entered", "zone_left", "cleared"]
    client.set_zone("added", [(0, 0), (9, 0), (0, 9)])
    broker.wait_for("zones/added", b"0")
    client.remove_zone("added")
    broker.wait_for("zones/added", b"")
    assert ("binary_sensor", "added") not in broker.get_entities(), "the entity is deleted first"
    assert set(kinds) <= set(entities["event", "Event"]["event_types"])
    bridge.terminate()
    broker.wait_for("availability", b"offline")
    assert bridge.wait(60) == 0 and not client.get_status()["targets"]


def test_restarts_of_broker_bridge_and_daemon(broker, daemon, connect_bridge, wait_until):
    client, bridge = daemon.client(), connect_bridge()
    consumer = "mqtt-" + compute_digest(f"mqtts://127.0.0.1:{broker.port} None")
    broker.client.publish(f"{BASE}/command", '{"command": "select", "point": [99, 99]}')
    broker.wait_for("command")
    broker.stop()
    wait_until(lambda: "retrying" in bridge.log_path.read_text())
    assert client.select(BOX, name="cat")["id"] == 1, "commands are disabled by default"
    daemon.wait_until(client, lambda message: message["event_count"] == 2 and not message["events"])
    broker.start()
    broker.wait_for("targets/cat/state", b"tracking")
    assert not broker.events, "they wait for Home Assistant to reconnect"
    broker.client.publish("homeassistant/status", "online")
    wait_until(lambda: len(broker.events) == 2)
    assert [event["kind"] for event in broker.events] == ["selected", "zone_entered"]
    assert all(event["has_snapshot"] for event in broker.events)

    daemon.wait_until(
        client, lambda _: client.request("acknowledge", consumer=consumer)[0]["number"] == 2
    )
    bridge.kill()
    broker.wait_for("availability", b"offline")  # the last will
    client.clear()
    connect_bridge()
    broker.wait_for("targets/cat/state", b"")
    wait_until(lambda: len(broker.get_entities()) == 6)

    daemon.stop()
    broker.wait_for("availability", b"offline")
    daemon.flags += ["--box", "20,30,24,24"]
    daemon.start()
    broker.wait_for("targets/@1/state", b"tracking")
    broker.wait_for("availability", b"online")
    wait_until(lambda: len(broker.events) == 6)
    daemon.stop()
    broker.wait_for("zones/left", b"unknown")
    wait_until(lambda: len(broker.events) == 7)
    assert [event["number"] for event in broker.events] == [1, 2, 3, 4, 1, 2, 3]


def test_camera_with_a_used_name_moves_to_its_own_topic(
    broker, daemon, connect_bridge, start_daemon, daemon_flags, start_bridge, wait_until
):
    daemon.client().select(BOX, name="first")
    first_bridge = connect_bridge()
    other = start_daemon(*daemon_flags, "--camera", "front/door")
    other.client().select(BOX, name="second")
    flags = "--connect", other.publish, "--broker", broker.url, "--ca-file", broker.certificate

    def find_second():
        pattern = rf"{BASE}-\w{{6}}/targets/second/state"
        return next((topic for topic in broker.values if re.fullmatch(pattern, topic)), None)

    bridge = start_bridge("mqtt", *flags, env={"MQTT_PASSWORD": PASSWORD})
    availability = wait_until(find_second).replace("targets/second/state", "availability")
    assert "another camera uses" in bridge.log_path.read_text()
    assert not [topic for topic, payload in broker.history if payload in (b"", b"offline")]

    for each in first_bridge, bridge:
        each.terminate()
        each.wait(60)
    wait_until(lambda: broker.values[availability] == b"offline")
    start_bridge("mqtt", *flags, env={"MQTT_PASSWORD": PASSWORD})
    wait_until(lambda: broker.values[availability] == b"online")
    assert broker.values[f"{BASE}/targets/first/state"] == b"tracking"


def test_acquired_target_has_topics_and_no_entity(
    broker, start_server, start_bridge, make_frame, wait_until
):
    server, _ = start_server(acquire="motion", camera="front/door")
    flags = "--connect", server.publish, "--broker", broker.url, "--ca-file", broker.certificate
    start_bridge("mqtt", *flags, env={"MQTT_PASSWORD": PASSWORD})
    start_ns = time.monotonic_ns() - 10 * 10**9
    for index in range(40):
        image = make_frame(index, *[(1, (6 * index - 50, 100, 40, 40))] * (index > 9)).image
        server.push_frame(image, start_ns + index * 10**8)
        if next(message for message in server.client if message["frame"] == index)["targets"]:
            break
    broker.wait_for("targets/@1/state")
    assert {name for _, name in broker.get_entities()} == {
        "Source",
        "Visible targets",
        "Event",
        "Snapshot",
    }


def test_label_is_in_topics_positions_and_events(broker, daemon, connect_bridge, wait_until):
    connect_bridge()
    daemon.client().submit_detections([BOX], labels=["cat"])
    broker.wait_for("targets/@1/label", b"cat")
    assert json.loads(broker.wait_for("targets/@1/position"))["label"] == "cat"
    wait_until(lambda: broker.events)
    assert (broker.events[0]["kind"], broker.events[0]["label"]) == ("selected", "cat")


def test_state_filter_ignores_flicker_and_passes_events_and_lasting_changes():
    state_filter = StateFilter()

    def compute_state(state, now, *events):
        target = {"id": 1, "name": None, "state": state}
        message = {"source": "ok", "targets": [target], "occupancy": {}}
        return state_filter.compute_values(message, events, now)["targets/@1/state"].decode()

    flicker = ["tracking", "uncertain", "lost"] * 20
    assert {compute_state(state, index / 6) for index, state in enumerate(flicker)} == {"tracking"}
    assert compute_state("lost", 10, {"id": 1, "zone": None}) == "lost"
    assert [compute_state("uncertain", now) for now in (11, 12.1)] == ["lost", "uncertain"]


def test_login_and_certificate_errors_are_logged_without_the_password(
    broker, daemon, start_bridge, wait_until
):
    url = broker.url.replace("user@", "user:wrong-S3CRET@")
    arguments = "mqtt", "--connect", daemon.publish, "--broker", url
    trusting, untrusting = (
        start_bridge(*arguments, "--ca-file", broker.certificate),
        start_bridge(*arguments),
    )
    wait_until(lambda: "Not authorized" in trusting.log_path.read_text())
    wait_until(lambda: "certificate verify failed" in untrusting.log_path.read_text())
    assert "S3CRET" not in trusting.log_path.read_text() + untrusting.log_path.read_text()


@pytest.mark.parametrize("password", [PASSWORD, quote(PASSWORD, safe="")])
def test_broker_url_parsing(password):
    url = BrokerUrl.parse(f"mqtts://user:{password}@Broker.local/")
    assert (str(url), url.password) == ("mqtts://broker.local:8883", PASSWORD)
    assert "S3" not in repr(url)


@pytest.mark.parametrize("text", ["http://u:S3CRET@h", "mqtt://u:S3CRET", "mqtt://h/?p=S3CRET", ""])
def test_invalid_broker_url_is_not_quoted(text):
    with pytest.raises(ValueError, match="is not a URL") as error_info:
        BrokerUrl.parse(text)
    assert "S3CRET" not in str(error_info.value)
