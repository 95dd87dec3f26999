"""The daemon's status, for Prometheus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from edgetrack.core.result import State
from edgetrack.core.system_info import read_cpu_temperature
from edgetrack.protocol.endpoints import Endpoint
from edgetrack.protocol.messages import StatusReply
from edgetrack.sources.source import SourceState


class StatusCollector(Collector):
    """Works only when scraped, so it costs the frame loop nothing."""

    def __init__(self, get_status: Callable[[], StatusReply]) -> None:
        self._get_status = get_status

    def collect(self) -> Iterator[Metric]:
        status = self._get_status()
        for name, description, value in [
            ("frames", "Frames processed", status.frames),
            ("dropped_frames", "Frames skipped for a newer one", status.dropped),
            ("damaged_frames", "Frames that could not be decoded", status.damaged),
            ("reconnects", "Reconnections of the source", status.reconnects),
        ]:
            yield CounterMetricFamily(f"edgetrack_{name}", description, value)
        gauges = [
            ("frames_per_second", "Over the last 3 s", status.fps),
            ("latency_seconds", "Capture to publication, median", status.latency_ms / 1e3),
            ("worst_latency_seconds", "Worst of 300 frames", status.worst_latency_ms / 1e3),
        ]
        if (celsius := read_cpu_temperature()) is not None:
            gauges.append(("temperature_celsius", "The CPU's", celsius))
        for name, description, level in gauges:
            yield GaugeMetricFamily(f"edgetrack_{name}", description, level)
        for name, description, states, current in [
            ("source", "1 for the source's state", SourceState, [status.source]),
            ("targets", "Targets in each state", State, [t.state.value for t in status.targets]),
        ]:
            family = GaugeMetricFamily(f"edgetrack_{name}", description, labels=["state"])
            for state in states:
                family.add_metric([state.value], current.count(state))
            yield family


@contextmanager
def serve_metrics(
    address: Endpoint, get_status: Callable[[], StatusReply] | None
) -> Iterator[None]:
    """Without `get_status`, only the process's metrics are served."""
    registry = CollectorRegistry()
    if get_status:
        registry.register(StatusCollector(get_status))
    ProcessCollector(registry=registry)
    host = "0.0.0.0" if address.host == "*" else address.host.strip("[]")
    try:
        server, _ = start_http_server(address.port, host, registry)
    except OSError as error:
        raise OSError(f"cannot serve metrics on {host}:{address.port}: {error.strerror}") from None
    with server:
        try:
            yield
        finally:
            server.shutdown()
