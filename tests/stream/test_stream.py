"""`edgetrack stream` between a real daemon and receivers on loopback."""

import io
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import av
import cv2
import numpy as np
import pytest

TIMEOUT_SECONDS = 60


@pytest.fixture
def daemon(start_daemon, make_clip, tmp_path):
    make_clip(tmp_path / "clip", 1)
    daemon = start_daemon("--source", tmp_path / "clip", "--loop", "--box", "20,30,24,24")
    daemon.image = cv2.imread(str(tmp_path / "clip/0001.jpg"))
    return daemon


@pytest.fixture
def start_stream(daemon):
    with ExitStack() as stack:

        def start(*arguments, env=None):
            command = [sys.executable, "-m", "edgetrack", "stream", "--connect", daemon.publish]
            options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | (env or {})}
            process = stack.enter_context(subprocess.Popen([*command, *arguments], **options))
            stack.callback(process.kill)
            return process

        yield start


def wait_for_log(process, text):
    lines = []
    while text not in (line := process.stderr.readline()):
        assert line, f"the process exited: {lines}"
        lines.append(line)
    return "".join([*lines, line])


def receive_image(udp):
    """Return the first decodable frame, by RFC 6184."""
    decoder, units = av.CodecContext.create("h264", "r"), []
    while True:
        packet = udp.recv(65536)
        assert packet[0] == 0x80 and packet[1] & 127 == 96 and len(packet) <= 1200
        payload = packet[12:]
        if payload[0] & 31 == 24:  # aggregated
            reader = io.BytesIO(payload[1:])
            while length := int.from_bytes(reader.read(2)):
                units.append(reader.read(length))
        elif payload[0] & 31 != 28:
            units.append(payload)
        elif payload[1] & 128:  # the first fragment
            units.append(bytes([payload[0] & 224 | payload[1] & 31]) + payload[2:])
        elif units:
            units[-1] += payload[2:]
        if packet[1] & 128:  # the frame's last packet
            if units and units[0][0] & 31 == 7:
                (frame,) = decoder.decode(av.Packet(b"".join(b"\0\0\1" + each for each in units)))
                return frame.to_ndarray(format="bgr24")
            units = []


def open_receiver(port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", port))
    udp.settimeout(TIMEOUT_SECONDS)
    return udp


def test_late_rtp_receiver_gets_true_colors_also_after_daemon_restart(
    daemon, start_stream, find_free_port
):
    port = find_free_port()
    stream = start_stream(f"udp://127.0.0.1:{port}")
    wait_for_log(stream, "sending to")
    for is_first_run in True, False:
        with open_receiver(port) as udp:
            error = receive_image(udp) - daemon.image.astype(int)
        assert abs(error).mean() < 4 and abs(np.corrcoef(error.flat, daemon.image.flat)[0, 1]) < 0.4
        if is_first_run:
            daemon.stop()
            daemon.start()
    stream.terminate()
    assert stream.wait(TIMEOUT_SECONDS) == 0 and "Traceback" not in stream.stderr.read()


@pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="needs GStreamer")
def test_gstreamer_decodes_downscaled_stream_with_boxes(start_stream, find_free_port):
    port = find_free_port()
    start_stream(f"udp://127.0.0.1:{port}", "--boxes", "--width", "80")
    pipeline = (
        f"gst-launch-1.0 -q udpsrc address=127.0.0.1 port={port} ! "
        "application/x-rtp,media=video,clock-rate=90000,encoding-name=H264 ! rtpjitterbuffer ! "
        "rtph264depay ! h264parse ! avdec_h264 ! videoconvert ! pngenc snapshot=true ! fdsink"
    )
    png = subprocess.check_output(pipeline.split(), timeout=TIMEOUT_SECONDS)
    image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    assert image.shape == (60, 80, 3)
    assert image[14:17, 12:20, 1].max(axis=0).min() > 150, "the box's top edge"


def test_rtsp_server_gets_stream_after_outage_and_password_is_not_logged(
    daemon, start_stream, find_free_port
):
    address = f"127.0.0.1:{find_free_port()}/camera"
    stream = start_stream(f"rtsp://user@{address}", env={"RTSP_PASSWORD": "secret"})
    log = wait_for_log(stream, "Connection refused; retrying")
    options = {"rtsp_flags": "listen", "listen_timeout": str(TIMEOUT_SECONDS), "probesize": "32"}
    with av.open(f"rtsp://{address}", options=options) as server:  # FFmpeg's
        image = next(server.decode(video=0)).to_ndarray(format="bgr24")
    assert abs(image - daemon.image.astype(int)).mean() < 4
    log += wait_for_log(stream, "retrying")
    assert "sending to rtsp" in log and "secret" not in log
