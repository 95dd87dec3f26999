import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import aclosing

import pytest
import zmq

import edgetrack
from edgetrack import Client

SCENE = "--source", "demo", "--size", "160x120", "--loop"


def test_conflating_client_skips_messages_and_queueing_client_does_not(start_daemon):
    daemon = start_daemon(*SCENE, "--fps", 200)
    conflating, queueing, clock = daemon.client(), daemon.client(newest=False), daemon.client()
    start = clock.get_status()["frames"]
    conflating.receive()
    while (status := clock.get_status())["frames"] < start + 100:
        clock.receive()
    backlog = [queueing.receive() for _ in range(100)]
    assert backlog[50]["frame"] < status["frame"]
    assert conflating.receive()["frame"] > backlog[50]["frame"]


def test_client_times_out_and_survives_a_restart_during_a_request(start_daemon):
    daemon = start_daemon(*SCENE)
    client = daemon.client()
    first_run = client.get_status()["run"]
    daemon.process.send_signal(signal.SIGSTOP)
    with pytest.raises(TimeoutError, match="no message"):
        for _ in range(99):
            client.receive(timeout=0.2)

    client.timeout = 0.1
    killer = threading.Timer(0.1, daemon.process.kill)
    killer.start()
    with pytest.raises(TimeoutError, match="no answer"):
        client.select((10, 10, 30, 30))
    killer.join()
    daemon.wait()
    daemon.start()

    client.timeout = daemon.TIMEOUT_SECONDS
    daemon.wait_until(client, lambda message: message["run"] != first_run and message["size"])
    assert client.get_status()["targets"] == [], "the unanswered command is not delivered late"
    assert client.select((10, 10, 30, 30))["id"] == 1


def test_watch_polls_several_daemons_and_reports_timeouts(start_daemon):
    front, back = (start_daemon(*SCENE, "--camera", name).client() for name in ("front", "back"))
    with Client(f"{front.publish}-absent", timeout=0.05) as absent:
        expected, seen = {(front, "front"), (back, "back"), (absent, None)}, set()
        for client, message in edgetrack.watch([front, back, absent]):
            seen.add((client, message and message["camera"]))
            if len(seen) == 3:
                break
    assert seen == expected


def test_clients_import_neither_numpy_nor_opencv():
    modules = ", ".join(f"edgetrack.cli.{name}" for name in ("main", "watch", "status", "snapshot"))
    program = f"import sys, {modules}; print({{'numpy', 'cv2'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("address", "publish", "control"),
    [
        ("Pi.local", "tcp://pi.local:5555", "tcp://pi.local:5556"),
        ("localhost:7000", "tcp://127.0.0.1:7000", "tcp://127.0.0.1:7001"),
        ("tcp://[::1]:7000", "tcp://[::1]:7000", "tcp://[::1]:7001"),
        ("ipc:///run/front", "ipc:///run/front", "ipc:///run/front-control"),
    ],
)
def test_endpoint_parsing(address, publish, control):
    client = Client(address)  # connects only on first use
    assert (str(client.publish), str(client.control)) == (publish, control)


def test_async_client(start_daemon):
    daemon = start_daemon(*SCENE)
    daemon.client()

    async def run_session():
        async with edgetrack.AsyncClient(daemon.publish, timeout=60) as client:
            reply, message = await asyncio.gather(client.select((40, 25, 15, 20)), client.receive())
            assert reply["id"] == 1 and message["source"] == "ok"
            async for message in client:
                if message["targets"]:
                    break
            async with aclosing(client.follow_events(after=0)) as events:
                assert (await anext(events))["kind"] == "selected"
            with pytest.raises(ValueError, match="no target has the id 9"):
                await client.clear(9)
            assert (await client.get_snapshot()).jpeg
            await asyncio.to_thread(daemon.stop)
            with pytest.raises(TimeoutError):
                for _ in range(99):
                    await client.receive(timeout=0.05)

    asyncio.run(run_session())


BLOCKING_RESOLVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **result) {
    if (name && !strcmp(name, "slow.invalid")) for (write(1, "blocked\\n", 8);;) pause();
    __typeof__(getaddrinfo) *next = dlsym(RTLD_NEXT, "getaddrinfo");
    return next(name, service, hints, result);
}
"""
TWO_CLIENTS = """
import os, sys, edgetrack
slow = edgetrack.Client("slow.invalid")
slow.subscriber
input()
client = edgetrack.Client(sys.argv[1], timeout=30)
print(client.receive()["v"], client.get_status()["v"], flush=True)
os._exit(0)
"""


def test_blocked_name_resolution_does_not_affect_other_clients(start_daemon, tmp_path):
    daemon, library = start_daemon(*SCENE), tmp_path / "resolver.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=BLOCKING_RESOLVER, text=True, check=True)
    with subprocess.Popen(
        [sys.executable, "-c", TWO_CLIENTS, daemon.publish],
        env=os.environ | {"LD_PRELOAD": str(library)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout.readline() == "blocked\n"
        assert process.communicate("\n")[0] == "1 1\n"


def test_commands_resolve_the_host_name_before_connecting(monkeypatch):
    steps = []
    monkeypatch.setattr(socket, "gethostbyname", lambda name: steps.append(name) or "127.0.0.1")
    with zmq.Context() as context, context.socket(zmq.REP) as responder:
        port = responder.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=lambda: responder.recv() and responder.send(b'{"ok":1}'))
        thread.start()
        with Client(control=f"camera.invalid:{port}", timeout=60) as client:
            assert client.get_status() == {}
        thread.join()
    assert steps == ["camera.invalid"]
