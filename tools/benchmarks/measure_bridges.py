"""Measure the bridges over loopback. Run it on a quiet Linux computer that has mosquitto.

python tools/measure_bridges.py [latency] [gimbal]
"""

import json
import math
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cv2
import numpy as np
from paho.mqtt.client import Client as MqttClient
from paho.mqtt.enums import CallbackAPIVersion
from pymavlink.dialects.v20 import common as mavlink

from edgetrack import Client, Server
from tools.simulation.daemons import EDGETRACK, find_free_endpoints, format_percentiles, run_daemon
from tools.simulation.gimbal import FOV, SIZE, integrate_rates, render_view

MESSAGE_COUNT, WARMUP_COUNT = 300, 30
TARGET_ANGLES, MOTOR_DELAY, FRAME_AGE = np.array([20.0, -10.0]), 0.1, 0.04
RATES = "GIMBAL_MANAGER_SET_PITCHYAW"


@contextmanager
def run_process(*command: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def open_station(*flags: str) -> Iterator[socket.socket]:
    """Start a bridge with --gimbal, and yield a UDP socket that is connected to it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        link = f"udpout:127.0.0.1:{udp.getsockname()[1]}"
        with run_process(*EDGETRACK, "mavlink", "--gimbal", "--link", link, *flags):
            udp.settimeout(30)
            udp.connect(udp.recvfrom(4096)[1])
            yield udp


def decode_packet(packet: bytes) -> Any:
    return mavlink.MAVLink(None).decode(bytearray(packet))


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
        with open_station(f"--connect={client.publish}") as udp:
            ages = []
            while len(ages) < MESSAGE_COUNT:
                packet, now = udp.recv(4096), time.monotonic_ns()
                if decode_packet(packet).get_type() == RATES:  # from the frame that is newest now
                    ages.append((now - client.receive()["published_ns"]) / 1e6)
            print(f"MAVLink gimbal rates: {format_percentiles(ages[WARMUP_COUNT:])}")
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


def measure_gimbal() -> None:
    """Close the loop in real time: ground station, bridge, daemon and simulated gimbal."""
    commands: list[tuple[float, float, float]] = []  # effective time, pan rate, tilt rate

    def simulate(seconds: float, angles: np.ndarray | None, push: bool = True) -> list[tuple]:
        """Return the time, the pointing error and the target's entry for each frame."""
        rows = []
        for frame_time in time.monotonic() + np.arange(1, 30 * seconds) / 30:
            with suppress(TimeoutError):
                while (timeout := frame_time - time.monotonic()) > 0:
                    udp.settimeout(timeout)
                    if (message := decode_packet(udp.recv(4096))).get_type() == RATES:
                        rates = math.degrees(message.yaw_rate), -math.degrees(message.pitch_rate)
                        commands.append((time.monotonic() + MOTOR_DELAY, *rates))
            gimbal_angles = integrate_rates(commands, frame_time - FRAME_AGE)
            if push:
                image = render_view(gimbal_angles, angles)[0]
                server.push_frame(image, round((frame_time - FRAME_AGE) * 1e9))
                target = next(iter(client.get_status()["targets"]), None)
                rows.append(
                    (frame_time - FRAME_AGE, abs(gimbal_angles - TARGET_ANGLES).max(), target)
                )
        return rows

    def get_stop_time() -> float:
        """Return when the final run of zero rates arrived."""
        last_index = max(index for index, (_, *rates) in enumerate(commands) if any(rates))
        return commands[last_index + 1][0] - MOTOR_DELAY

    publish, control = find_free_endpoints()
    with ExitStack() as stack, Client(publish, control, timeout=30) as client:
        server = stack.enter_context(Server(publish=publish, control=control, fov=FOV))
        with open_station(f"--control={control}", f"--connect={publish}") as udp:

            def drag_box() -> float:
                x, y, w, h = render_view(
                    integrate_rates(commands, time.monotonic()), TARGET_ANGLES
                )[1]
                corners = np.array([x, y, x + w, y + h]) / np.tile(SIZE, 2)
                encoder = mavlink.MAVLink(None, 255, 190)
                command = mavlink.MAV_CMD_CAMERA_TRACK_RECTANGLE
                udp.send(
                    encoder.command_long_encode(1, 100, command, 0, *corners, 0, 0, 0).pack(encoder)
                )
                return time.monotonic()

            simulate(1, TARGET_ANGLES)
            start_time = drag_box()
            settled_time = max(t for t, error, _ in simulate(4, TARGET_ANGLES) if error >= 1)
            print(f"dragged box to within 1 degree: {settled_time + 1 / 30 - start_time:.2f} s")
            end_time = max(t for t, _, target in simulate(3, None) if target["predicted_box"])
            print(f"last prediction to zero rates: {get_stop_time() - end_time:.2f} s")
            simulate(0.5, TARGET_ANGLES)
            drag_box()
            simulate(1, TARGET_ANGLES)
            end_time = time.monotonic()
            (closer := threading.Thread(target=stack.close)).start()
            simulate(1, None, push=False)
            closer.join()
            print(f"daemon's last frame to zero rates: {get_stop_time() - end_time:.2f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["latency", "gimbal"]:
        {"latency": measure_latency, "gimbal": measure_gimbal}[name]()
