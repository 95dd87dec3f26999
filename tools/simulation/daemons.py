"""Starting a real daemon on loopback and reading its CPU and memory usage (Linux only)."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edgetrack import Client

EDGETRACK = [sys.executable, "-m", "edgetrack"]


def find_free_endpoints() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]


@contextmanager
def run_daemon(*flags: str) -> Iterator[tuple[Client, int]]:
    """A daemon on the built-in scene, unless the flags say otherwise: a client and its pid."""
    publish, control = find_free_endpoints()
    command = ["run", "--source=demo", "--loop", "--publish", publish, "--control", control]
    with subprocess.Popen([*EDGETRACK, *command, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            with Client(publish, control, timeout=30) as client:
                while client.receive()["frame"] is None:
                    pass
                yield client, process.pid
        finally:
            process.terminate()


def read_memory_mb(pid: int, kind: str = "VmRSS") -> float:
    """The field `kind` of /proc/PID/status: by default, the resident set size."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) * 1024 / 1e6


def list_threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def read_cpu_seconds(pid: int) -> float:
    return (
        sum(int((thread / "schedstat").read_text().split()[0]) for thread in list_threads(pid))
        / 1e9
    )


def format_percentiles(milliseconds: list[float]) -> str:
    return "median {:.3f} ms, p99 {:.3f} ms".format(*np.percentile(milliseconds, [50, 99]))
