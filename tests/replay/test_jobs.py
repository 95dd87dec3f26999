import signal
import subprocess
import sys

import numpy as np
import pytest

from edgetrack.replay import cache, jobs
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.evaluator import track_sequence
from edgetrack.replay.jobs import Job, JobError, JobRunner
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.replay.variants import make_variant

calls = []
injected_errors = {}


def record_call(sequence, setting=0):
    calls.append(sequence.name)
    if sequence.name in injected_errors:
        raise injected_errors.pop(sequence.name)
    return sequence.name


@pytest.fixture
def sequences(make_sequence):
    calls.clear()
    return find_sequences([make_sequence(name) for name in "abc"])


def test_job_runner_resumes_after_interrupt(sequences):
    job_list = [Job(record_call, sequence) for sequence in sequences]
    injected_errors["b"] = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        JobRunner(1).run(job_list)
    assert JobRunner(1).run(job_list) == ["a", "b", "c"]
    assert calls == ["a", "b", "b", "c"]


def test_failed_job_is_isolated_and_not_cached(sequences):
    job_list = [Job(record_call, sequence) for sequence in sequences]
    injected_errors["b"] = ValueError("b: no good")
    first, failure, last = JobRunner(1).run(job_list)
    assert (first, str(failure), last) == ("a", "b: no good", "c")
    assert JobRunner(1).run(job_list) == ["a", "b", "c"]


def test_nothing_is_reused_after_any_change(sequences, monkeypatch):
    sequence = sequences[0]

    def is_recomputed(job, **options):
        calls.clear()
        JobRunner(1, **options).run([job])
        return bool(calls)

    job = Job(record_call, sequence)
    assert is_recomputed(job)
    assert not is_recomputed(job)
    assert is_recomputed(job, ignore_cache=True)
    assert is_recomputed(Job(record_call, sequence, {"setting": 1}))
    assert is_recomputed(Job(record_call, *make_variant(sequence, "mirrored")))
    sequence.ground_truth[3, 0] += 1
    assert is_recomputed(job)
    image = sequence.frame_loader.path / "0005.jpg"
    image.write_bytes(image.read_bytes() + b"0")
    assert is_recomputed(job)
    monkeypatch.setattr(cache, "compute_code_digest", lambda compiled: "other code")
    assert is_recomputed(job)


@pytest.mark.parametrize("name", ["a.py", "kernel.so", "weights.npz"])
def test_code_digest_covers_kernels_and_weights(tmp_path, monkeypatch, name):
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    digests = set()
    for content in "12":
        (tmp_path / name).write_text(content)
        digests.add(cache.compute_code_digest.__wrapped__(compiled=True))
    assert len(digests) == 2


def test_processes_and_a_cluster_give_the_same_tracks(sequences, monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = {"tracker_spec": TrackerSpec.parse("default")}
    job_list = [Job(track_sequence, sequence, settings, cached=False) for sequence in sequences]
    (sequences[1].frame_loader.path / "0005.jpg").unlink()
    serial_results = JobRunner(1).run(job_list)
    assert isinstance(serial_results[1], JobError)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        for runner in (JobRunner(2), JobRunner(scheduler=cluster.scheduler_address)):
            parallel_results = runner.run(job_list)
            assert parallel_results[1] == serial_results[1]
            for index in (0, 2):
                np.testing.assert_array_equal(
                    parallel_results[index].trajectory.boxes, serial_results[index].trajectory.boxes
                )
                np.testing.assert_array_equal(
                    parallel_results[index].trajectory.confidence,
                    serial_results[index].trajectory.confidence,
                )
        monkeypatch.setattr(jobs, "compute_code_digest", lambda compiled: "other code")
        assert "another version" in runner.run(job_list[:1])[0].reason


ENDLESS = """
import signal, sys, time
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.jobs import Job, JobRunner

def endless(sequence):
    print("working", flush=True)
    time.sleep(600)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        JobRunner(2).run(Job(endless, sequence) for sequence in find_sequences(sys.argv[1:]))
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(sequences, tmp_path, stop):
    (tmp_path / "endless.py").write_text(ENDLESS)
    command = [sys.executable, tmp_path / "endless.py", tmp_path / "set"]
    parent = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "working" in parent.stdout.readline()
    parent.send_signal(stop)
    _, errors = parent.communicate(timeout=60)  # the pipes close when the last worker has gone
    assert stop == signal.SIGKILL or not errors
