"""Measure `edgetrack stream` at 640x480 and 30 fps over loopback, on a quiet Linux computer.

python -m tools.benchmarks.measure_stream [receivers] [tracker]

It needs gst-launch-1.0 with the good, bad and libav plugins, and ffmpeg.
"""

import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edgetrack import Client
from tools.simulation.daemons import (
    EDGETRACK,
    find_free_endpoints,
    format_percentiles,
    read_cpu_seconds,
    read_memory_mb,
    run_daemon,
)
from tools.simulation.gimbal import render_view

WIDTH, HEIGHT, FPS = 640, 480, 30
BIT_COUNT, CELL_SIZE = 7, 32  # each image shows its index in binary
IMAGE_COUNT, FRAME_COUNT, JOIN_COUNT, ROUND_COUNT = 2**BIT_COUNT, 300, 10, 5


@contextmanager
def run_process(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_panning_daemon() -> Iterator[Client]:
    """The whole image moves and has noise, which is the encoder's expensive case."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        for index in reversed(range(IMAGE_COUNT)):
            pan = 15 * np.sin(2 * np.pi * index / IMAGE_COUNT)
            image, box = render_view(np.array([pan, 0]), np.zeros(2))
            image = cv2.resize(image, (WIDTH, HEIGHT))
            image = cv2.add(image, rng.integers(0, 8, image.shape, np.uint8))
            bits = (index >> np.arange(BIT_COUNT) & 1).repeat(CELL_SIZE)
            image[:CELL_SIZE, : len(bits)] = 255 * bits[:, None]
            cv2.imwrite(f"{directory}/{index:03d}.bmp", image)
        box_flag = "--box=" + ",".join(str(2 * value) for value in box)
        with run_daemon(f"--source={directory}", f"--fps={FPS}", box_flag) as (client, _):
            yield client


def build_stream_command(client: Client, port: int) -> list[str]:
    flags = f"--connect={client.publish}", f"--control={client.control}"
    return [*EDGETRACK, "stream", f"udp://127.0.0.1:{port}", *flags]


def build_receiver_commands(port: int, sdp_path: Path) -> dict[str, list[str]]:
    """Each writes gray frames to its standard output."""
    sdp_path.write_text(f"c=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
    gstreamer = (
        f"gst-launch-1.0 -q udpsrc address=127.0.0.1 port={port} ! "
        "application/x-rtp,media=video,clock-rate=90000,encoding-name=H264 ! rtph264depay ! "
        "video/x-h264,alignment=au ! avdec_h264 max-threads=1 output-corrupt=false ! "
        "videoconvert ! video/x-raw,format=GRAY8 ! fdsink sync=false"
    )
    ffmpeg = (
        "ffmpeg -nostdin -protocol_whitelist file,udp,rtp -localaddr 127.0.0.1 -flags low_delay "
        f"-probesize 32 -analyzeduration 0 -max_delay 0 -threads 1 -i {sdp_path} -threads 1 "
        "-fps_mode passthrough -pix_fmt gray -flush_packets 1 -f rawvideo -"
    )
    return {"GStreamer": gstreamer.split(), "FFmpeg": ffmpeg.split()}


def read_image_indices(receiver: subprocess.Popen[bytes]) -> Iterator[int]:
    while data := receiver.stdout.read(WIDTH * HEIGHT):
        row = np.frombuffer(data, np.uint8).reshape(HEIGHT, WIDTH)[CELL_SIZE // 2]
        yield int((row[CELL_SIZE // 2 :: CELL_SIZE][:BIT_COUNT] > 128) @ 2 ** np.arange(BIT_COUNT))
    raise OSError(f"{receiver.args[0]} has exited")


def measure_receivers(client: Client, port: int) -> None:
    capture_times, stop_event = {}, threading.Event()

    def record_capture_times() -> None:
        while not stop_event.is_set():
            message = client.receive()
            capture_times[message["frame"] % IMAGE_COUNT] = message["captured_ns"] / 1e9

    (recorder := threading.Thread(target=record_capture_times, daemon=True)).start()
    with (
        run_process(build_stream_command(client, port)) as stream,
        tempfile.TemporaryDirectory() as directory,
    ):
        for name, command in build_receiver_commands(port, Path(directory, "video.sdp")).items():
            with run_process(command) as receiver:
                delays = [
                    1000 * (time.monotonic() - capture_times.get(index, 0))
                    for index in islice(read_image_indices(receiver), 2 * FPS + FRAME_COUNT)
                ]
            print(f"{name}, capture to decoded frame: {format_percentiles(delays[2 * FPS :])}")
            join_seconds = []
            for index in range(JOIN_COUNT):
                time.sleep(index / JOIN_COUNT / 2)  # every phase of the keyframe interval
                with run_process(command) as receiver:
                    while f":{port:04X} " not in Path("/proc/net/udp").read_text():
                        time.sleep(0.002)
                    start_time = time.monotonic()
                    next(read_image_indices(receiver))
                    join_seconds.append(time.monotonic() - start_time)
            median, maximum = np.percentile(join_seconds, [50, 100])
            print(
                f"{name}, listening to first frame: median {median:.2f} s, maximum {maximum:.2f} s"
            )
        cpu_seconds = read_cpu_seconds(stream.pid)
        time.sleep(5)
        load, memory_mb = (
            (read_cpu_seconds(stream.pid) - cpu_seconds) / 5,
            read_memory_mb(stream.pid),
        )
        print(f"the stream's process: {load:.0%} of a core, {memory_mb:.0f} MB")
    stop_event.set()
    recorder.join()


def measure_tracker(client: Client, port: int) -> None:
    """Alternate between a running and a frozen stream, which stands for any stall downstream."""
    delays: dict[str, list[float]] = {"no": [], "a running": [], "a frozen": []}

    def record_delays(name: str) -> None:
        for message in islice(client, FPS, FPS + IMAGE_COUNT):
            delays[name].append((message["published_ns"] - message["captured_ns"]) / 1e6)

    for _ in range(ROUND_COUNT):
        record_delays("no")
        with run_process(build_stream_command(client, port)) as stream:
            time.sleep(2)
            record_delays("a running")
            stream.send_signal(signal.SIGSTOP)
            record_delays("a frozen")
    for name, values in delays.items():
        print(f"capture to publication with {name} stream: {format_percentiles(values)}")


if __name__ == "__main__":
    with run_panning_daemon() as daemon_client:
        free_port = int(find_free_endpoints()[0].rpartition(":")[2])
        for part in sys.argv[1:] or ["receivers", "tracker"]:
            measure = {"receivers": measure_receivers, "tracker": measure_tracker}[part]
            measure(daemon_client, free_port)
