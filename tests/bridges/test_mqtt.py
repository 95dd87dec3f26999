"""`edgetrack mqtt` with a Mosquitto broker that requires a login and TLS."""

import getpass
import json
import re
import shutil
import subprocess
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgetrack.bridges.mqtt.broker import BrokerUrl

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
        self.values, self.events = {}, []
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
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities) == 6

    for payload in b"\xff", b"[]", b'{"command": "clear", "idd": 1}', b'{"command": "picture"}':
        assert broker.execute(payload)["ok"] is False
    assert broker.execute(b'{"command": "clear", "self": null}') == {"ok": True, "cleared": [1]}
    broker.wait_for(f"{topic}/state", b"")
    wait_until(lambda: len(broker.get_entities()) == 4)
    kinds = [event["event_type"] for event in broker.events]
    assert kinds == ["selected", "zone_entered", "zone_left", "cleared"]
    client.set_zone("added", [(0, 0), (9, 0), (0, 9)])
    broker.wait_for("zones/added", b"0")
    client.remove_zone("added")
    broker.wait_for("zones/added", b"")
    assert set(kinds) <= set(entities["event", "Event"]["event_types"])
    bridge.terminate()
    broker.wait_for("availability", b"offline")
    assert bridge.wait(60) == 0 and not client.get_status()["targets"]


def test_restarts_of_broker_bridge_and_daemon(broker, daemon, connect_bridge, wait_until):
    client, bridge = daemon.client(), connect_bridge()
    broker.client.publish(f"{BASE}/command", '{"command": "select", "point": [99, 99]}')
    broker.wait_for("command")
    broker.stop()
    wait_until(lambda: "retrying" in bridge.log_path.read_text())
    assert client.select(BOX, name="cat")["id"] == 1, "commands are disabled by default"
    daemon.wait_until(client, lambda message: message["event_count"] == 2 and not message["events"])
    broker.start()
    broker.wait_for("targets/cat/state", b"tracking")
    assert [event["kind"] for event in broker.events] == ["selected", "zone_entered"]

    bridge.kill()
    broker.wait_for("availability", b"offline")  # the last will
    client.clear()
    connect_bridge()
    broker.wait_for("targets/cat/state", b"")
    wait_until(lambda: len(broker.get_entities()) == 4)

    daemon.stop()
    broker.wait_for("availability", b"offline")
    daemon.flags += ["--box", "20,30,24,24"]
    daemon.start()
    broker.wait_for("targets/@1/state", b"tracking")
    broker.wait_for("availability", b"online")
    assert broker.events[2]["number"] == 1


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
