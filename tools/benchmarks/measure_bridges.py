"""Measure the bridges over loopback. Run it on a quiet Linux computer that has mosquitto.

python -m tools.benchmarks.measure_bridges
"""

import json
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
from paho.mqtt.client import Client as MqttClient
from paho.mqtt.enums import CallbackAPIVersion
from pymavlink.dialects.v20 import common as mavlink

from edgetrack import Client
from tools.simulation.autopilot import SimulatedArduPilot
from tools.simulation.daemons import EDGETRACK, find_free_endpoints, format_percentiles, run_daemon
from tools.simulation.gimbal import FOV, render_view

MESSAGE_COUNT, WARMUP_COUNT = 300, 30
SETPOINT_COUNT, REPORT_ID = 100, mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS


@contextmanager
def run_process(*command: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def measure_gimbal_latency(client: Client) -> list[float]:
    """Return the milliseconds from each attitude report to the setpoint that answers it."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        flags = f"--connect={client.publish}", f"--control={client.control}", "--gimbal"
        link = f"--link=udpout:127.0.0.1:{udp.getsockname()[1]}"
        with run_process(*EDGETRACK, "mavlink", link, *flags):
            udp.settimeout(30)
            udp.connect(udp.recvfrom(4096)[1])
            report_times, delays = [], []

            def send_packet(packet: bytes) -> None:
                if int.from_bytes(packet[7:10], "little") == REPORT_ID:
                    report_times.append(time.monotonic())
                udp.send(packet)

            autopilot = SimulatedArduPilot(send_packet)
            time.sleep(1)  # until the bridge has the daemon's first message
            client.select(client.receive()["targets"][0]["box"], name="mavlink")
            while len(delays) < SETPOINT_COUNT:
                autopilot.step(time.monotonic())
                if select.select([udp], [], [], 0.005)[0]:
                    packet, now = udp.recv(4096), time.monotonic()
                    autopilot.receive(packet)
                    if len(autopilot.setpoint_times) > len(delays):
                        delays.append(1000 * (now - report_times[-1]))
    return delays


@contextmanager
def run_static_daemon() -> Iterator[Client]:
    """A daemon whose target, named mavlink, is always visible."""
    image, box = render_view(np.zeros(2), np.zeros(2))
    with tempfile.TemporaryDirectory() as directory:
        cv2.imwrite(f"{directory}/0.bmp", image)
        with run_daemon(f"--source={directory}", f"--fov={FOV}") as (client, _):
            client.select(box, name="mavlink")
            yield client


def measure_latency() -> None:
    """From `published_ns` to the receiver. A bridge adds its figure minus the direct one."""
    with run_static_daemon() as client:
        ages = []
        for _ in range(MESSAGE_COUNT):
            published_ns = client.receive()["published_ns"]
            ages.append((time.monotonic_ns() - published_ns) / 1e6)
        print(f"ZeroMQ subscriber: {format_percentiles(ages[WARMUP_COUNT:])}")
        print(f"gimbal report to setpoint: {format_percentiles(measure_gimbal_latency(client))}")
        port = int(find_free_endpoints()[0].rpartition(":")[2])
        flags = "--connect", client.publish, "--control", client.control, "--rate", 1000
        with ExitStack() as stack:
            config = stack.enter_context(tempfile.NamedTemporaryFile("w"))
            print(f"listener {port} 127.0.0.1\nallow_anonymous true", file=config)
            print("set_tcp_nodelay true", file=config, flush=True)
            stack.enter_context(run_process("mosquitto", "-c", config.name))
            stack.enter_context(
                run_process(*EDGETRACK, "mqtt", f"--broker=127.0.0.1:{port}", *flags)
            )
            arrivals: list[tuple[int, bytes]] = []
            mqtt = MqttClient(CallbackAPIVersion.VERSION2)
            mqtt.on_connect = lambda *_: mqtt.subscribe("edgetrack/+/targets/+/position")
            mqtt.on_message = lambda *args: arrivals.append((time.monotonic_ns(), args[2].payload))
            mqtt.connect_async("127.0.0.1", port)
            mqtt.loop_start()
            stack.callback(mqtt.loop_stop)
            while len(arrivals) < MESSAGE_COUNT:
                time.sleep(0.5)
        ages = [(now - json.loads(payload)["published_ns"]) / 1e6 for now, payload in arrivals]
        print(f"MQTT subscriber, with the broker: {format_percentiles(ages[WARMUP_COUNT:])}")


if __name__ == "__main__":
    measure_latency()
