"""`edgetrack mavlink` with a pymavlink ground station on loopback."""

import math
import os
import select
import socket
import time
import tty
from collections import deque

import pytest
from pymavlink.dialects.v20 import common as mavlink

from edgetrack import Box
from edgetrack.cli.main import main
from tools.simulation.gimbal import FOV

RECTANGLE = 20 / 160, 30 / 120, 44 / 160, 54 / 120
TRACK_POINT, TRACK_RECTANGLE, STOP_TRACKING = 2004, 2005, 2010
ACCEPTED, TEMPORARILY_REJECTED, DENIED, UNSUPPORTED = range(4)
STATUS, RATES = "CAMERA_TRACKING_IMAGE_STATUS", "GIMBAL_MANAGER_SET_PITCHYAW"


class GroundStation:
    def __init__(self, descriptor, read, write):
        self.descriptor, self.read, self.write = descriptor, read, write
        self.encoder = mavlink.MAVLink(self, 255, 190)
        self.encoder.robust_parsing = True
        self.received_messages, self._unread = [], deque()

    def receive(self, kind, predicate=lambda message: True):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            while self._unread:
                self.received_messages.append(message := self._unread.popleft())
                if message.get_type() == kind and predicate(message):
                    return message
            if select.select([self.descriptor], [], [], 1)[0]:
                self._unread += self.encoder.parse_buffer(self.read()) or []
        raise AssertionError(f"no matching {kind}")

    def send_command(self, command, *parameters, component=100):
        self.encoder.command_long_send(1, component, command, 0, *(*parameters, *[0] * 7)[:7])

    def execute(self, command, *parameters):
        self.send_command(command, *parameters)
        ack = self.receive("COMMAND_ACK")
        assert (ack.command, ack.target_system, ack.target_component) == (command, 255, 190)
        return ack.result

    def wait_for_camera(self):
        self.receive(STATUS, lambda status: status.tracking_status in (0, 1))


@pytest.fixture
def station():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))

        def read():
            data, station.peer = udp.recvfrom(4096)
            return data

        station = GroundStation(udp, read, lambda data: udp.sendto(data, station.peer))
        station.link = f"udpout:127.0.0.1:{udp.getsockname()[1]}"
        yield station


def test_camera_tracking_protocol(station, start_daemon, daemon_flags, start_bridge):
    daemon = start_daemon(*daemon_flags, "--camera", "front", "--box", "100,60,30,30")
    client = daemon.client()
    start_bridge("mavlink", "--link", station.link, "--connect", daemon.publish, "--timeout", 60)
    heartbeat = station.receive("HEARTBEAT")
    assert (heartbeat.type, heartbeat.autopilot, heartbeat.get_srcComponent()) == (30, 8, 100)
    station.wait_for_camera()
    for request in (512, 259), (521, 1):
        assert station.execute(*request) == ACCEPTED
        information = station.receive("CAMERA_INFORMATION")
        assert (information.flags, information.resolution_h) == (512 | 1024, 160)
        assert bytes(information.model_name).rstrip(b"\0") == b"front"

    assert station.execute(TRACK_RECTANGLE, *RECTANGLE) == ACCEPTED
    status = station.receive(STATUS, lambda status: status.tracking_status == 1)
    corners = status.rec_top_x, status.rec_top_y, status.rec_bottom_x, status.rec_bottom_y
    assert status.tracking_mode == 2 and corners == pytest.approx(RECTANGLE, abs=0.03)

    station.write(b"\xfd\xff truncated")
    station.write(os.urandom(300))
    station.send_command(STOP_TRACKING, component=101)
    station.send_command(STOP_TRACKING, 101, component=0)
    station.send_command(400, 1, component=0)  # a broadcast of "arm" gets no reply
    for values in (math.nan, 0, 1, 1), (0.2, 0.2, 5, 5), (0.5, 0.5, 0.5, 0.5):
        assert station.execute(TRACK_RECTANGLE, *values) == DENIED
    assert station.execute(511, 275, math.nan) == station.execute(512, 9999) == DENIED
    assert station.execute(2000) == UNSUPPORTED
    _, target = client.get_status()["targets"]
    assert target["name"] == "mavlink" and Box(*target["box"]).iou(Box(20, 30, 24, 24)) > 0.7

    # QGroundControl's sequence for stopping.
    assert station.execute(STOP_TRACKING) == station.execute(511, 275, -1) == ACCEPTED
    assert [target["id"] for target in client.get_status()["targets"]] == [1]
    station.received_messages.clear()
    station.receive("HEARTBEAT"), station.receive("HEARTBEAT")
    assert len(station.received_messages) == 2
    assert station.execute(TRACK_POINT, 0.2, 0.35, 0.05) == ACCEPTED
    status = station.receive(STATUS, lambda status: status.tracking_status == 1)
    assert status.tracking_mode == 1
    assert (status.point_x, status.point_y) == pytest.approx((0.2, 0.35), abs=0.06)

    assert station.execute(511, 275, 10**9) == ACCEPTED  # one status now, the next in 1000 s
    station.received_messages.clear()
    station.receive("HEARTBEAT"), station.receive("HEARTBEAT")
    assert [message.get_type() for message in station.received_messages].count(STATUS) == 1


def test_gimbal_follows_the_target_and_stops_with_the_daemon(
    station, start_daemon, daemon_flags, start_bridge, tmp_path
):
    daemon = start_daemon(*daemon_flags, "--fov", FOV, "--state-dir", tmp_path)
    bridge = start_bridge(
        "mavlink", "--link", station.link, "--connect", daemon.publish, "--gimbal"
    )
    station.wait_for_camera()
    while station.execute(TRACK_RECTANGLE, *RECTANGLE) != ACCEPTED:  # a loaded host may time out
        station.wait_for_camera()
    for is_first_run in True, False:
        configure = station.receive("COMMAND_LONG", lambda command: command.param1 > 0)
        assert (configure.target_component, configure.param1, configure.param2) == (1, 1, 100)
        rates = station.receive(RATES)
        assert rates.yaw_rate < 0 < rates.pitch_rate and math.isnan(rates.yaw)  # left and up
        if is_first_run:
            assert daemon.stop() == 0
            station.receive("COMMAND_LONG", lambda command: command.param1 == -3)
            station.receive(STATUS, lambda status: status.tracking_status == 2)
            assert station.execute(TRACK_RECTANGLE, *RECTANGLE) == TEMPORARILY_REJECTED
            daemon.start()
        else:
            bridge.terminate()
            station.receive("COMMAND_LONG", lambda command: command.param1 == -3)
        last_rates = [
            message for message in station.received_messages if message.get_type() == RATES
        ][-1]
        assert last_rates.yaw_rate == last_rates.pitch_rate == 0
    assert bridge.wait(60) == 0
    kinds = {(each.get_type(), getattr(each, "command", 0)) for each in station.received_messages}
    assert kinds == {
        ("HEARTBEAT", 0),
        (STATUS, 0),
        (RATES, 0),
        ("COMMAND_ACK", TRACK_RECTANGLE),
        ("COMMAND_LONG", mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE),
    }


def test_tcp_link_reconnects(start_bridge, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        link = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
        start_bridge("mavlink", "--link", link, "--connect", f"ipc://{tmp_path}/a")
        for _ in range(2):
            with listener.accept()[0] as tcp:
                station = GroundStation(tcp, lambda: tcp.recv(4096), tcp.sendall)
                assert station.execute(512, 259) == ACCEPTED


def test_serial_link(start_bridge, tmp_path):
    controller, device = os.openpty()
    with open(controller, "r+b", 0) as port, open(device, "rb", 0):  # noqa: PTH123
        tty.setraw(device)
        link = os.ttyname(device)
        start_bridge("mavlink", "--link", link, "--connect", f"ipc://{tmp_path}/a")
        station = GroundStation(port, lambda: port.read(4096), port.write)
        station.receive("HEARTBEAT")
        assert station.execute(512, 259) == ACCEPTED


@pytest.mark.parametrize("link", ["flight.tlog", "udpout:127.0.0.1", "udpin:127.0.0.1:99999"])
def test_invalid_link_is_rejected(link, capsys):
    assert main(["mavlink", "--link", link]) == 1
    assert "is not udpout:HOST:PORT" in capsys.readouterr().err
