import csv
import re
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager

import pytest

from edgetrack import Box
from edgetrack.offline import server
from edgetrack.offline.session import Session
from edgetrack.sources.seekable_reader import SeekableReader

BACKGROUND_BOX = Box(250, 10, 40, 40)


@pytest.fixture
def session(clip):
    reader = SeekableReader(clip.path)
    assert len(list(reader.index_frames())) == 60
    return Session(reader)


def track_remaining_frames(session):
    return [index for index, _ in iter(session.track_next_frame, None)]


def test_correction_while_paused_tracks_only_the_affected_frames(session, clip):
    session.set_keyframe(5, BACKGROUND_BOX)
    session.set_keyframe(5, Box(10, 180, 40, 40))
    assert [session.track_next_frame()[0] for _ in range(36)] == list(range(5, 41))
    before = [session.get_states(index) for index in range(5, 30)]

    session.set_keyframe(30, clip.boxes[30], id=1)

    assert [state.id for state in session.get_states(35)] == [2]
    indices = track_remaining_frames(session)
    assert sorted(indices) == sorted([*range(6), *range(30, 60), *range(41, 60)])
    assert [session.get_states(index) for index in range(5, 30)] == before
    assert session.get_states(45)[0].box.iou(clip.boxes[45]) > 0.6
    assert all(len(session.get_states(index)) == 2 for index in range(60))

    session.undo_edit()

    track_remaining_frames(session)
    assert session.get_states(45)[0].box.iou(BACKGROUND_BOX) > 0.6


def test_session_gives_the_rows_of_the_command(session, clip, track, get_box):
    session.set_keyframe(20, clip.boxes[20])
    track_remaining_frames(session)
    rows = track(clip.path, f"--box={clip.boxes[20]}@20")
    actual = [session.get_states(index)[0].box for index in range(60)]
    assert actual == [get_box(row) if row["x"] else None for row in rows]


def get_scale(page):
    return page.locator("#image").bounding_box()["width"] / 320


def wait_for_text(page, selector, text):
    page.locator(selector).filter(has_text=text).wait_for()


@contextmanager
def run_page(clip, page, directory):
    """On exit, the command writes exit.csv."""
    command = [sys.executable, "-m", "edgetrack", "track", clip.path, "--port=0", "--csv=exit.csv"]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(url := re.search(r"http\S+", process.stderr.readline())[0])
            wait_for_text(page, "#position", "0 of 59")
            yield url
        finally:
            process.terminate()
    assert process.returncode == 0


def drag_box(page, box):
    area, scale = page.locator("#image").bounding_box(), get_scale(page)
    page.mouse.move(area["x"] + scale * box.x, area["y"] + scale * box.y)
    page.mouse.down()
    page.mouse.move(area["x"] + scale * (box.x + box.w), area["y"] + scale * (box.y + box.h))
    page.mouse.up()


def test_page_selects_tracks_corrects_and_downloads(clip, page, get_box, tmp_path):
    with run_page(clip, page, tmp_path) as url:
        page.locator("#seek").fill("9")
        page.click("#next")
        wait_for_text(page, "#position", "10 of 59, 0.400 s")
        drag_box(page, BACKGROUND_BOX)
        page.locator(".name").fill("<b>rat</b>")
        page.locator(".name").press("Enter")
        wait_for_text(page, "#boxes span", "<b>rat</b>")
        page.click("#track")
        wait_for_text(page, "#hint", "Every frame is tracked")

        page.locator("#seek").fill("25")
        wait_for_text(page, "#position", "25 of 59")
        page.click(".correct")
        drag_box(page, clip.boxes[25])
        page.click("#track")
        wait_for_text(page, "#hint", "Every frame is tracked")
        page.click(".remove")
        wait_for_text(page, "#hint", "Drag a box")
        page.click("#undo")
        wait_for_text(page, "#hint", "Every frame is tracked")

        page.locator("#seek").fill("55")
        page.click("#play")
        wait_for_text(page, "#position", "59 of 59")
        page.locator("#typed input").fill("900,900,10,10")
        page.locator("#typed input").press("Enter")
        wait_for_text(page, "#error", "outside the 320x240 frame")
        with page.expect_download() as download:
            page.click("#download")
        text = download.value.path().read_text()
        assert page.request.post(f"{url}remove?id=1").status == 403  # it has no Origin

    assert download.value.suggested_filename == "clip-trajectory.csv"
    assert (tmp_path / "exit.csv").read_text() == text
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["name"] for row in rows] == ["<b>rat</b>"] * 60
    assert min(get_box(row).iou(BACKGROUND_BOX) for row in rows[:25]) > 0.6
    assert min(get_box(rows[index]).iou(clip.boxes[index]) for index in range(25, 48)) > 0.6


def test_page_adjusts_saves_and_loads_a_target(clip, page, get_box, tmp_path):
    def drag_element(selector, dx, dy):
        area, scale = page.locator(selector).bounding_box(), get_scale(page)
        x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + scale * dx, y + scale * dy)
        old_box = page.query_selector("#boxes .box")
        with page.expect_response("**/select?*") as response:
            page.mouse.up()
        old_box.wait_for_element_state("hidden")
        (target,) = response.value.json()["targets"]
        return target["state"]["box"]

    x, y, w, h = clip.boxes[0]
    with run_page(clip, page, tmp_path):
        drag_box(page, Box(x + 30, y + 20, w - 10, h + 15))
        resized_box = drag_element('[data-corner="11"]', 10, -15)
        assert resized_box == pytest.approx([x + 30, y + 20, w, h], abs=1)
        assert drag_element("#boxes span", -30, -20) == pytest.approx([x, y, w, h], abs=1)
        page.locator(".name").fill("a/b")
        with page.expect_download() as download:
            page.click(".save")
        download.value.save_as(saved_path := tmp_path / download.value.suggested_filename)

        (tmp_path / "empty.target").touch()
        page.locator("#seek").fill("20")
        wait_for_text(page, "#position", "20 of 59")
        page.locator("#target-files").set_input_files([tmp_path / "empty.target", saved_path])
        wait_for_text(page, "#error", "empty.target: not a saved edgetrack target")
        page.locator(".remove").first.click()
        page.locator(".card").nth(1).wait_for(state="detached")
        page.click("#track")
        wait_for_text(page, "#hint", "Every frame is tracked")

    rows = list(csv.DictReader((tmp_path / "exit.csv").read_text().splitlines()))
    assert [(row["id"], row["name"]) for row in rows] == [("2", "a/b 2")] * 60
    assert min(get_box(rows[index]).iou(clip.boxes[index]) for index in (5, 40)) > 0.5


def test_any_order_of_seeks_shows_the_requested_frames(session, monkeypatch):
    monkeypatch.setattr(server, "encode_jpeg", lambda image, width: image.tobytes())
    images, controller = list(session.reader.sequential_reader), server.PageController(session)
    for index in 1, 5, 59, 58, 57, 20, 21, 19, 0, 45, 44, 46:
        view = controller.handle_action("view", {"frame": index})
        assert b64decode(view["jpeg"]) == images[index].tobytes()
