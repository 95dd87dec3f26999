"""Runs or reads each tracker's tracks on each clip, and scores them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

from edgetrack.replay.jobs import Job, JobError, JobRunner
from edgetrack.replay.multi_object.clips import MultiObjectClip
from edgetrack.replay.multi_object.metrics import MatchCounts, count_matches
from edgetrack.replay.multi_object.runs import RunResult, track_objects
from edgetrack.replay.multi_object.tracks import Tracks
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.tables import format_table
from edgetrack.replay.tracker_spec import TrackerSpec

COMBINED = "combined"
COLUMNS = {  # heading and format, by key
    "frames": ("frames", "d"),
    "objects": ("objects", "d"),
    "hota": ("HOTA", ".3f"),
    "det_a": ("DetA", ".3f"),
    "ass_a": ("AssA", ".3f"),
    "idf1": ("IDF1", ".3f"),
    "mota": ("MOTA", ".3f"),
    "id_switches": ("switches", "d"),
    "ms": ("ms", ".1f"),
}


class Method(NamedTuple):
    source: TrackerSpec | Path  # a tracker to run, or a directory of result files
    is_joint: bool = False


class ClipResult(NamedTuple):
    name: str
    tracker: str
    counts: MatchCounts
    cpu_seconds: float  # NaN if unknown
    frame_count: int  # including the unscored ones

    def to_row(self) -> dict[str, Any]:
        ms = None if math.isnan(self.cpu_seconds) else 1000 * self.cpu_seconds / self.frame_count
        return {
            "name": self.name,
            "tracker": self.tracker,
            **self.counts.compute_scores(),
            "ms": ms,
        }


def make_methods(sources: Mapping[str, TrackerSpec | Path], independent: bool) -> dict[str, Method]:
    """A built-in tracker runs in one MultiTracker and, if `independent`, also without it."""
    methods = {}
    for name, source in sources.items():
        is_builtin = isinstance(source, TrackerSpec) and source.is_builtin
        methods[name] = Method(source, is_builtin)
        if is_builtin and independent:
            methods[f"{name}+independent"] = Method(source)
    return methods


@dataclass
class MultiObjectEvaluator:
    clips: list[MultiObjectClip]
    methods: dict[str, Method]
    max_lost_seconds: float = math.inf
    output_directory: Path | None = None

    def evaluate(self, runner: JobRunner) -> tuple[list[ClipResult], list[JobError]]:
        pairs = list(product(self.clips, self.methods))
        results, errors = [], []
        outputs = runner.run(self._make_job(clip, self.methods[name]) for clip, name in pairs)
        for (clip, name), output in zip(pairs, outputs, strict=True):
            if isinstance(output, JobError):
                errors.append(output)
                continue
            if path := self._get_output_path(clip, name):
                output.tracks.write(path)
            counts = count_matches(clip, output.tracks)
            video = clip.video
            results.append(ClipResult(video.name, name, counts, output.cpu_seconds, len(video)))
        return results, errors

    def list_input_files(self) -> Iterator[Path]:
        for clip, (source, _) in product(self.clips, self.methods.values()):
            yield from clip.video.frame_loader.list_files()
            if isinstance(source, Path):
                yield source / f"{clip.video.name}.txt"

    def list_output_files(self) -> Iterator[Path | None]:
        return (self._get_output_path(*pair) for pair in product(self.clips, self.methods))

    def _get_output_path(self, clip: MultiObjectClip, name: str) -> Path | None:
        if not self.output_directory or isinstance(self.methods[name].source, Path):
            return None
        return self.output_directory / name.replace("/", "_") / f"{clip.video.name}.txt"

    def _make_job(self, clip: MultiObjectClip, method: Method) -> Job:
        if isinstance(method.source, Path):
            return Job(read_results, clip.video, {"directory": method.source}, cached=False)
        settings = {
            "spec": method.source,
            "is_joint": method.is_joint,
            "initial_boxes": clip.initial_boxes,
            "fps": clip.fps,
            "max_lost_seconds": self.max_lost_seconds,
        }
        return Job(track_objects, clip.video, settings, cached=method.source.is_builtin)


def read_results(video: AnnotatedSequence, directory: Path) -> RunResult:
    return RunResult(Tracks.read(directory / f"{video.name}.txt"), math.nan)


def combine_results(results: list[ClipResult]) -> list[ClipResult]:
    """Pool each tracker's counts over the clips that every tracker has finished."""
    trackers = list(dict.fromkeys(result.tracker for result in results))
    names = [result.name for result in results]
    combined = []
    for tracker in trackers:
        own = [r for r in results if r.tracker == tracker and names.count(r.name) == len(trackers)]
        if own:
            totals = (reduce(add, column) for column in list(zip(*own, strict=True))[2:])
            combined.append(ClipResult(COMBINED, tracker, *totals))
    return combined


def format_results(results: Iterable[ClipResult]) -> str:
    lines = [["sequence", "tracker", *(heading for heading, _ in COLUMNS.values())]]
    for row in (result.to_row() for result in results):
        cells = ("-" if row[k] is None else format(row[k], f) for k, (_, f) in COLUMNS.items())
        lines.append([row["name"], row["tracker"], *cells])
    return format_table(lines, 2)
