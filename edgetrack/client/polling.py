"""Polling several daemons at once."""

import time
from collections.abc import Iterable, Iterator

import zmq

from edgetrack.client.client import Client
from edgetrack.protocol.messages import JsonObject


def watch(clients: Iterable[Client]) -> Iterator[tuple[Client, JsonObject | None]]:
    """Yield each client's messages as they arrive, indefinitely.

    The message is None each time that a daemon has been silent for its client's timeout.
    """
    poller = zmq.Poller()
    deadlines = {client: time.monotonic() + client.timeout for client in clients}
    for client in deadlines:
        poller.register(client.subscriber, zmq.POLLIN)
    while deadlines:
        poller.poll(max(1 + int(1000 * (min(deadlines.values()) - time.monotonic())), 0))
        for client, deadline in deadlines.items():
            message = client.receive() if client.subscriber.poll(0) else None
            if message or time.monotonic() >= deadline:
                deadlines[client] = time.monotonic() + client.timeout
                yield client, message
