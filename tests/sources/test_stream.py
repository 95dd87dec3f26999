"""Against real servers on loopback. tools/checks/rtsp does the same with RTSP."""

import base64
import io
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from edgetrack import Box
from edgetrack.sources import stream
from edgetrack.sources.factory import open_source
from edgetrack.sources.frame_converter import FrameConverter
from edgetrack.sources.live_decoder import PacketStream, decode_live_stream
from edgetrack.sources.mjpeg import split_jpegs
from edgetrack.sources.settings import SourceSettings
from edgetrack.sources.synthetic import SyntheticSequence

PASSWORD = "open#ses@me"
BLUE = np.full((48, 64, 3), (255, 0, 0), np.uint8)
BLUE_JPEG = cv2.imencode(".jpg", BLUE)[1].tobytes()
PLAYLIST = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.5,\n0.ts\n#EXT-X-ENDLIST\n"
PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


def encode_video(format_name, frame_count=10):
    """Blue H.264 at 20 fps, with a keyframe every five frames."""
    output = io.BytesIO()
    with av.open(output, "w", format_name) as container:
        video = container.add_stream("libx264", 20, {"g": "5", "tune": "zerolatency"})
        video.cctx.width, video.cctx.height = 64, 48
        for index in range(frame_count):
            frame = av.VideoFrame.from_ndarray(BLUE, "bgr24")
            frame.pts = index
            container.mux(video.encode(frame))
    return output.getvalue()


class CameraHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, login = self.server, base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self.send_headers(401, {"WWW-Authenticate": 'Basic realm="camera"'})
        with suppress(OSError):
            if file := encode_video("mpegts") if self.path.endswith(".ts") else server.file:
                headers = {"Content-Type": server.content_type, "Content-Length": len(file)}
                self.send_headers(200, headers)
                return self.wfile.write(file)
            self.send_headers(200, {"Content-Type": server.content_type})
            while not server.closing.wait(0.005):
                self.wfile.write(server.format_part(server.jpeg))

    def send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), CameraHandler) as server:
        server.file, server.jpeg, server.closing = None, BLUE_JPEG, threading.Event()
        server.scheme, server.content_type = "http", "multipart/x-mixed-replace; boundary=frame"
        server.format_part = lambda jpeg: PART % (len(jpeg), jpeg)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def get_url(server, password=PASSWORD):
    return f"{server.scheme}://admin:{password}@127.0.0.1:{server.server_port}/video"


def read_images(source, **settings):
    deadline = time.monotonic() + 60
    with closing(open_source(source, SourceSettings(**settings)).read_images()) as images:
        for captured in images:
            assert time.monotonic() < deadline
            if captured:
                yield captured


def assert_blue(images, count=3):
    colors = [captured.image.mean(axis=(0, 1)) for captured in islice(images, count)]
    assert np.array(colors) == pytest.approx(np.tile((255, 0, 0), (count, 1)), abs=6)


def test_size_and_fps_settings_apply(server):
    received = list(islice(read_images(get_url(server), size=(32, 24), fps=20), 6))
    assert received[0].image.shape == (24, 32, 3)
    assert received[5].captured_ns - received[0].captured_ns >= 4 * 50e6


@pytest.mark.parametrize(
    "part",
    [
        b"Content-Type: image/jpeg\r\n\r\n%b\r\n--frame\r\n",
        b"--other\nContent-Length: 9\n\n%b\n",
        b"%b",
    ],
    ids=["trailing boundary", "wrong boundary and length", "no headers"],
)
def test_nonconforming_mjpeg_is_read(server, part):
    server.format_part = lambda jpeg: part % jpeg
    assert_blue(read_images(get_url(server)))


@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
def test_jpeg_split_skips_thumbnails_and_ends_truncated_images(chunk_size):
    segment = b"\xff\xe1" + (len(BLUE_JPEG) + 2).to_bytes(2, "big") + BLUE_JPEG
    expected = [BLUE_JPEG[:2] + segment + BLUE_JPEG[2:], BLUE_JPEG[:-9], BLUE_JPEG]
    data = b"--frame\r\n" + b"".join(expected)
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    assert list(split_jpegs(chunks, "camera")) == expected


@pytest.mark.parametrize("subtype", ["jpeg", "png"])
def test_snapshot_url_is_polled(server, subtype):
    server.content_type = f"image/{subtype}"
    server.file = cv2.imencode(f".{subtype}", BLUE)[1].tobytes()
    assert_blue(read_images(get_url(server)))


def test_size_follows_change_within_connection(server):
    received = read_images(get_url(server))
    next(received)
    server.jpeg = cv2.imencode(".jpg", BLUE.repeat(2, 0))[1].tobytes()
    assert next(captured for captured in received if captured.image.shape == (96, 64, 3))


def test_undecodable_packets_are_counted():
    def receive_packets():
        for data in BLUE_JPEG, b"\xff\xd8\xff\xd9", BLUE_JPEG:
            yield av.Packet(data)

    decoder = av.CodecContext.create("mjpeg", "r")
    packet_stream = PacketStream(decoder, FrameConverter(decoder), receive_packets())
    images = filter(
        None, decode_live_stream(lambda: nullcontext(packet_stream), SourceSettings(), "a")
    )
    assert [captured.damaged_count for captured in islice(images, 2)] == [0, 1]


def test_slow_decoder_skips_to_newest_keyframe():
    decoded, is_decoding, has_arrived = [], threading.Event(), threading.Event()

    def receive_packets():
        for index in range(100):
            yield SimpleNamespace(index=index, is_keyframe=index % 30 == 0)
            is_decoding.wait(60)
        has_arrived.set()

    def decode(packet):
        is_decoding.set()
        has_arrived.wait(60)
        decoded.append(packet.index)
        return [av.VideoFrame.from_ndarray(BLUE, "bgr24")]

    converter, images = FrameConverter(av.CodecContext.create("mjpeg", "r")), []
    packet_stream = PacketStream(SimpleNamespace(decode=decode), converter, receive_packets())
    with pytest.raises(EOFError):
        images += filter(
            None, decode_live_stream(lambda: nullcontext(packet_stream), SourceSettings(), "a")
        )
    assert decoded == [0, *range(90, 100)]
    assert sum(1 + captured.dropped_count for captured in images) == 100


def test_file_on_web_server_is_paced(server):
    server.content_type, server.file = "video/x-matroska", encode_video("matroska")
    started = time.monotonic()
    assert_blue(read_images(get_url(server)), count=6)
    assert time.monotonic() - started >= 5 / 20


def test_live_mpeg_ts_over_http_is_read(server):
    data = encode_video("mpegts")
    server.content_type, server.format_part = "video/mp2t", lambda _: data
    assert_blue(read_images(get_url(server)))


@pytest.mark.parametrize("format_name", ["h264", "mpegts"])
@pytest.mark.parametrize("transport", ["tcp", "udp", "fifo"])
def test_h264_is_read_from_sockets_and_pipes(tmp_path, transport, format_name):
    data, stopping = encode_video(format_name), threading.Event()
    listener = socket.socket(type=socket.SOCK_DGRAM if transport == "udp" else socket.SOCK_STREAM)
    listener.bind(("127.0.0.1", 0))
    address = listener.getsockname()
    source = f"{transport}://127.0.0.1:{address[1]}"
    if transport == "fifo":
        os.mkfifo(source := str(tmp_path / "fifo"))
    elif transport == "tcp":
        listener.listen()
    else:
        listener.close()

    def send_video():
        if transport == "fifo":
            descriptor = os.open(source, os.O_WRONLY)
        elif transport == "tcp":
            descriptor = listener.accept()[0].detach()
        else:
            sender = socket.socket(type=socket.SOCK_DGRAM)
            sender.connect(address)
            descriptor = sender.detach()
        while not stopping.wait(0.01):
            with suppress(ConnectionError):
                os.write(descriptor, data)
        os.close(descriptor)

    threading.Thread(target=send_video, daemon=True).start()
    with listener:
        try:
            assert_blue(read_images(source))
        finally:
            stopping.set()


@pytest.mark.parametrize(
    ("data", "expected_status"), [(encode_video("h264"), 0), (b"text", 1)], ids=["h264", "text"]
)
def test_daemon_exits_when_standard_input_ends(tmp_path, data, expected_status):
    endpoint = f"ipc://@edgetrack-test-{os.getpid()}"
    command = [sys.executable, "-m", "edgetrack", "run", "--source", "-"]
    command += ["--publish", endpoint, "--control", f"{endpoint}-control"]
    process = subprocess.run(command, input=data, capture_output=True, timeout=60)
    assert process.returncode == expected_status, process.stderr
    assert (b"standard input sends data that is not" in process.stderr) == bool(expected_status)


@pytest.mark.parametrize("kind", ["mjpeg", "file", "hls"])
def test_certificate_is_verified(server, tmp_path, monkeypatch, kind):
    def create_certificate(name, *extensions):
        path = tmp_path / f"{name}.pem"
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{path}.key", "-out", path, *extensions]
        subprocess.run(command, check=True, capture_output=True)
        return path

    own = create_certificate("camera")
    signed = create_certificate("signed", "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, f"{own}.key")
    server.scheme, accept = "https", server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
    if kind == "file":
        server.content_type, server.file = "video/x-matroska", encode_video("matroska")
    elif kind == "hls":
        server.content_type, server.file = "application/x-mpegurl", PLAYLIST
    for certificate in None, signed:
        with pytest.raises(OSError, match=r"untrusted certificate \(self.signed"):
            next(read_images(get_url(server), certificate=certificate))
    assert_blue(read_images(get_url(server), certificate=own))
    with pytest.raises(ValueError, match="is not a PEM certificate"):
        open_source(get_url(server), SourceSettings(certificate=tmp_path / "camera.pem.key"))

    monkeypatch.setenv("SSL_CERT_FILE", str(signed))  # replaces the system's authorities
    context.load_cert_chain(signed, f"{signed}.key")
    assert_blue(read_images(get_url(server)))


def test_stall_times_out(server, monkeypatch):
    monkeypatch.setattr(stream, "READ_TIMEOUT_SECONDS", 1)
    received = read_images(get_url(server))
    next(received)
    server.format_part = lambda _: b""
    with pytest.raises(TimeoutError, match="sends no frames"):
        list(received)


def test_closed_connection_is_not_reported_as_stall(server):
    received = read_images(get_url(server))
    next(received)
    server.closing.set()
    with pytest.raises(ConnectionError, match="closed the stream"):
        list(received)


def test_errors_name_cause_and_never_password(server, capfd):
    def assert_error(url, cause):
        with pytest.raises(OSError, match=cause) as raised:
            next(read_images(url))
        assert "ses" not in str(raised.value)

    assert_error(get_url(server, "sesame"), "401: check the user and the password")
    server.content_type, server.file = "text/html", b"<img src=stream>"
    assert_error(get_url(server), "sends a web page")
    server.content_type = "text/plain"
    assert_error(get_url(server), "not a supported video stream")
    server.shutdown()
    server.server_close()
    for server.scheme in "http", "rtsp", "rtsps", "tcp":
        assert_error(get_url(server), "cannot be reached: Connection refused")
    assert capfd.readouterr() == ("", "")


def test_daemon_redetects_target_after_reconnection_at_another_size(server, start_daemon):
    def set_size(size):
        server.jpeg = cv2.imencode(".jpg", SyntheticSequence(size).render_image(0))[1].tobytes()
        return SyntheticSequence(size).get_ground_truth(0)

    daemon = start_daemon("--source", get_url(server), "--fps", 30, "--box", set_size((320, 240)))
    client = daemon.client()
    server.closing.set()
    message = daemon.wait_until(client, lambda message: message["source"] != "ok")
    assert [target["box"] for target in message["targets"]] == [None]
    assert "admin" not in str(client.status())

    label = set_size((480, 360))
    server.closing.clear()
    daemon.wait_until(client, lambda message: message["size"] == [480, 360])
    message = daemon.wait_until(
        client, lambda message: message["targets"][0]["state"] == "tracking"
    )
    assert Box(*message["targets"][0]["box"]).iou(label) > 0.5
    assert daemon.stop() == 0
    assert "admin" not in daemon.log
