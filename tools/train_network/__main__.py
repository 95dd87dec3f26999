"""Train a network on shards that pack.py wrote, for a fixed time, on a GPU or a CPU."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import torch
from dataset import Tables, load_shards
from regressor import BoxRegressor
from rendering import render_regressor_batch, render_siamese_batch
from sampling import Sampler
from siamese import SiameseNetwork
from torch import Tensor
from training import Trainer
from weights import load_weights, save_weights

REPORT_COUNT, WARMUP_STEPS, VALIDATION_SAMPLES = 12, 200, 8192
NETWORKS = {
    "siamese": (SiameseNetwork, Sampler.draw_siamese_batch, render_siamese_batch),
    "box_regressor": (BoxRegressor, Sampler.draw_regressor_batch, render_regressor_batch),
}


class Batches(torch.utils.data.IterableDataset):
    def __init__(self, tables: Tables, batch_size: int, draw: Callable[[Sampler], dict]) -> None:
        self.tables, self.batch_size, self.draw = tables, batch_size, draw

    def __iter__(self) -> Iterator[dict]:
        sampler = Sampler(self.tables, self.batch_size, torch.initial_seed())
        while True:
            yield self.draw(sampler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shard_directory", type=Path)
    parser.add_argument("output", type=Path, help="the weight file to write")
    parser.add_argument("--network", choices=NETWORKS, default="siamese")
    parser.add_argument("--resume", type=Path, help="a weight file to start from")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--batch-size", type=int, default=1024, help="64 suits a CPU")
    parser.add_argument("--rate", type=float, default=4e-3, help="the peak learning rate")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    cv2.setNumThreads(1)

    started = time.monotonic()
    pixels, tables = load_shards(sorted(args.shard_directory.glob("*.npz")), device)
    print(f"{len(tables['box'])} objects loaded in {time.monotonic() - started:.0f} s", flush=True)
    create_network, draw_batch, render_batch = NETWORKS[args.network]
    render = torch.compile(render_batch, dynamic=False)

    def prepare_inputs(batch: dict) -> tuple[Tensor, ...]:
        batch = {
            key: torch.as_tensor(value).to(device, non_blocking=True).contiguous()
            for key, value in batch.items()
        }
        return render(pixels, batch)

    sampler = Sampler(tables, args.batch_size, 0, validation=True)
    batch_count = min(VALIDATION_SAMPLES // args.batch_size, 16)
    validation = [prepare_inputs(draw_batch(sampler)) for _ in range(batch_count)]
    network = create_network()
    trainer = Trainer(load_weights(network, args.resume) if args.resume else network, device)
    print(
        ", ".join(network.METRICS),
        "\nvalidation",
        *(f"{v:.3f}" for v in trainer.validate(validation)),
        flush=True,
    )
    is_gpu = device == "cuda"
    loader = torch.utils.data.DataLoader(
        Batches(tables, args.batch_size, draw_batch),
        batch_size=None,
        num_workers=is_gpu * max((os.cpu_count() or 0) - 3, 1),
        pin_memory=is_gpu,
    )
    progress, report_count, metrics = 0.0, 0, []
    for step, inputs in enumerate(map(prepare_inputs, loader)):
        rate = args.rate * min((step + 1) / WARMUP_STEPS, 1, (1 - progress) / 0.7 + 0.003)
        metrics.append(trainer.step(inputs, rate))
        if step == 0:  # compilation does not count
            print(f"first step after {time.monotonic() - started:.0f} s", flush=True)
            started = time.monotonic()
        progress = (time.monotonic() - started) / args.seconds
        if progress * REPORT_COUNT >= report_count + 1:
            report_count, means, metrics = report_count + 1, torch.stack(metrics[-200:]).mean(0), []
            print(f"step {step} training", *(f"{v:.3f}" for v in means), end=" ")
            print("validation", *(f"{v:.3f}" for v in trainer.validate(validation)), flush=True)
            save_weights(trainer.network, args.output)
        if progress >= 1:
            return


if __name__ == "__main__":
    main()
