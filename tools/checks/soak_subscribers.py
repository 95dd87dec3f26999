"""Soak a real daemon with fast, slow and blocked subscribers that connect and disconnect.

python -m tools.checks.soak_subscribers --seconds 600
"""

import argparse
import json
import random
import sys
import time

import numpy as np
import zmq

from edgetrack import Client
from edgetrack.sources.synthetic import SyntheticSequence
from tools.simulation.daemons import read_cpu_seconds, read_memory_mb, run_daemon

READ_INTERVAL_SECONDS = {"fast": 0.0, "slow": 0.5, "blocked": float("inf")}


class SimulatedSubscriber:
    socket: zmq.Socket[bytes]

    def __init__(self, endpoint: str, rng: random.Random) -> None:
        self.kind = rng.choice(["fast", "fast", "fast", "slow", "blocked"])
        self.disconnect_time = time.monotonic() + rng.expovariate(
            1 / 60 if self.kind == "blocked" else 1 / 3
        )
        self.read_time = time.monotonic() + READ_INTERVAL_SECONDS[self.kind]
        if self.kind == "blocked":  # with minimal buffers, so that the backlog is the daemon's
            self.socket = zmq.Context.instance().socket(zmq.SUB)
            self.socket.setsockopt(zmq.RCVHWM, 1)
            self.socket.setsockopt(zmq.RCVBUF, 1024)
            self.socket.setsockopt(zmq.LINGER, 0)
            self.socket.subscribe(b"")
            self.socket.connect(endpoint)
        else:
            self.socket = Client(endpoint).subscriber


def get_age_ms(message: dict) -> float:
    return (time.monotonic_ns() - message["captured_ns"]) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=50)
    parser.add_argument("--subscribers", type=int, default=50)
    args = parser.parse_args()
    rng = random.Random(0)
    with run_daemon(f"--box={SyntheticSequence().get_ground_truth(0)}") as (steady, pid):
        while steady.receive()["frame"] < 120:  # until the frame buffer is full
            pass
        before = steady.get_status()
        memory_before, cpu_before = read_memory_mb(pid), read_cpu_seconds(pid)
        subscribers = [
            SimulatedSubscriber(str(steady.publish), rng) for _ in range(args.subscribers)
        ]
        connection_count, steady_ages, slow_ages = len(subscribers), [], []
        end_time = time.monotonic() + args.seconds
        while (now := time.monotonic()) < end_time:
            if steady.subscriber.poll(rng.randrange(1, 33)):
                steady_ages.append(get_age_ms(steady.receive()))
            for index, subscriber in enumerate(subscribers):
                if now > subscriber.disconnect_time:
                    subscriber.socket.close()
                    subscribers[index] = SimulatedSubscriber(str(steady.publish), rng)
                    connection_count += 1
                elif now > subscriber.read_time and subscriber.socket.poll(0):
                    age = get_age_ms(json.loads(subscriber.socket.recv()))
                    slow_ages += [age] * (subscriber.kind == "slow")
                    subscriber.read_time = now + READ_INTERVAL_SECONDS[subscriber.kind]
        after = steady.get_status()
        frames, dropped = (after[key] - before[key] for key in ("frames", "dropped"))
        print(f"{args.subscribers} at a time, {connection_count} in all, in {args.seconds:g} s")
        print(f"{frames} frames, {dropped} dropped; the steady subscriber got {len(steady_ages)}")
        for title, ages in ("the steady subscriber", steady_ages), ("those at 2 Hz", slow_ages):
            median, p99, maximum = np.percentile(ages, [50, 99, 100])
            print(
                f"age for {title}: median {median:.1f} ms, p99 {p99:.1f} ms, max {maximum:.1f} ms"
            )
        cpu_fraction = (read_cpu_seconds(pid) - cpu_before) / args.seconds
        print(
            f"daemon: {memory_before:.1f} to {read_memory_mb(pid):.1f} MB, {cpu_fraction:.1%} CPU"
        )
        return int(max(slow_ages) > 100 or read_memory_mb(pid) > memory_before + 10)


if __name__ == "__main__":
    sys.exit(main())
