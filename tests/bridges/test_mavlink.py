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
from tools.simulation.autopilot import SimulatedArduPilot
from tools.simulation.gimbal import FOV

RECTANGLE = 20 / 160, 30 / 120, 44 / 160, 54 / 120
TRACK_POINT, TRACK_RECTANGLE, STOP_TRACKING = 2004, 2005, 2010
ACCEPTED, TEMPORARILY_REJECTED, DENIED, UNSUPPORTED = range(4)
STATUS, SETPOINT = "CAMERA_TRACKING_IMAGE_STATUS", "GIMBAL_MANAGER_SET_ATTITUDE"
IDLE, ACTIVE, ERROR, COASTING = 0, 1, 2, 8


class GroundStation:
    def __init__(self, descriptor, read, write):
        self.descriptor, self.read, self.write = descriptor, read, write
        self.encoder = mavlink.MAVLink(self, 255, 190)
        self.encoder.robust_parsing = True
        self.received_messages, self._unread = [], deque()
        self.autopilot = None  # which shares the link

    def receive(self, kind, predicate=lambda message: True):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            while self._unread:
                self.received_messages.append(message := self._unread.popleft())
                if message.get_type() == kind and predicate(message):
                    return message
            is_readable = select.select([self.descriptor], [], [], 0.01)[0]
            data = self.read() if is_readable else b""
            self._unread += self.encoder.parse_buffer(data) or []
            if self.autopilot:
                self.autopilot.receive(data)
                self.autopilot.step(time.monotonic())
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


def test_bridge_selects_reports_and_stops_target(station, start_daemon, daemon_flags, start_bridge):
    daemon = start_daemon(*daemon_flags, "--camera", "front", "--box", "100,60,30,30")
    client = daemon.client()
    start_bridge("mavlink", "--link", station.link, "--connect", daemon.publish, "--timeout", 60)
    heartbeat = station.receive("HEARTBEAT")
    assert (heartbeat.type, heartbeat.autopilot, heartbeat.get_srcComponent()) == (30, 8, 100)
    station.wait_for_camera()
    for request in (512, 259), (521, 1):
        assert station.execute(*request) == ACCEPTED
        information = station.receive("CAMERA_INFORMATION")
        assert (information.flags, information.resolution_h) == (256 | 512 | 1024, 160)
        assert bytes(information.model_name).rstrip(b"\0") == b"front"
    for request in (512, 269), (2504, 1):
        assert station.execute(*request) == ACCEPTED
        stream = station.receive("VIDEO_STREAM_INFORMATION")
        assert (stream.type, stream.uri, stream.encoding, stream.resolution_v) == (
            1,
            "5600",
            1,
            120,
        )
    assert station.execute(512, 270) == ACCEPTED
    assert station.receive("VIDEO_STREAM_STATUS").flags == 1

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
    assert STATUS not in [message.get_type() for message in station.received_messages]
    assert station.execute(TRACK_POINT, 0.2, 0.35, 0.05) == ACCEPTED
    status = station.receive(STATUS, lambda status: status.tracking_status == 1)
    assert status.tracking_mode == 1
    assert (status.point_x, status.point_y) == pytest.approx((0.2, 0.35), abs=0.06)

    assert station.execute(511, 275, 10**9) == ACCEPTED  # one status now, the next in 1000 s
    station.received_messages.clear()
    station.receive("HEARTBEAT"), station.receive("HEARTBEAT")
    assert [message.get_type() for message in station.received_messages].count(STATUS) == 1


def test_identity_is_withheld_until_daemon_has_frame(
    station, start_server, start_bridge, ipc_endpoint, make_frame
):
    video = "rtsp://127.0.0.1:8554/nose"  # only announced
    start_bridge("mavlink", "--link", station.link, "--connect", ipc_endpoint, "--video", video)
    station.receive("HEARTBEAT")
    assert station.execute(512, 259) == TEMPORARILY_REJECTED
    assert station.execute(TRACK_RECTANGLE, *RECTANGLE) == TEMPORARILY_REJECTED
    assert station.receive(STATUS).tracking_status == ERROR
    start_server(camera="nose")[0].push_frame(make_frame(0).image)
    information = station.receive("CAMERA_INFORMATION")
    assert (bytes(information.model_name).rstrip(b"\0"), information.resolution_h) == (b"nose", 320)
    stream = station.receive("VIDEO_STREAM_INFORMATION")
    assert (stream.type, stream.uri) == (0, video)


def test_selection_starts_on_delayed_frame_once_and_coasts_while_lost(
    station, start_server, start_bridge, ipc_endpoint, make_frame
):
    server, client = start_server()
    flags = "--connect", ipc_endpoint, "--timeout", 60, "--video-delay", 2
    start_bridge("mavlink", "--link", station.link, *flags)
    station.receive("HEARTBEAT")
    boxes = [Box(40 + 5 * index, 100, 40, 40) for index in range(12)]
    server.push_frame(make_frame(0, (0, boxes[0])).image)
    station.wait_for_camera()
    for box in boxes[1:]:
        server.process_frame(make_frame(0, (0, box)).image)
    for _ in range(2):  # the second is a retransmission, as from MAVSDK
        station.send_command(TRACK_RECTANGLE, 40 / 320, 100 / 240, 80 / 320, 140 / 240)
    assert [station.receive("COMMAND_ACK").result for _ in range(2)] == [ACCEPTED] * 2
    assert station.receive(STATUS).tracking_status == ACTIVE | COASTING  # it is catching up
    for _ in range(3):
        message = server.process_frame(make_frame(0, (0, boxes[-1])).image)
    assert Box(*message["targets"][0]["box"]).iou(boxes[-1]) > 0.7
    assert client.get_status()["event_count"] == 1

    station.receive(STATUS, lambda status: status.tracking_status == ACTIVE)
    station.received_messages.clear()
    while (target := message["targets"][0])["box"] or target["predicted_box"]:
        message = server.process_frame(make_frame(0).image)
    station.receive(STATUS, lambda status: math.isnan(status.rec_top_x))
    statuses = [each for each in station.received_messages if each.get_type() == STATUS]
    assert all(status.tracking_status & ACTIVE for status in statuses)
    assert statuses[-1].tracking_status == ACTIVE | COASTING


def test_gimbal_moves_only_after_selection_and_is_released_at_each_end(
    station, start_daemon, daemon_flags, start_bridge, tmp_path
):
    daemon = start_daemon(*daemon_flags, "--fov", FOV, "--state-dir", tmp_path / "state")
    client = daemon.client()
    client.select((20, 30, 24, 24), name="mavlink")
    flags = "--connect", daemon.publish, "--gimbal", "--timeout", 60
    bridge = start_bridge("mavlink", "--link", station.link, *flags)
    station.receive("HEARTBEAT")
    station.autopilot = autopilot = SimulatedArduPilot(station.write)

    def assert_gimbal_is_idle():
        station.received_messages.clear()
        for _ in range(3):
            station.receive(STATUS, lambda status: status.tracking_status == ACTIVE)
        assert SETPOINT not in [message.get_type() for message in station.received_messages]
        assert autopilot.owner == (0, 0)

    def wait_for_release():
        return station.receive("STATUSTEXT").text.removeprefix("Gimbal released: ")

    assert_gimbal_is_idle()  # the target predates the bridge
    station.send_command(TRACK_RECTANGLE, *RECTANGLE)
    station.receive(SETPOINT, lambda _: (autopilot.angles < -5).all())  # left and up
    assert daemon.stop() == 0
    daemon.start()
    wait_for_release()
    assert_gimbal_is_idle()  # the target was restored

    client.select((20, 30, 24, 24), name="mavlink")
    station.receive(SETPOINT)
    station.send_command(STOP_TRACKING)
    assert (wait_for_release(), autopilot.owner) == ("tracking ended", (0, 0))
    station.send_command(TRACK_RECTANGLE, *RECTANGLE)
    station.receive(SETPOINT)
    bridge.terminate()
    assert (wait_for_release(), autopilot.owner) == ("the bridge stopped", (0, 0))
    assert bridge.wait(60) == 0
    commands = {each.command for each in autopilot.received_messages if hasattr(each, "param1")}
    assert commands == {511, mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE}


def test_tcp_link_reconnects_after_close(start_bridge, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        link = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
        start_bridge("mavlink", "--link", link, "--connect", f"ipc://{tmp_path}/a")
        for _ in range(2):
            with listener.accept()[0] as tcp:
                station = GroundStation(tcp, lambda: tcp.recv(4096), tcp.sendall)
                assert station.execute(512, 275) == ACCEPTED


def test_serial_link_answers_commands(start_bridge, tmp_path):
    controller, device = os.openpty()
    with open(controller, "r+b", 0) as port, open(device, "rb", 0):  # noqa: PTH123
        tty.setraw(device)
        link = os.ttyname(device)
        start_bridge("mavlink", "--link", link, "--connect", f"ipc://{tmp_path}/a")
        station = GroundStation(port, lambda: port.read(4096), port.write)
        station.receive("HEARTBEAT")
        assert station.execute(512, 275) == ACCEPTED


@pytest.mark.parametrize("link", ["flight.tlog", "udpout:127.0.0.1", "udpin:127.0.0.1:99999"])
def test_invalid_link_is_rejected(link, capsys):
    assert main(["mavlink", "--link", link]) == 1
    assert "is not udpout:HOST:PORT" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("video", "cause"),
    [("rtsp://user:secret@127.0.0.1/a", "no login"), ("70000", "a host and a port")],
)
def test_invalid_video_is_rejected(video, cause, capsys):
    with pytest.raises(SystemExit):
        main(["mavlink", "--link", "udpout:127.0.0.1:1", "--video", video])
    assert cause in (error := capsys.readouterr().err) and "secret" not in error
