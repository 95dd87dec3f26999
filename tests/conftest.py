import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgetrack import Box, Client, Server
from edgetrack.cli.main import main
from edgetrack.sources.source import Frame
from tools.simulation.scene import SceneGenerator, draw_sprite


@pytest.fixture(scope="session")
def data():
    """The folder of real sequences: short/, tld/, layouts/ and unlabelled/."""
    if not os.environ.get("EDGETRACK_DATA"):
        pytest.skip("needs real footage: set EDGETRACK_DATA to the folder of sequences")
    return Path(os.environ["EDGETRACK_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def own_job_cache(tmp_path_factory, monkeypatch):
    """No test reuses another's results, or the developer's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def make_clip():
    """`make_clip(path, count)` writes a 160x120 clip of a drifting square and returns its boxes.

    The path is a folder of images, or a video if it ends in .avi.
    """

    def make(path, count=12, pattern="{:04d}.jpg", first=1):
        scene = SceneGenerator(0, (160, 120), noise=0)
        boxes = [(20 + abs((2 * index + 40) % 80 - 40), 30, 24, 24) for index in range(count)]
        video = None
        (path.parent if path.suffix.lower() == ".avi" else path).mkdir(parents=True, exist_ok=True)
        if not path.is_dir():
            video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (160, 120))
        for index, box in enumerate(boxes):
            frame = scene.render_frame(Box(*box))
            if video:
                video.write(frame)
            else:
                cv2.imwrite(str(path / pattern.format(first + index)), frame)
        if video:
            video.release()
        return np.array(boxes, float)

    return make


@pytest.fixture(autouse=True)
def isolated_key_file(tmp_path_factory, monkeypatch):
    """No test reads the developer's keys."""
    monkeypatch.setenv("EDGETRACK_KEYS", str(tmp_path_factory.getbasetemp() / "no-keys.toml"))


class Daemon:
    """A real `edgetrack run`, by default on ipc sockets of its own. `start` also restarts it."""

    TIMEOUT_SECONDS = 60  # seconds; only a failing test waits so long

    def __init__(self, folder, flags, env):
        self.publish, self.control = f"ipc://{folder}/boxes", f"ipc://{folder}/boxes-control"
        self.flags, self.env = [str(flag) for flag in flags], env
        if "--publish" in self.flags:
            self.publish, self.control = (
                self.flags[self.flags.index(flag) + 1] for flag in ("--publish", "--control")
            )
        self._log = Path(folder, "log")
        self.clients = []

    def start(self, stdin=None):
        sockets = ["--publish", self.publish, "--control", self.control]
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "edgetrack", "run", *sockets, *self.flags]
            env = os.environ | {"TMPDIR": str(self._log.parent)} | self.env  # removed after a kill
            self.process = subprocess.Popen(command, stdin=stdin, stderr=log, env=env)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def wait(self):
        return self.process.wait(self.TIMEOUT_SECONDS)

    @property
    def log(self):
        return self._log.read_text()

    def client(self, **options):
        """A client that has had the first frame."""
        client = Client(self.publish, self.control, **{"timeout": self.TIMEOUT_SECONDS} | options)
        self.clients.append(client)
        self.wait_until(client, lambda message: message["frame"] is not None)
        return client

    def wait_until(self, client, predicate):
        """The first message for which `predicate` holds."""
        deadline = time.monotonic() + self.TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if client.subscriber.poll(200):
                if predicate(message := client.receive()):
                    return message
            else:
                assert self.process.poll() is None, f"the daemon has exited: {self.log}"
        raise AssertionError(f"the awaited message never came: {self.log}")


@pytest.fixture
def start_daemon():
    """`start_daemon("--source", "demo", "--loop")` gives a Daemon, killed after the test."""
    daemons = []
    with tempfile.TemporaryDirectory(dir="/tmp") as root:  # an ipc path must be short

        def start(*flags, env=None):
            daemons.append(Daemon(tempfile.mkdtemp(dir=root), flags, env or {}))
            daemons[-1].start()
            return daemons[-1]

        yield start
        for daemon in daemons:
            daemon.process.kill()
            daemon.process.wait()
            for client in daemon.clients:
                client.close()
            assert "Traceback" not in daemon.log, daemon.log


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A Chromium tab, in which any script error fails the test."""
    errors = []
    with browser.new_context(has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def clip(tmp_path, make_clip):
    """The flags for an endless small video, and its true box in any frame."""
    boxes = make_clip(tmp_path / "clip.avi", 40)
    return ["--source", tmp_path / "clip.avi", "--loop"], lambda index: boxes[index % 40].tolist()


@pytest.fixture
def find_free_port():
    def find():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return find


@pytest.fixture
def make_tcp_flags(find_free_port):
    """The flags that put a daemon on two free loopback ports."""
    return lambda: [
        word
        for flag in ("--publish", "--control")
        for word in (flag, f"tcp://127.0.0.1:{find_free_port()}")
    ]


@pytest.fixture
def edgetrack(capsys):
    """Runs a command in this process; returns its exit status, output and errors."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def make_frame():
    """`make_frame(index, (sprite_seed, box), ...)` returns a frame of a 30 fps video."""
    get_scene = functools.cache(lambda seed, size: SceneGenerator(2 * seed, size, noise=0))

    def render_frame(index, *objects, size=(320, 240)):
        image = get_scene(99, size).background.copy()
        for seed, box in objects:
            draw_sprite(image, get_scene(seed, (16, 16)).sprite, Box(*box), 0)
        return Frame(image, index, index * 10**9 // 30, 1.8e9 + index / 30)

    return render_frame


@pytest.fixture
def ipc_endpoint():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # an ipc path must be short
        yield f"ipc://{directory}/boxes"


class SynchronousServer(Server):
    def process_frame(self, image):
        """Push `image`, and return the message for it."""
        index = self.push_frame(image)
        return next(message for message in self.client if message["frame"] == index)


@pytest.fixture
def start_server(ipc_endpoint):
    """`start_server(**settings)` returns an in-process server and a client of it."""
    with ExitStack() as stack:

        def start(**settings):
            stack.close()
            # The low frame rate keeps the source from stalling between a test's frames.
            server = SynchronousServer(publish=ipc_endpoint, **{"fps": 0.1} | settings)
            stack.enter_context(server)
            server.client = stack.enter_context(Client(ipc_endpoint, timeout=60))
            return server, server.client

        yield start
