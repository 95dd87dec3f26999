import asyncio
import time

from edgetrack import AsyncClient, Box, State
from edgetrack.protocol.limits import MAX_DETECTION_COUNT
from edgetrack.protocol.messages import TargetState
from edgetrack.protocol.rows import format_csv, make_rows

BOX = Box(100, 80, 40, 40)


def test_label_is_in_messages_and_in_every_event(start_server, make_frame):
    server, client = start_server(zones={"all": [(0, 0), (320, 0), (320, 240), (0, 240)]})
    image = make_frame(0, (1, BOX)).image
    assert client.submit_detections([BOX], [0.9], ["cat"], frame=server.push_frame(image)) == [1]
    while not (target := server.process_frame(image)["targets"][0])["zones"]:
        time.sleep(0.05)
    assert (target["label"], target["acquired"]) == ("cat", True)
    client.clear()
    events = client.request("events")[0]["events"]
    kinds = "selected", "zone_entered", "zone_left", "cleared"
    assert [(event["kind"], event["label"]) for event in events] == [(k, "cat") for k in kinds]


def test_async_client_submits_the_maximum_number_of_detections(start_server, make_frame):
    server, _ = start_server(acquire_count=2)
    server.process_frame(make_frame(0, (1, BOX)).image)
    boxes = [BOX.translate(index / 3, index / 7) for index in range(MAX_DETECTION_COUNT)]

    async def submit_detections():
        async with AsyncClient(server.publish, timeout=60) as client:
            return await client.submit_detections(boxes, labels=["x" * 64] * len(boxes))

    assert set(asyncio.run(submit_detections())) == {1, 2, None}


def test_row_has_the_label_as_text():
    state = TargetState(1, None, State.TRACKING, BOX, label="=cat")
    assert format_csv(make_rows(0, 0, [state])).endswith(",'=cat\n")
