"""Bounds the memory that one command can take, which no ZeroMQ option does.

libzmq limits each part's size, but buffers any number of parts until the last one arrives. So
clients connect to this relay, which forwards their bytes unchanged to a private ROUTER socket.
It reads only ZMTP's frame headers. CURVE encrypts the flag that ends a message, so the relay
counts from the last message that the ROUTER socket delivered.
"""

import logging
import select
import socket
import threading
from contextlib import ExitStack, suppress

import zmq

from edgetrack.daemon.wakeup import Wakeup
from edgetrack.protocol.limits import MAX_CONNECTION_COUNT, MAX_PART_COUNT, MAX_REQUEST_BYTES

log = logging.getLogger(__name__)

DELIVERY_TIMEOUT_SECONDS = 2.0  # at a limit, for earlier commands of a pipelining client
ZMTP_2_VERSION = 1  # in the greeting
LONG_FLAG, COMMAND_FLAG = 2, 4  # of a ZMTP frame; ZMTP's own commands include heartbeats
# With CURVE a PING resembles a part, but the ROUTER socket answers it with a frame of unique size.
ENCRYPTED_PING_BYTES, ENCRYPTED_PONG_HEADER = 40, b"\x00\x26\x07MESSAGE"


class ControlRelay:
    """`router` must be bound to an abstract address, and accept only this process."""

    def __init__(self, listener: socket.socket, router: zmq.Socket) -> None:
        self.router, self._listener = router, listener
        self._router_address = router.get_string(zmq.LAST_ENDPOINT).replace("ipc://@", "\0")
        self._is_encrypted = bool(router.curve_server)
        self._connections: dict[bytes, RelayedConnection] = {}  # by the upstream socket's address

    def run(self, stop: Wakeup) -> None:
        """Accept clients until `stop` is set."""
        self._listener.setblocking(False)
        try:
            descriptors = self._listener.fileno(), stop.fileno()
            while stop.fileno() not in select.select(descriptors, [], [])[0]:
                try:
                    self._accept_client()
                except (BlockingIOError, ConnectionAbortedError):
                    pass
                except (OSError, RuntimeError) as error:  # no descriptor, memory or thread is left
                    log.warning("cannot accept a client: %s", error)
                    stop.wait(1)
        finally:
            self.disconnect_clients()
            for connection in self._connections.values():
                connection.join()

    def disconnect_clients(self) -> None:
        for connection in list(self._connections.values()):
            connection.disconnect()

    def receive_message(self) -> list[bytes]:
        """Receive from `router`, and reset the sender's counts."""
        frames = self.router.recv_multipart(copy=False)
        with suppress(OSError, KeyError, zmq.ZMQError):  # it has disconnected, or uses ZMTP 2.0
            descriptor = int(frames[-1].get(zmq.SRCFD))
            with socket.fromfd(descriptor, socket.AF_UNIX, socket.SOCK_STREAM) as duplicate:
                self._connections[duplicate.getpeername()].reset_counts()
        return [frame.bytes for frame in frames]

    def _accept_client(self) -> None:
        with ExitStack() as stack:
            client = stack.enter_context(self._listener.accept()[0])
            self._connections = {k: v for k, v in self._connections.items() if v.is_alive()}
            if len(self._connections) < MAX_CONNECTION_COUNT:
                upstream = stack.enter_context(socket.socket(socket.AF_UNIX))
                upstream.bind("")  # the kernel assigns a name, which identifies the connection
                upstream.connect(self._router_address)
                connection = RelayedConnection(client, upstream, self._is_encrypted)
                address = upstream.getsockname()
                self._connections[address] = connection
                stack.callback(self._connections.pop, address)
                connection.start()
                stack.pop_all()


class RelayedConnection(threading.Thread):
    def __init__(self, client: socket.socket, upstream: socket.socket, is_encrypted: bool) -> None:
        super().__init__(name="control relay")
        self._client, self._upstream, self._reader = client, upstream, client.makefile("rb")
        self._is_encrypted = is_encrypted
        self._byte_count = self._part_count = 0
        self._condition = threading.Condition()

    def run(self) -> None:
        with self._client, self._upstream, self._reader:
            reply_thread = threading.Thread(target=self._forward_replies, name=self.name)
            reply_thread.start()
            try:
                self._forward_requests()
            except ValueError as error:
                log.warning("disconnected a client: %s", error)
                self.disconnect()
            except (EOFError, OSError):
                with suppress(OSError):
                    self._upstream.shutdown(socket.SHUT_WR)  # complete commands still arrive
            reply_thread.join()

    def reset_counts(self) -> None:
        with self._condition:
            self._byte_count = self._part_count = 0
            self._condition.notify()

    def disconnect(self) -> None:
        for each in self._client, self._upstream:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _forward_replies(self) -> None:
        with suppress(OSError):
            while data := self._upstream.recv(1 << 16):
                if self._is_encrypted and (count := data.count(ENCRYPTED_PONG_HEADER)):
                    self._discount_pings(count)
                self._client.sendall(data)
        self.disconnect()

    def _discount_pings(self, count: int) -> None:
        with self._condition:
            self._byte_count = max(self._byte_count - count * ENCRYPTED_PING_BYTES, 0)
            self._part_count = max(self._part_count - count, 0)
            self._condition.notify()

    def _forward_requests(self) -> None:
        # Each side waits for the other's signature, and then for its version.
        signature = self._forward_bytes(10)
        if (
            signature[0] != 0xFF
            or not signature[9] & 1
            or not (version := self._forward_bytes(1)[0])
        ):
            raise ValueError("its protocol is not ZMTP 2.0 or later")
        self._forward_bytes(1 if version == ZMTP_2_VERSION else 53)  # the rest of the greeting
        while True:
            flags = self._read_bytes(1)
            size = self._read_bytes(8 if flags[0] & LONG_FLAG else 1)
            if self._is_encrypted or flags[0] != COMMAND_FLAG:  # else it is short, and not buffered
                self._reserve_part(int.from_bytes(size))
            self._upstream.sendall(flags + size + self._read_bytes(int.from_bytes(size)))
            if version == ZMTP_2_VERSION and flags[0] in (0, LONG_FLAG):
                self.reset_counts()  # a last part: libzmq does not identify such a sender

    def _reserve_part(self, size: int) -> None:
        def is_within_limits() -> bool:
            return (
                self._byte_count + size <= MAX_REQUEST_BYTES and self._part_count < MAX_PART_COUNT
            )

        with self._condition:
            timeout = DELIVERY_TIMEOUT_SECONDS if size <= MAX_REQUEST_BYTES else 0
            if not self._condition.wait_for(is_within_limits, timeout):
                raise ValueError(
                    f"a command is at most {MAX_REQUEST_BYTES >> 20} MB in {MAX_PART_COUNT} parts"
                )
            self._byte_count += size
            self._part_count += 1

    def _forward_bytes(self, byte_count: int) -> bytes:
        self._upstream.sendall(data := self._read_bytes(byte_count))
        return data

    def _read_bytes(self, byte_count: int) -> bytes:
        if len(data := self._reader.read(byte_count)) < byte_count:
            raise EOFError
        return data
