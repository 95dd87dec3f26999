import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetrack.daemon.rate_limiter import RateLimiter
from edgetrack.protocol.commands import COMMAND_TYPES, parse_command

numbers = st.integers() | st.floats() | st.integers(0, 200)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text() | st.lists(numbers, min_size=2, max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)
keys = st.sampled_from(
    sorted({"data", *(key for each in COMMAND_TYPES.values() for key in each.__struct_fields__)})
)
requests = st.builds(
    lambda name, fields: json.dumps({"command": name, **fields}).encode(),
    st.sampled_from(list(COMMAND_TYPES)) | values,
    st.dictionaries(keys, values, max_size=2),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(requests | st.binary(), st.lists(st.binary(max_size=3), max_size=2))
def test_any_bytes_are_rejected_in_one_line_or_round_trip(head, attachments):
    try:
        command, _ = parse_command([head, *attachments])
    except ValueError as error:
        assert "\n" not in str(error) and len(str(error)) < 300
    else:
        assert parse_command([msgspec.json.encode(command), *attachments])[0] == command


def test_wire_tags_are_stable():
    expected = "select load clear rename camera_motion save status events acknowledge picture zone"
    assert set(COMMAND_TYPES) == {*expected.split(), "detections"}


def test_rate_limiter_allows_a_burst_then_a_steady_rate_per_caller():
    limiter = RateLimiter(per_second=10, burst=5)
    assert sum(limiter.try_acquire(0, "flooder") for _ in range(100)) == 5
    assert limiter.try_acquire(0, "other")
    assert sum(limiter.try_acquire(tick / 100, "flooder") for tick in range(1, 201)) == 20
