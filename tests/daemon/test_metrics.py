from types import SimpleNamespace

from prometheus_client import CollectorRegistry

from edgetrack import State
from edgetrack.core import system_info
from edgetrack.daemon.metrics import StatusCollector

STATUS = SimpleNamespace(
    frames=90,
    dropped=3,
    damaged=1,
    reconnects=2,
    fps=29.5,
    latency_ms=4,
    worst_latency_ms=8,
    source="stalled",
    targets=[SimpleNamespace(state=State.LOST)] * 2,
)


def test_metrics_have_the_documented_names_and_units(monkeypatch, tmp_path):
    monkeypatch.setattr(system_info, "THERMAL_ZONE_PATH", tmp_path / "temp")
    registry = CollectorRegistry()
    registry.register(StatusCollector(lambda: STATUS))

    def get_value(name, **labels):
        return registry.get_sample_value(f"edgetrack_{name}", labels)

    assert (get_value("dropped_frames_total"), get_value("reconnects_total")) == (3, 2)
    assert (get_value("frames_per_second"), get_value("worst_latency_seconds")) == (29.5, 0.008)
    assert (get_value("source", state="stalled"), get_value("targets", state="lost")) == (1, 2)
    assert get_value("temperature_celsius") is None
    system_info.THERMAL_ZONE_PATH.write_text("61250\n")
    assert get_value("temperature_celsius") == 61.25
