"""Collects the report's content and renders its template."""

from base64 import b64encode
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import jinja2

from edgetrack.core.files import write_atomically
from edgetrack.replay import tables
from edgetrack.replay.evaluation import Evaluation, SequenceResult
from edgetrack.replay.jobs import Job, JobError, JobRunner
from edgetrack.replay.report import failures, plots
from edgetrack.replay.report.failures import FailureInterval

MAX_THUMBNAIL_COUNT = 30  # of one tracker on one sequence


class Thumbnail(NamedTuple):
    tracker: str
    interval: FailureInterval
    jpeg: bytes


def write_report(path: Path, evaluation: Evaluation, runner: JobRunner) -> None:
    """An error in rendering a sequence's thumbnails is appended to `evaluation.errors`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    intervals = {result: failures.find_failure_intervals(result) for result in evaluation.results}
    html = environment.get_template("report.html").render(
        evaluation=evaluation,
        groups=evaluation.group_by_sequence(),
        colors=dict(zip(evaluation.trackers, cycle(plots.COLORS))),
        intervals=intervals,
        thumbnails=_render_thumbnails(evaluation, intervals, runner),
        max_thumbnail_count=MAX_THUMBNAIL_COUNT,
        failures=failures,
        plots=plots,
        tables=tables,
    )
    write_atomically(path, html.encode(errors="replace"))


def _render_thumbnails(
    evaluation: Evaluation,
    intervals: dict[SequenceResult, list[FailureInterval]],
    runner: JobRunner,
) -> dict[str, list[Thumbnail]]:
    """By sequence name."""
    selections, jobs = [], []
    for results in evaluation.group_by_sequence().values():
        if selection := [(r, i) for r in results for i in _select_longest(intervals[r])]:
            requests = [
                (interval.thumbnail_index, result.trajectory.get_box(interval.thumbnail_index))
                for result, interval in selection
            ]
            settings = {"thumbnail_requests": requests}
            jobs.append(Job(failures.render_thumbnails, results[0].sequence, settings))
            selections.append(selection)
    thumbnails = {}
    outputs = replace(runner, quiet=True).run(jobs)
    for job, selection, jpegs in zip(jobs, selections, outputs, strict=True):
        if isinstance(jpegs, JobError):
            evaluation.errors.append(jpegs)
        else:
            thumbnails[job.sequence.name] = [
                Thumbnail(result.tracker, interval, jpeg)
                for (result, interval), jpeg in zip(selection, jpegs, strict=True)
            ]
    return thumbnails


def _select_longest(intervals: list[FailureInterval]) -> list[FailureInterval]:
    return sorted(sorted(intervals, key=lambda item: item.start - item.stop)[:MAX_THUMBNAIL_COUNT])
