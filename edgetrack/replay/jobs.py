"""Runs jobs in parallel, on every core or a Dask cluster, and caches their results."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import cv2
from tqdm import tqdm

from edgetrack.core.array_types import Image
from edgetrack.core.system_info import get_cpu_count
from edgetrack.replay.cache import Cache, compute_code_digest
from edgetrack.replay.sequence import AnnotatedSequence

log = logging.getLogger(__name__)

_frames_done: Any = None  # in a local worker, the counter that it shares with the progress bar


@dataclass(frozen=True)
class Job:
    """`function(sequence, **settings)`: a module's function, and settings with a complete repr."""

    function: Callable[..., Any]
    sequence: AnnotatedSequence
    settings: dict[str, Any] = field(default_factory=dict)
    cached: bool = True  # False for a job that writes files

    def compute_cache_key(self) -> str:
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        return repr((name, sorted(self.settings.items()), self.sequence.compute_fingerprint()))


@dataclass(frozen=True)
class JobError:
    """A sequence that gave no result."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason.removeprefix(f'{self.name}: ')}"


class JobOutput(NamedTuple):
    result: Any
    warnings: tuple[str, ...] = ()  # such as of damaged frames, which a cached result must repeat


@dataclass(frozen=True)
class JobRunner:
    workers: int | None = None  # every core by default
    scheduler: str | None = None  # a Dask scheduler's address
    ignore_cache: bool = False  # ignore cached results
    quiet: bool = False  # report neither cache hits nor warnings

    def run(self, jobs: Iterable[Job]) -> list[Any]:
        """Each job's result, or a JobError, in order."""
        jobs = list(jobs)
        cache = Cache()
        keys: list[str | None] = [None] * len(jobs)
        for index, job in enumerate(jobs):
            with suppress(OSError, ValueError):  # the job itself will report it
                keys[index] = job.compute_cache_key() if job.cached else None
        outputs = [cache.get(key) if key and not self.ignore_cache else None for key in keys]
        pending_jobs = {index: job for index, job in enumerate(jobs) if outputs[index] is None}
        if (reused_count := len(jobs) - len(pending_jobs)) and not self.quiet:
            print(f"{reused_count} of {len(jobs)} results are from the cache", file=sys.stderr)
        frames = sum(len(job.sequence) for job in pending_jobs.values())
        is_total_known = all(job.sequence.has_ground_truth for job in pending_jobs.values())
        with tqdm(
            total=frames if is_total_known else None, unit=" frames", leave=False, disable=None
        ) as bar:
            for index, output in self._iterate_outputs(pending_jobs, bar):
                outputs[index] = output
                if (key := keys[index]) and not isinstance(output.result, JobError):
                    cache.put(key, output)
        finished = list(filter(None, outputs))
        if not self.quiet:
            for message in dict.fromkeys(text for each in finished for text in each.warnings):
                log.warning("%s", message)
        return [output.result for output in finished]

    def _iterate_outputs(self, jobs: dict[int, Job], bar: tqdm) -> Iterator[tuple[int, JobOutput]]:
        workers = min(self.workers or get_cpu_count(), len(jobs))
        if 2 * workers <= get_cpu_count() and not (self.workers or self.scheduler):
            jobs = {
                index: replace(job, sequence=replace(job.sequence, prefetch=True))
                for index, job in jobs.items()
            }
        if not jobs or (workers == 1 and not self.scheduler):
            yield from ((index, _run_job(job, bar.update)) for index, job in jobs.items())
            return
        counter = multiprocessing.get_context("spawn").Value("q", 0)
        with (
            _open_cluster(self.scheduler)
            if self.scheduler
            else _open_process_pool(workers, counter) as executor
        ):
            # The longest start first, so that no core is left with one at the end.
            order = sorted(jobs, key=lambda index: -len(jobs[index].sequence))
            digest = compute_code_digest(compiled=False)
            running = {executor.submit(_run_in_worker, jobs[i], digest): i for i in order}
            while running:
                for future in wait(running, timeout=0.1).done:
                    index = running.pop(future)
                    sequence = jobs[index].sequence
                    if self.scheduler:
                        counter.value += len(sequence)
                    if error := future.exception():
                        is_dead = isinstance(error, BrokenExecutor)
                        reason = "a worker died" if is_dead else str(error)
                        yield index, JobOutput(JobError(sequence.name, reason))
                    else:
                        yield index, future.result()
                bar.update(counter.get_obj().value - bar.n)  # no lock: a dead worker may hold it


def _run_job(job: Job, count_frame: Callable[[], Any]) -> JobOutput:
    handler, source_log = BufferingHandler(sys.maxsize), logging.getLogger("edgetrack.sources")
    source_log.addHandler(handler)
    try:
        result = _call_job(job, count_frame)
    finally:
        source_log.removeHandler(handler)
    return JobOutput(result, tuple(record.getMessage() for record in handler.buffer))


def _call_job(job: Job, count_frame: Callable[[], Any]) -> Any:
    def count_transform(index: int, frame: Image) -> Image:
        count_frame()
        return frame

    cv2.setNumThreads(1)
    try:
        return job.function(job.sequence.with_transform(count_transform), **job.settings)
    except (ValueError, OSError) as error:
        return JobError(job.sequence.name, str(error))
    except Exception as error:  # a bug in one job must not lose the others' results
        return JobError(job.sequence.name, repr(error))


def _run_in_worker(job: Job, digest: str) -> JobOutput:
    if digest != compute_code_digest(compiled=False):
        return JobOutput(JobError(job.sequence.name, "a worker has another version of edgetrack"))
    return _run_job(job, _count_frame)


def _count_frame() -> None:
    if _frames_done is not None:
        with _frames_done.get_lock():
            _frames_done.value += 1


def _start_worker(counter: Any) -> None:
    global _frames_done
    _frames_done = counter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _open_process_pool(workers: int, counter: Any) -> Iterator[Executor]:
    existing_children = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (counter,)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - existing_children:
                worker.terminate()
            raise


@contextmanager
def _open_cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: install edgetrack's `cluster` extra") from None
    with Client(scheduler, timeout=10) as client:
        if not client.nthreads():
            print(f"waiting for {scheduler} to get a worker", file=sys.stderr)
        yield client.get_executor(pure=False)
