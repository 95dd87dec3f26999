import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgetrack import Box, State
from edgetrack.multitarget.events import EventDetector
from edgetrack.multitarget.target import Target
from edgetrack.protocol.messages import TargetState
from edgetrack.protocol.zones import Zone
from edgetrack.sources.source import SourceState

L_SHAPE = ((0, 0), (100, 0), (100, 50), (50, 50), (50, 100), (0, 100))
BOXES = {"i": Box(20, 70, 10, 10), "o": Box(70, 70, 10, 10)}


def run_detector(*timelines, is_final=False, **timing):
    """Return the events, and the zone's occupancy at each step.

    Each timeline is a target, and each character 1/9 s: i inside the zone, o outside, l lost,
    - cleared. An f in the first one means that the source has failed.
    """
    detector = EventDetector({"door": Zone(L_SHAPE, **timing)})
    targets = {id: Target(None, id) for id in range(1, len(timelines) + 1)}
    events, occupancy = [], []
    for index, codes in enumerate(zip(*timelines, strict=True)):
        has_failed = codes[0] == "f"
        boxes = {id: BOXES.get(code) for id, code in enumerate(codes, 1) if code != "-"}
        events += detector.detect_events(
            {id: targets[id] for id in boxes},
            [TargetState(id, None, State.LOST, None if has_failed else boxes[id]) for id in boxes],
            SourceState.MISSING if has_failed else SourceState.OK,
            now=index / 9,
            time=0,
            frame=index,
            is_final=is_final and index == len(timelines[0]) - 1,
        )
        occupancy.append(detector.get_occupancy()["door"])
    assert [event.number for event in events] == list(range(1, len(events) + 1))
    return events, occupancy


def get_zone_events(*timelines, **options):
    """Return each one's kind, target and step."""
    events = run_detector(*timelines, **options)[0]
    return [(each.kind.removeprefix("zone_"), each.id, each.frame) for each in events if each.zone]


@pytest.mark.parametrize(
    ("timeline", "expected"),
    [
        ("oollooloiioioffoo", "selected"),
        ("oolllloooo", "selected lost found"),
        ("lllloooo", "selected found"),
        ("oiiiioiilioooo", "selected zone_entered zone_left"),
        ("iiiillll", "selected zone_entered lost zone_left"),
        ("iiii-", "selected zone_entered zone_left cleared"),
        ("offffoooo", "selected source_failed lost source_recovered found"),
    ],
)
def test_events_are_debounced(timeline, expected):
    assert " ".join(event.kind for event in run_detector(timeline)[0]) == expected


def test_outage_makes_a_zone_unknown_and_causes_no_exit():
    timeline = "iiii" + "f" * 54 + "l" * 9 + "iiii"  # the search takes a second
    assert get_zone_events(timeline) == [("entered", 1, 3)]
    assert run_detector(timeline)[1][3:] == [1] + [None] * 54 + [1] * 13


@pytest.mark.parametrize(("code", "max_step"), [("o", 17), ("l", 36)])
def test_target_that_left_during_an_outage_exits_afterwards(code, max_step):
    _, (kind, _, step) = get_zone_events("iiii" + "f" * 10 + code * 30)
    assert kind == "left" and 14 < step <= max_step


def test_dwell_ignores_a_short_stay_and_tolerates_a_dropout():
    timeline = "i" * 8 + "o" * 8 + "iiiiliiiiiii"
    assert get_zone_events(timeline, dwell=1.05) == [("entered", 1, 26)]


def test_cooldown_merges_returns_into_one_visit():
    timeline = "iiii" + "o" * 12 + "iiii" + "l" * 12 + "iiii" + "o" * 20
    assert get_zone_events(timeline, cooldown=2) == [("entered", 1, 3), ("left", 1, 54)]
    assert len(get_zone_events(timeline)) == 6


def test_cooldown_lets_a_new_id_continue_only_an_interrupted_visit():
    second = "-" * 12 + "i" * 10 + "-" * 20
    expected = [("entered", 1, 3), ("left", 1, 37)]
    assert get_zone_events("iiii" + "-" * 38, second, cooldown=2) == expected
    assert ("entered", 2, 15) in get_zone_events("iiii" + "o" * 38, second, cooldown=2)


stretches = st.lists(st.tuples(st.sampled_from("iiiol-f"), st.integers(1, 12)), max_size=12)
timelines = stretches.map(lambda each: "".join(c * n for c, n in each).ljust(80, "i")[:80])


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(timelines, min_size=1, max_size=3), st.sampled_from([0, 1]), st.floats(0, 2))
def test_entries_and_exits_pair_for_any_timeline(timelines, dwell, cooldown):
    events, occupancy = run_detector(*timelines, is_final=True, dwell=dwell, cooldown=cooldown)
    for id in 1, 2, 3:
        kinds = [event.kind for event in events if event.zone and event.id == id]
        assert kinds == ["zone_entered", "zone_left"] * (len(kinds) // 2)
    for step, count in enumerate(occupancy):
        kinds = [event.kind for event in events if event.frame <= step]
        assert count in (None, kinds.count("zone_entered") - kinds.count("zone_left"))
