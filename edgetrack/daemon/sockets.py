"""The daemon's two sockets, and their access control."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import zmq

from edgetrack.core.files import acquire_file_lock
from edgetrack.daemon.authorizer import CurveAuthorizer
from edgetrack.daemon.command_queue import CommandQueue
from edgetrack.daemon.control_relay import ControlRelay
from edgetrack.daemon.settings import Settings, SettingsError, wrap_settings_errors
from edgetrack.daemon.wakeup import Wakeup
from edgetrack.protocol.endpoints import KEEPALIVE_COUNT, KEEPALIVE_SECONDS, Endpoint, create_socket
from edgetrack.protocol.keys import KeyStore, get_default_keys_path

log = logging.getLogger(__name__)

# A subscriber that stops reading loses messages once both small buffers are full.
PUBLISHER_OPTIONS = {zmq.SNDHWM: 256, zmq.SNDBUF: 32 << 10, zmq.MAXMSGSIZE: 4096, zmq.LINGER: 300}
# With keys, libzmq counts the client's credential as a message that is never received.
CONTROL_OPTIONS = {zmq.SNDHWM: 32, zmq.RCVHWM: 2}
TCP_OPTIONS = {
    socket.TCP_NODELAY: 1,
    socket.TCP_KEEPIDLE: KEEPALIVE_SECONDS,
    socket.TCP_KEEPINTVL: KEEPALIVE_SECONDS,
    socket.TCP_KEEPCNT: KEEPALIVE_COUNT,
}
KEY_CHECK_SECONDS = 1.0
REBIND_ATTEMPT_COUNT = 200


class BoundSockets(NamedTuple):
    publisher: zmq.Socket
    control: ControlRelay
    authorizer: CurveAuthorizer | None
    liveness_checks: dict[str, Callable[[], bool]]  # of the threads that serve them


@contextmanager
def bind_sockets(settings: Settings) -> Iterator[BoundSockets]:
    keys_path = get_required_keys_path(settings)
    with wrap_settings_errors():
        keys = KeyStore.read(keys_path) if keys_path else None
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        liveness_checks: dict[str, Callable[[], bool]] = {}
        authorizer = None
        if keys and keys_path:
            from zmq.auth.thread import ThreadAuthenticator  # imports asyncio: several megabytes

            authenticator = ThreadAuthenticator(context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authorizer = CurveAuthorizer(keys_path, keys.public_key)
            authenticator.configure_curve_callback(credentials_provider=authorizer)
            liveness_checks["authenticator"] = authenticator.is_alive

        def bind_socket(kind: int, endpoint: Endpoint, options: dict[Any, int]) -> zmq.Socket:
            zmq_socket = stack.enter_context(create_socket(context, kind, endpoint, options))
            if keys:
                keys.configure_curve(zmq_socket)
            with wrap_bind_errors(endpoint):
                zmq_socket.bind(str(endpoint))
            return zmq_socket

        for path in filter(None, [settings.publish.file, settings.control.file]):
            stack.enter_context(lock_ipc_path(path))
        publisher = bind_socket(zmq.PUB, settings.publish, PUBLISHER_OPTIONS)
        with wrap_bind_errors(settings.control):
            listener = stack.enter_context(create_listener(context, settings.control))
        # An abstract address depends on no directory. It has no permissions, hence the filter.
        private_endpoint = Endpoint(path=f"@edgetrack-{os.urandom(16).hex()}")
        options = CONTROL_OPTIONS | {zmq.IPC_FILTER_PID: os.getpid()}
        relay = ControlRelay(listener, bind_socket(zmq.ROUTER, private_endpoint, options))
        yield BoundSockets(publisher, relay, authorizer, liveness_checks)


@contextmanager
def wrap_bind_errors(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (zmq.ZMQError, OSError) as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OSError(f"cannot listen on {endpoint}: {reason}") from None


def create_listener(context: zmq.Context, endpoint: Endpoint) -> socket.socket:
    """Listen where a ZeroMQ socket would, with the options that its connections would have."""
    if endpoint.path:
        if endpoint.file:
            endpoint.file.unlink(missing_ok=True)
        path = endpoint.path if endpoint.file else f"\0{endpoint.path[1:]}"
        return socket.create_server(path, family=socket.AF_UNIX)
    with create_socket(context, zmq.PUB, endpoint, {}) as resolver:  # of * and interface names
        resolver.bind(f"tcp://{endpoint.host}:*")
        host = Endpoint.parse(resolver.get_string(zmq.LAST_ENDPOINT)).host
    is_ipv6 = host.startswith("[")
    listener = socket.create_server(
        (host.strip("[]"), endpoint.port),
        family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
        dualstack_ipv6=is_ipv6,
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in TCP_OPTIONS.items():
        listener.setsockopt(socket.IPPROTO_TCP, option, value)
    return listener


def get_required_keys_path(settings: Settings) -> Path | None:
    """Return the key file, if the settings require one."""
    exposed = [each for each in (settings.publish, settings.control) if not each.is_local]
    if settings.keys or not exposed or settings.insecure:
        return settings.keys
    if not os.access(get_default_keys_path(), os.F_OK):
        raise SettingsError(
            f"{exposed[0]} is reachable from other hosts, so it needs keys: "
            "run `edgetrack keys`, or set `insecure` to accept any client"
        )
    return get_default_keys_path()


def lock_ipc_path(path: Path) -> AbstractContextManager[None]:
    """ZeroMQ would delete any file at an ipc path, including another daemon's socket."""
    if path.exists() and not path.is_socket():
        raise SettingsError(f"cannot listen on ipc://{path}: it is not a socket")
    return acquire_file_lock(Path(f"{path}.lock"), f"listen on ipc://{path}")


def disconnect_revoked_clients(sockets: BoundSockets, commands: CommandQueue, stop: Wakeup) -> None:
    """ZeroMQ cannot close one connection, so all are closed, and authorized clients reconnect."""
    assert sockets.authorizer
    while not stop.wait(KEY_CHECK_SECONDS):
        if sockets.authorizer.pop_revoked_keys():
            log.info("a client's key was revoked: reconnecting all clients")
            sockets.control.disconnect_clients()
            with suppress(CancelledError):
                commands.call(lambda: rebind_socket(sockets.publisher))


def rebind_socket(zmq_socket: zmq.Socket) -> None:
    endpoint = zmq_socket.get_string(zmq.LAST_ENDPOINT)
    zmq_socket.unbind(endpoint)
    for _ in range(REBIND_ATTEMPT_COUNT):  # the I/O thread closes the listener asynchronously
        time.sleep(0.005)
        with suppress(zmq.ZMQError):
            zmq_socket.bind(endpoint)
            return
    zmq_socket.bind(endpoint)
