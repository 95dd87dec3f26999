"""The control socket's thread: framing, rate limits and errors."""

import logging
import time
from concurrent.futures import CancelledError
from typing import NamedTuple

import msgspec
import zmq

from edgetrack.daemon.command_handler import CommandHandler, Response
from edgetrack.daemon.control_relay import ControlRelay
from edgetrack.daemon.rate_limiter import RateLimiter
from edgetrack.daemon.wakeup import Wakeup
from edgetrack.protocol.commands import Command, parse_command
from edgetrack.protocol.limits import COMMAND_BURST, COMMANDS_PER_SECOND, HEARTBEAT_SECONDS
from edgetrack.protocol.messages import ErrorReply

log = logging.getLogger(__name__)

MAX_DEFERRED_COUNT = 64
DEFERRED_POLL_MS = 3


class Request(NamedTuple):
    envelope: list[bytes]
    command: Command
    data: bytes
    deadline: float  # until which the reply may be deferred


class ControlServer:
    def __init__(self, handler: CommandHandler, relay: ControlRelay) -> None:
        self._handler, self._relay = handler, relay
        self._rate_limiter = RateLimiter(COMMANDS_PER_SECOND, COMMAND_BURST)

    def run(self, stop: Wakeup) -> None:
        poller = zmq.Poller()
        for each in self._relay.router, stop:
            poller.register(each, zmq.POLLIN)
        deferred_requests: list[Request] = []
        while not stop.is_set():
            requests, deferred_requests = deferred_requests, []
            if self._relay.router in dict(poller.poll(DEFERRED_POLL_MS if requests else None)):
                requests += filter(None, [self._receive_request()])
            for request in requests:
                if (
                    len(deferred_requests) < MAX_DEFERRED_COUNT
                    and time.monotonic() < request.deadline
                    and self._handler.should_defer(request.command)
                ):
                    deferred_requests.append(request)
                else:
                    self._send_response(request.envelope, self._handle_request(request))

    def _receive_request(self) -> Request | None:
        """Return None after rejecting the request."""
        parts, now = self._relay.receive_message(), time.monotonic()
        envelope = parts[: get_envelope_length(parts)]
        try:
            if not self._rate_limiter.try_acquire(now, parts[0]):
                time.sleep(0.001)  # or rejecting a flood would saturate a core
                raise ValueError(f"too many commands: the limit is {COMMANDS_PER_SECOND} a second")
            command, data = parse_command(parts[len(envelope) :])
        except ValueError as error:
            self._send_response(envelope, (ErrorReply(error=str(error)), []))
            return None
        return Request(envelope, command, data, now + HEARTBEAT_SECONDS)

    def _handle_request(self, request: Request) -> Response:
        try:
            return self._handler.handle_command(request.command, request.data)
        except ValueError as error:
            return ErrorReply(error=str(error)), []
        except CancelledError:
            return ErrorReply(error="the daemon is stopping"), []
        except Exception as error:  # a bug in one command must not affect the others
            log.exception("a command failed")
            return ErrorReply(error=f"internal error: {error!r:.200}"), []

    def _send_response(self, envelope: list[bytes], response: Response) -> None:
        reply, attachments = response
        self._relay.router.send_multipart([*envelope, msgspec.json.encode(reply), *attachments])


def get_envelope_length(parts: list[bytes]) -> int:
    """The routing id; from REQ also an empty delimiter, optionally after a request id."""
    match parts:
        case [_, b"", *_]:
            return 2
        case [_, request_id, b"", *_] if len(request_id) == 4:
            return 3
    return 1
