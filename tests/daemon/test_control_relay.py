import socket
import threading
from pathlib import Path

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from edgetrack import Client, Server
from edgetrack.daemon import control_relay
from edgetrack.protocol.keys import KeyStore
from tools.simulation.daemons import read_memory_mb


@pytest.fixture
def connect_dealer():
    context = zmq.Context()
    sockets = []

    def connect(endpoint, keys=None, **options):
        """Return a DEALER, and a socket that receives its disconnections."""
        dealer = context.socket(zmq.DEALER)
        monitor = dealer.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        sockets.extend([dealer, monitor])
        dealer.rcvtimeo = monitor.rcvtimeo = 60_000
        for name, value in {"reconnect_ivl": -1, **options}.items():
            setattr(dealer, name, value)
        if keys:
            keys.configure_curve(dealer, keys.public_key)
        dealer.connect(endpoint)
        return dealer, monitor

    yield connect
    for dealer in sockets[::2]:
        dealer.disable_monitor()
    context.destroy(linger=0)


@pytest.mark.parametrize("transport", ["ipc", "tcp with keys"])
def test_oversized_commands_take_bounded_memory(
    start_daemon, clip, make_tcp_flags, connect_dealer, tmp_path, transport
):
    flags, keys, keys_path = [*clip[0], "--history-mb", 1], None, None
    if transport != "ipc":
        keys, keys_path = KeyStore.generate(), tmp_path / "keys.toml"
        keys.write(keys_path)
        flags += [*make_tcp_flags(), "--keys", keys_path]
    daemon = start_daemon(*flags)
    client = daemon.client(keys=keys_path)
    peak_mb = read_memory_mb(daemon.process.pid, "VmHWM")
    monitors = []
    for part_size, part_count in (10 << 20, 3), (1 << 20, 100), (1000, 50_000), (0, 5000):
        dealer, monitor = connect_dealer(
            daemon.control, keys, heartbeat_ivl=20, heartbeat_timeout=60_000
        )
        dealer.send_multipart(
            [b'{"command": "load"}', *[bytes(part_size)] * part_count], copy=False
        )
        monitors.append(monitor)
    for monitor in monitors:
        # Another client's commands are answered, and do not reset this connection's counts.
        daemon.wait_until(client, lambda _, m=monitor: client.get_status() and m.poll(0))
        assert recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED
    assert read_memory_mb(daemon.process.pid, "VmHWM") - peak_mb < 20
    assert daemon.log.count("a command is at most 2 MB in 1000 parts") == 4


def test_pipelined_commands_may_exceed_the_limits_together(start_server, connect_dealer):
    dealer, _ = connect_dealer(start_server()[0].control)
    requests = [[b'{"command": "load"}', bytes(1 << 20)]] * 8 + [[b'{"command": "status"}']] * 1200
    replies = []
    for start in range(0, len(requests), 16):  # the daemon queues at most 32 replies
        for parts in requests[start : start + 16]:
            dealer.send_multipart(parts)
        replies += [dealer.recv_json()["ok"] for _ in requests[start : start + 16]]
    assert replies == [False] * 8 + [True] * 1200


def test_connection_beyond_the_limit_is_closed(monkeypatch, start_server, connect_dealer):
    monkeypatch.setattr(control_relay, "MAX_CONNECTION_COUNT", 1)
    server, client = start_server()
    client.get_status()
    _, monitor = connect_dealer(server.control)
    assert recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED
    client.close()
    assert client.get_status()["targets"] == []


def test_other_protocol_is_disconnected(start_server, caplog):
    server, client = start_server()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(server.control.removeprefix("ipc://"))
        connection.sendall(b"GET / HTTP")
        while connection.recv(100):
            pass
    assert client.clear() == []
    assert "not ZMTP" in caplog.text


def test_zmtp_2_client_is_answered(monkeypatch, start_server):
    monkeypatch.setattr(control_relay, "MAX_PART_COUNT", 2)
    server, _ = start_server()
    greeting = b"\xff" + bytes(8) + b"\x7f\x01" + bytes([zmq.DEALER]) + b"\0\0"
    command, replies = b'{"command": "clear"}', b""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(server.control.removeprefix("ipc://"))
        connection.sendall(greeting + (bytes([0, len(command)]) + command) * 5)
        while replies.count(b'"cleared":[]') < 5:
            data = connection.recv(100)
            assert data
            replies += data


@pytest.mark.parametrize("host", ["lo", "[::1]", "abstract"])
def test_control_endpoint_accepts_zeromq_addresses(ipc_endpoint, find_free_port, host):
    if host == "[::1]" and not socket.has_dualstack_ipv6():
        pytest.skip("needs IPv6")
    control = f"{ipc_endpoint}-x".replace("//", "//@", 1)
    if host != "abstract":
        control = f"tcp://{host}:{find_free_port()}"
    with (
        Server(publish=ipc_endpoint, control=control, insecure=True),
        Client(ipc_endpoint, control.replace("//lo:", "//127.0.0.1:"), timeout=60) as client,
    ):
        assert client.clear() == []


def test_server_leaves_no_thread(ipc_endpoint):
    threads = set(threading.enumerate())
    with Client(ipc_endpoint, timeout=60) as client, Server(publish=ipc_endpoint):
        client.get_status()
    assert set(threading.enumerate()) <= threads


def test_daemon_needs_no_temporary_directory(start_daemon, clip, tmp_path):
    (directory := tmp_path / ("x" * 200)).mkdir()
    client = start_daemon(*clip[0], env={"TMPDIR": str(directory)}).client()
    directory.rmdir()
    assert client.clear() == []


def test_private_socket_rejects_another_process(start_daemon, clip):
    daemon = start_daemon(*clip[0])
    daemon.client()
    inodes = {path.readlink().name for path in Path(f"/proc/{daemon.process.pid}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    (address,) = (r[-1] for r in rows if f"socket:[{r[6]}]" in inodes and "@edgetrack" in r[-1])
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(address.replace("@", "\0"))
        assert connection.recv(100) == b""  # instead of ZMTP's greeting


@pytest.mark.parametrize("has_keys", [False, True])
def test_idle_client_with_heartbeats_stays_connected(
    monkeypatch, start_server, connect_dealer, tmp_path, has_keys
):
    monkeypatch.setattr(control_relay, "MAX_PART_COUNT", 10)
    monkeypatch.setattr(control_relay, "MAX_REQUEST_BYTES", 700)
    monkeypatch.setattr(control_relay, "DELIVERY_TIMEOUT_SECONDS", 0.1)
    keys = KeyStore.generate() if has_keys else None
    if keys:
        keys.write(tmp_path / "keys.toml")
    server, _ = start_server(keys=keys and tmp_path / "keys.toml")
    dealer, monitor = connect_dealer(
        server.control, keys, heartbeat_ivl=2, heartbeat_timeout=60_000
    )
    assert not monitor.poll(600)
    dealer.send_json({"command": "clear"})
    assert dealer.recv_json()["ok"]
