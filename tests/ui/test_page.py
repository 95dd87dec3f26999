"""`edgetrack ui` between a real daemon and Chromium."""

import re
import subprocess
import sys
import tomllib
import urllib.error
import urllib.request
from contextlib import ExitStack
from itertools import combinations
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgetrack import Box
from tools.simulation.scene import SceneGenerator, draw_sprite

SIZE = 320, 240
BOXES = [Box(40, 60, 48, 48), Box(220, 2, 48, 48), Box(270, 2, 48, 48)]
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


def write_frame(path, boxes):
    image = SceneGenerator(0, SIZE).background
    for index, box in enumerate(boxes):
        draw_sprite(image, SceneGenerator(2 * index, (16, 16)).sprite, box, 0)
    temporary_path = path.with_name(f".{path.name}")
    cv2.imwrite(str(temporary_path), image)
    temporary_path.replace(path)


@pytest.fixture
def start_ui(start_daemon, tmp_path, page):
    """Opens the page on a daemon that rereads `ui.frame_path` for every frame."""
    with ExitStack() as stack:

        def start(*flags):
            frame_path = tmp_path / "clip/1.png"
            frame_path.parent.mkdir()
            write_frame(frame_path, BOXES)
            daemon = start_daemon("--source", frame_path.parent, "--loop", "--fps", 15, *flags)
            command = [sys.executable, "-m", "edgetrack", "ui", "--connect", daemon.publish]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen([*command, "--port", "0"], **pipes))
            stack.callback(stop, process)
            url, client = process.stdout.readline().split()[1], daemon.client()
            page.goto(url)
            expect(page.locator("#notice")).to_be_hidden()
            return SimpleNamespace(
                url=url, daemon=daemon, client=client, process=process, frame_path=frame_path
            )

        def stop(process):
            process.terminate()
            assert not process.stderr.read()

        yield start


def to_screen(page, x, y):
    area = page.locator("#image").bounding_box()
    scale = area["width"] / SIZE[0]
    return {"x": area["x"] + x * scale, "y": area["y"] + y * scale}


def get_source_box(page, locator):
    area, rectangle = page.locator("#image").bounding_box(), locator.bounding_box()
    left, top = rectangle["x"] - area["x"], rectangle["y"] - area["y"]
    return Box(
        *np.multiply([left, top, rectangle["width"], rectangle["height"]], SIZE[0] / area["width"])
    )


def wait_for_box(ui, expected, min_iou=0.7):
    """The first target that is tracked at `expected`."""

    def find_target(message):
        boxed = (target for target in message["targets"] if target["box"])
        return next((t for t in boxed if Box(*t["box"]).iou(expected) > min_iou), None)

    return find_target(ui.daemon.wait_until(ui.client, find_target))


def get_names(ui):
    return {target["id"]: target["name"] for target in ui.client.get_status()["targets"]}


def drag(page, start, end):
    page.mouse.move(**to_screen(page, *start))
    page.mouse.down()
    page.mouse.move(**to_screen(page, *end), steps=2)
    page.mouse.up()


def test_select_rename_save_load_remove_and_undo(start_ui, page, tmp_path):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    ui, names, name = (
        start_ui("--camera", "gate"),
        page.get_by_label("Name", exact=True),
        "<b>a/b</b> (1)",
    )
    expect(page.locator("#camera")).to_have_text("gate")
    expect(page.locator("#latency")).to_have_text(re.compile(r"\d ms"))

    drag(page, (88, 108), (40, 60))
    wait_for_box(ui, BOXES[0])
    expect(page.locator(".state")).to_have_text("tracking")
    assert get_source_box(page, page.locator("#boxes .box")).iou(BOXES[0]) > 0.7
    page.mouse.dblclick(**to_screen(page, *BOXES[1].center))
    expect(names).to_have_count(2)

    names.first.fill(name)
    names.first.press("Enter")
    expect(page.locator(".label").first).to_have_text(f"#1 {name}")
    names.last.fill(name)
    names.last.press("Enter")
    expect(page.locator("#toast")).to_contain_text("already has the name")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").first.click()
    download.value.save_as(saved_path := tmp_path / download.value.suggested_filename)
    page.locator("#file").set_input_files(ui.frame_path)
    expect(page.locator("#toast")).to_contain_text("Cannot load")
    page.locator("#file").set_input_files(saved_path)
    expect(names.nth(2)).to_have_value(f"{name} 2")
    assert get_names(ui) == {1: name, 2: None, 3: f"{name} 2"}

    page.get_by_role("button", name="Remove", exact=True).nth(1).dblclick(delay=150)
    expect(page.locator(".id")).to_have_text(["#1", "#3"])
    page.get_by_text("Remove all").click()
    expect(page.get_by_text("No target")).to_be_visible()
    page.get_by_text("Undo removing 2 targets").click()
    page.get_by_text("Undo removing #2").click()
    expect(page.locator("#undo")).to_have_text("Undo")
    assert get_names(ui) == {1: name, 2: None, 3: f"{name} 2"}
    wait_for_box(ui, BOXES[0], min_iou=0.5)
    assert all(url.startswith((ui.url, "data:", "blob:")) for url in urls)


def test_box_belongs_to_held_image_after_its_frame_expires(start_ui, page):
    ui, moved_box = start_ui(), Box(170, 150, 48, 48)
    page.mouse.move(**to_screen(page, 40, 60))
    page.mouse.down()
    held_image = page.evaluate("document.getElementById('image').toDataURL()")
    write_frame(ui.frame_path, [moved_box])
    start_ns = ui.client.get_status()["captured_ns"]
    ui.daemon.wait_until(ui.client, lambda message: message["captured_ns"] > start_ns + 3.5e9)
    page.mouse.move(**to_screen(page, 88, 108))
    assert page.evaluate("document.getElementById('image').toDataURL()") == held_image
    page.mouse.up()
    wait_for_box(ui, moved_box, min_iou=0.5)

    for jpeg, cause in [(np.zeros((241, 8), np.uint8), "is larger"), (None, "not a JPEG")]:
        data = b"text" if jpeg is None else cv2.imencode(".jpg", jpeg)[1].tobytes()
        with pytest.raises(ValueError, match=cause):
            ui.client.select(moved_box, jpeg=data)


def test_keyboard_handles_map_and_zones(start_ui, page, tmp_path):
    (tmp_path / "zones.toml").write_text(
        '[zones]\n"<i>yard" = [[0, 0], [120, 0], [120, 240], [0, 240]]'
    )
    ui = start_ui("--config", tmp_path / "zones.toml")
    keys = ["Tab", "Enter", *["ArrowLeft"] * 32, *["ArrowUp"] * 14]
    for key in [*keys, *["Shift+ArrowRight", "Shift+ArrowDown"] * 5, "Enter"]:
        page.keyboard.press(key)
    ui.client.rename("cat", wait_for_box(ui, BOXES[0])["id"])
    expect(page.locator(".target-zones")).to_have_text("Zones: <i>yard")
    expect(page.locator("#zone-labels")).to_have_text("<i>yard")
    assert get_source_box(page, page.locator(".zone")).iou(Box(0, 0, 120, 240)) > 0.9

    page.get_by_text("Maps").click()
    page.get_by_label("View").select_option("gradient")
    expect(page.locator("#map-description")).to_contain_text("#1 cat at each position, from edges")
    score_map = next(m for m in ui.client.get_snapshot(maps=True).maps if m.view == "gradient")
    assert get_source_box(page, page.get_by_alt_text("Score map")).iou(score_map.region) > 0.8

    page.get_by_text("Hold", exact=True).click()
    x, y, w, h = get_source_box(page, page.locator("#boxes .box"))
    drag(page, (x + w, y + h), (x + w + 40, y + h))
    target = wait_for_box(ui, Box(x, y, w + 40, h))
    assert (target["id"], target["name"]) == (1, "cat")

    page.get_by_text("Draw zone").click()
    page.get_by_label("Zone name").fill('the "gate"')
    corners = [(150, 100), (300, 100), (200, 200)]
    for corner in corners:
        page.mouse.click(**to_screen(page, *corner))
    zones = tomllib.loads(page.get_by_label("Settings").input_value())
    assert np.array(zones['the "gate"']) == pytest.approx(np.array(corners), abs=1)
    assert get_names(ui) == {1: "cat"}


def test_drawn_zone_takes_effect_and_its_removal_can_be_undone(start_ui, page):
    ui, target_zones = start_ui("--box", BOXES[0]), page.locator(".target-zones")
    page.get_by_text("Draw zone").click()
    for corner in (10, 10), (200, 10), (10, 230):
        page.mouse.click(**to_screen(page, *corner))
    page.get_by_role("button", name="Add zone").click()
    expect(target_zones).to_have_text("Zones: zone 1")
    expect(page.locator("#zones-unsaved")).to_be_visible()
    zones = ui.client.get_status()["zones"]
    assert tomllib.loads(page.get_by_label("Settings").input_value()) == {"zones": zones}

    page.get_by_label("Remove zone zone 1").click()
    expect(page.locator(".zone")).to_have_count(0)
    assert ui.client.get_status()["zones"] == {}
    page.get_by_role("button", name="Add zone").click()
    expect(page.locator(".zone")).to_have_count(1)
    assert ui.client.get_status()["zones"] == zones


def test_touch_and_layout_on_phone(start_ui, page):
    page.set_viewport_size({"width": 360, "height": 640})
    ui, session = start_ui(), page.context.new_cdp_session(page)

    def touch(start, end, seconds):
        events = [("Start", [start], 0), ("Move", [end], seconds), ("End", [], seconds)]
        start_time = page.evaluate("Date.now() / 1000")
        for kind, points, offset in events:
            event = {"type": f"touch{kind}", "timestamp": start_time + offset}
            event["touchPoints"] = [to_screen(page, *point) for point in points]
            session.send("Input.dispatchTouchEvent", event)

    touch((150, 220), (165, 120), 0.1)  # a swipe
    touch((62, 82), (67, 87), 0.1)  # a tap that slips
    assert wait_for_box(ui, BOXES[0], min_iou=0.3)["id"] == 1
    touch((220, 2), (268, 50), 0.5)
    wait_for_box(ui, BOXES[1])
    ui.client.select(BOXES[2], name="a name that is longer than its box")
    ui.client.rename("another long name", 2)
    expect(page.locator(".label")).to_have_text(
        [re.compile(text) for text in ("#1", "another", "#3")]
    )

    page.locator("article").last.scroll_into_view_if_needed()
    expect(page.locator("#image")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    labels = [get_source_box(page, label) for label in page.locator(".label").all()]
    assert all(a.iou(b) < 0.05 for a, b in combinations(labels, 2))
    assert all(box.intersection(Box(0, 0, *SIZE)).area > 0.98 * box.area for box in labels)
    for selector, expression in (
        (".label", "getComputedStyle(e).background"),
        (".thumbnail", "e.toDataURL()"),
    ):
        assert (
            len(set(page.locator(selector).evaluate_all(f"all => all.map(e => {expression})"))) == 3
        )


def test_notices_and_reconnection(start_ui, page):
    ui, headline = start_ui(), page.locator("#headline")
    ui.client.select(BOXES[0])
    expect(page.locator(".box:visible")).to_have_count(1)
    ui.daemon.stop()
    expect(headline).to_have_text("The daemon is not responding")
    expect(page.locator(".box:visible")).to_have_count(0)

    ui.daemon.flags = ["--source", "/dev/video987"]
    ui.daemon.start()
    expect(headline).to_have_text("The camera is missing")
    ui.daemon.stop()
    ui.daemon.flags = ["--source", "-"]
    ui.daemon.start(stdin=subprocess.PIPE)
    expect(headline).to_have_text("Connecting to the camera")
    with ui.daemon.process.stdin as pipe:
        pipe.write(cv2.imencode(".jpg", cv2.imread(str(ui.frame_path)))[1].tobytes() * 9)
    assert ui.daemon.wait() == 0
    expect(headline).to_have_text("The video has ended")
    page.reload()
    expect(headline).to_have_text("The video has ended")

    ui.process.terminate()
    expect(headline).to_have_text("edgetrack ui has stopped")


def test_other_origins_are_rejected(start_ui, page):
    ui = start_ui()
    ui.client.select(BOXES[0])
    other = ui.url.replace("127.0.0.1", "localhost") + "other"  # another site, as browsers count
    page.route(other, lambda route: route.fulfill(body="<p>another site", content_type="text/html"))
    page.goto(other)
    attempts = """async url => {
        await fetch(url + "clear", {method: "POST", mode: "no-cors"}).catch(() => {});
        return fetch(url + "preview", {method: "POST"}).then(() => "read", () => "refused");
    }"""
    assert page.evaluate(attempts, ui.url) == "refused"
    assert ui.client.get_status()["targets"]

    def get_status(path, method="POST", **headers):
        request = urllib.request.Request(ui.url + path, method=method, headers=headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
                return reply.status
        except urllib.error.HTTPError as error:
            return error.code

    origin = ui.url.rstrip("/")
    assert get_status("", "GET") == get_status("preview", Origin=origin) == 200
    assert get_status("clear") == get_status("clear", Origin="http://localhost:1") == 403
    assert get_status("preview", Host="rebound.test", Origin="http://rebound.test") == 403
    assert get_status("preview", "GET") == 405
    assert (
        get_status("select?box=1,2", Origin=origin)
        == get_status("clear?id=x", Origin=origin)
        == 400
    )
    assert ui.client.get_status()["targets"]
