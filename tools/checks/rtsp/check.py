"""The daemon against a real RTSP server that is absent, stalls, is killed and changes resolution.

    .venv/bin/python tools/checks/rtsp/check.py

Needs: apt install python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-{good,ugly}
"""

import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2

from edgetrack.client.client import Client
from edgetrack.core.box import Box
from edgetrack.sources.synthetic import SyntheticSequence

PASSWORD = "open#ses@me"
CREDENTIAL_PATTERN = re.compile("admin|open(#|%23)|ses(@|%40)me")
FRAME_INDICES = [*range(16), *range(16, 0, -1)]  # the target stays near its first position

Message = dict[str, Any]


def run_checks(directory: Path, stack: ExitStack) -> None:
    scene = SyntheticSequence((320, 240))
    for file_index, index in enumerate(FRAME_INDICES):
        cv2.imwrite(f"{directory}/{file_index}.jpg", scene.render_image(index))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = stack.enter_context(Client(f"ipc://{directory}/boxes", timeout=30))
    log = directory / "log"

    def start_process(*command: object, **options: Any) -> subprocess.Popen[bytes]:
        process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        stack.callback(process.kill)
        return process

    def start_server(password: str, width: int, height: int) -> subprocess.Popen[bytes]:
        script = Path(__file__).with_name("server.py")
        arguments = port, password, f"{directory}/%d.jpg", width, height
        server = start_process("/usr/bin/python3", script, *arguments, stdout=subprocess.PIPE)
        assert server.stdout and server.stdout.readline(), f"no server started on port {port}"
        return server

    def wait_until(
        description: str, predicate: Callable[[Message], bool], timeout: float = 60
    ) -> None:
        start_time = time.monotonic()
        for message in client:
            delay = message["published_ns"] / 1e9 - start_time
            assert delay < timeout, f"{description}: after {timeout} s, still {message}"
            if delay > 0 and predicate(message):
                print(f"{description:45}{delay:5.1f} s", flush=True)
                assert not CREDENTIAL_PATTERN.search(str(client.get_status()))
                return

    def has_source_state(state: str) -> Callable[[Message], bool]:
        return lambda message: message["source"] == state

    def is_tracking_balloon(message: Message) -> bool:
        (target,) = message["targets"]
        if target["state"] != "tracking":
            return False
        box = Box(*(number * 320 / message["size"][0] for number in target["box"]))
        true_boxes = filter(None, map(scene.get_ground_truth, FRAME_INDICES))
        return max(map(box.iou, true_boxes)) > 0.5

    url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/live"
    daemon = start_process(
        *(sys.executable, "-m", "edgetrack", "run"),
        *("--source", url, "--box", scene.get_ground_truth(0)),
        *("--publish", client.publish, "--control", client.control),
        stdout=stack.enter_context(log.open("w")),
        stderr=subprocess.STDOUT,
    )
    client.receive()
    wait_until("absent at the start: reported", has_source_state("missing"), 2)

    server = start_server("another", 320, 240)
    wait_until("wrong password: reported", has_source_state("failed"))
    server.kill()
    server.wait()

    server = start_server(PASSWORD, 320, 240)
    wait_until("present: target tracked", lambda m: m["targets"] and is_tracking_balloon(m))

    server.send_signal(signal.SIGSTOP)
    wait_until("stalled with the socket open: reported", has_source_state("stalled"), 2)
    while "trying again" not in log.read_text().splitlines()[-1]:
        time.sleep(0.5)
    server.send_signal(signal.SIGCONT)
    wait_until("resumed: target re-detected", is_tracking_balloon)

    server.kill()
    wait_until("killed: reported", has_source_state("missing"), 2)
    server = start_server(PASSWORD, 480, 360)
    wait_until("back at another size: target re-detected", is_tracking_balloon)
    assert client.get_status()["size"] == [480, 360]

    server.send_signal(signal.SIGSTOP)
    wait_until("stalled again: reported", has_source_state("stalled"), 2)
    start_time = time.monotonic()
    daemon.terminate()
    assert daemon.wait(10) == 0
    print(f"{'SIGTERM during the stall: exit 0':45}{time.monotonic() - start_time:5.1f} s")

    print(f"\nAll that the daemon printed:\n{log.read_text()}")
    assert not CREDENTIAL_PATTERN.search(log.read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        run_checks(Path(directory), stack)
