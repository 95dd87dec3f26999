import re
from base64 import b64decode

import numpy as np
import pytest


def test_report_is_self_contained_and_splits_failures_by_kind(
    make_sequence, replay, save, tmp_path, page
):
    name = "<img src=x onerror=alert(1)>&amp;{{1}}"
    directory = make_sequence(name, count=30)
    ground_truth = np.loadtxt(directory / "labels.txt", delimiter=",")
    boxes = ground_truth.copy()
    boxes[2:5, 0] += 10
    boxes[5:10], boxes[10:15], boxes[24:27] = (100, 80, 24, 24), np.nan, np.nan
    ground_truth[20:27] = np.nan
    save(directory / "labels.txt", ground_truth)
    save(tmp_path / "theirs" / f"{name}.txt", boxes)
    save(tmp_path / "perfect" / f"{name}.txt", ground_truth)
    report = tmp_path / "report.html"
    results = (f"--results={tmp_path / tracker}" for tracker in ("perfect", "theirs"))
    assert replay(directory, *results, "--report", report)[0] == 0
    urls = []
    page.on("request", lambda request: urls.append(request.url))

    page.goto(report.as_uri())

    assert [url for url in urls if not url.startswith("data:")] == [report.as_uri()]
    assert page.locator("h3").text_content() == name
    assert page.locator(".failures figcaption").all_text_contents() == [
        "loose box, 2\N{EN DASH}4 theirs",
        "off target, 5\N{EN DASH}9 theirs",
        "lost in view, 10\N{EN DASH}14 theirs",
        "ghost, 20\N{EN DASH}23 theirs",
    ]
    assert "correct absence" in page.locator("dt").all_text_contents()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
    thumbnail = page.locator(".failures img").first
    width = thumbnail.bounding_box()["width"]
    thumbnail.click()
    assert thumbnail.bounding_box()["width"] > 3 * width


@pytest.mark.parametrize(("variant", "expected"), [("plain", (45, 49)), ("reversed", (54, 50))])
def test_report_numbers_frames_as_video_does(
    make_sequence, replay, save, tmp_path, variant, expected
):
    directory = make_sequence(count=60)
    boxes = np.loadtxt(directory / "labels.txt", delimiter=",")
    boxes[:40] = np.nan
    save(directory / "labels.txt", boxes)
    results = boxes if variant == "plain" else boxes[:39:-1]
    results[-15:-10] = np.nan
    save(tmp_path / "theirs" / f"clip@{variant}.txt".replace("@plain", ""), results)
    options = f"--results={tmp_path}/theirs", f"--variant={variant}", f"--report={tmp_path}/a.html"
    assert replay(directory, *options)[0] == 0
    html = (tmp_path / "a.html").read_text()
    assert "lost in view, {}&ndash;{}<".format(*expected) in html
    timeline = b64decode(re.findall(r"svg\+xml;base64,([^\"]+)", html)[-1]).decode()
    ticks = re.findall(r">(\d\d)(?:\.\d)?</text>", timeline)
    assert ticks and all(40 <= int(tick) < 60 for tick in ticks)
