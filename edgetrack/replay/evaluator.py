"""Runs trackers, or reads their result files, on sequences: one job for each seed."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from edgetrack.imaging.drawing import CODECS
from edgetrack.replay.evaluation import Evaluation, SeedResult, SequenceResult
from edgetrack.replay.jobs import Job, JobError, JobRunner
from edgetrack.replay.multi_start import run_multi_start
from edgetrack.replay.results import (
    align_to_results,
    list_input_files,
    list_output_files,
    read_trajectory,
    write_trajectory,
)
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.single_target import SingleTargetTracker
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.replay.trajectory import RealtimeConfig, run_tracker
from edgetrack.replay.video_export import VideoExporter

ResultSource = TrackerSpec | Path  # a tracker to run, or a directory of result files


def make_result_sources(
    trackers: Iterable[str], result_directories: Iterable[Path]
) -> dict[str, ResultSource]:
    """By display name. A directory takes as many parents into its name as make it unique."""
    sources: dict[str, ResultSource] = {text: TrackerSpec.parse(text) for text in trackers}
    for path in result_directories:
        if not (directory := path.resolve()).is_dir():
            raise ValueError(f"{path} is not a directory of result files")
        name = directory.name
        for parent in directory.parents:
            name = f"{parent.name}/{name}" if name in sources else name
        sources[name] = directory
    return sources


@dataclass
class Evaluator:
    sequences: list[AnnotatedSequence]
    sources: dict[str, ResultSource]
    seed_count: int = 1
    multi_start: bool = False
    realtime: RealtimeConfig | None = None
    output_directory: Path | None = None  # for result files
    video_path: Path | None = None  # a file, or a directory for one file a run
    draw_maps: bool = False
    capture_fps: float | None = None  # for the videos

    def __post_init__(self) -> None:
        for source in self.sources.values():
            if isinstance(source, Path):
                self.sequences = [align_to_results(item, source) for item in self.sequences]

    def evaluate(self, runner: JobRunner) -> Evaluation:
        """On one worker, all trackers run on a sequence before the next, so timings compare."""
        jobs = {pair: self._make_jobs(*pair) for pair in product(self.sequences, self.sources)}
        outputs = iter(runner.run(job for group in jobs.values() for job in group))
        evaluation = Evaluation()
        for (sequence, name), group in jobs.items():
            seeds = list(islice(outputs, len(group)))
            if errors := [seed for seed in seeds if isinstance(seed, JobError)]:
                evaluation.errors.append(errors[0])
                continue
            evaluation.results.append(SequenceResult(name, sequence, seeds))
            if directory := self._get_result_directory(name):
                write_trajectory(directory, sequence, seeds[0].trajectory)
        return evaluation

    def list_input_files(self) -> Iterator[Path]:
        for sequence in self.sequences:
            yield from sequence.frame_loader.list_files()
        for source in self.sources.values():
            if isinstance(source, Path):
                for sequence in self.sequences:
                    yield from list_input_files(source, sequence)
            else:  # such as a peer's weights
                yield from (Path(v) for v in source.settings.values() if isinstance(v, str))

    def list_output_files(self) -> Iterator[Path]:
        for sequence, name in product(self.sequences, self.sources):
            if exporter := self._make_video_exporter(sequence, name):
                yield exporter.path
            if directory := self._get_result_directory(name):
                yield from list_output_files(directory, sequence).values()

    def _make_jobs(self, sequence: AnnotatedSequence, name: str) -> list[Job]:
        source, exporter = self.sources[name], self._make_video_exporter(sequence, name)
        if isinstance(source, Path):
            settings = {"directory": source, "video_exporter": exporter}
            return [Job(load_results, sequence, settings, cached=False)]
        return [
            Job(
                track_sequence,
                sequence,
                {
                    "tracker_spec": source.offset_seed(seed),
                    "multi_start": self.multi_start,
                    "realtime": self.realtime,
                    "video_exporter": None if seed else exporter,
                },
                cached=source.is_builtin and not exporter,  # the key does not cover a peer's code
            )
            for seed in range(self.seed_count if source.is_builtin else 1)
        ]

    def _get_result_directory(self, name: str) -> Path | None:
        if self.output_directory and isinstance(self.sources[name], TrackerSpec):
            return self.output_directory / self._get_directory_name(name)
        return None

    def _get_directory_name(self, name: str) -> str:
        """A tracker's setting may be a path."""
        return name if isinstance(self.sources[name], Path) else name.replace("/", "_")

    def _make_video_exporter(self, sequence: AnnotatedSequence, name: str) -> VideoExporter | None:
        if not self.video_path:
            return None
        path = self.video_path.absolute()
        if not path.suffix or path.is_dir():
            path = path / self._get_directory_name(name) / f"{sequence.name}.mp4"
        elif path.suffix.lower() not in CODECS:
            raise ValueError(f"--video is a directory, or ends in one of {' '.join(CODECS)}")
        elif (run_count := len(self.sequences) * len(self.sources)) > 1:
            raise ValueError(f"there are {run_count} videos to write: give --video a directory")
        return VideoExporter(path, self.draw_maps, self.capture_fps)


def track_sequence(
    sequence: AnnotatedSequence,
    tracker_spec: TrackerSpec,
    multi_start: bool = False,
    realtime: RealtimeConfig | None = None,
    video_exporter: VideoExporter | None = None,
) -> SeedResult:
    tracker = tracker_spec.create_tracker()
    get_maps = tracker.tracker.maps if isinstance(tracker, SingleTargetTracker) else dict
    writer = video_exporter.open_writer(sequence, get_maps) if video_exporter else nullcontext()
    with writer as on_frame:
        if multi_start and sequence.has_ground_truth:
            return SeedResult(
                *run_multi_start(tracker, tracker_spec.create_tracker, sequence, realtime, on_frame)
            )
        return SeedResult(run_tracker(tracker, sequence, realtime=realtime, on_frame=on_frame))


def load_results(
    sequence: AnnotatedSequence, directory: Path, video_exporter: VideoExporter | None
) -> SeedResult:
    trajectory = read_trajectory(directory, sequence)
    if video_exporter:
        with video_exporter.open_writer(sequence, dict) as on_frame:
            for index, frame in zip(range(len(trajectory)), sequence.read_frames(), strict=True):
                on_frame(index, frame, trajectory.get_result(index))
    return SeedResult(trajectory)
