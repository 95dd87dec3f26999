"""Fits the fusion and the confidence model to the files that rollouts.py wrote."""

import argparse
import pickle
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from step import Step
from torch import Tensor, nn

from edgetrack.tracking.default.fitted import FITTED_PATH
from edgetrack.tracking.default.peaks import PEAK_COUNTS

HIDDEN_SIZE, STATE_SIZE = 32, 16
ON_TARGET_IOU, ACCURATE_IOU = 0.15, 0.5
FEATURE_NOISE = 0.35  # in standard deviations; there are few sequences, so this matters
NEGATIVE_WEIGHT = 0.6  # episodes hide the target more than real video does
BATCH_STEPS = 3000

Chain = list[Step]


def load_chains(paths: list[Path]) -> list[Chain]:
    episodes = [episode for path in paths for episode in pickle.loads(path.read_bytes())]
    return [chain for _, chains in episodes for chain in chains]


def iterate_choices(chains: list[Chain]) -> Iterator[Step]:
    """Without the steps that begin on another object, as the motion prior does not apply."""
    for chain in chains:
        yield chain[0]
        yield from (step for previous, step in pairwise(chain) if previous.iou > 0.3)


def collect_choices(chains: list[Chain], is_new: bool) -> tuple[Tensor, Tensor]:
    """The peaks' features and which peaks are right, for the windows that have a right one."""
    features, is_right = [], []
    peak_count = PEAK_COUNTS[is_new]
    for step in filter(
        lambda step: step.is_new == is_new and len(step.positions) == peak_count,
        iterate_choices(chains),
    ):
        errors = np.abs((step.positions - step.ground_truth[:2]) / step.ground_truth[2:]).max(1)
        if errors.min() < 0.35:
            features.append(step.fusion_features)
            is_right.append(errors < 0.45)
    return torch.tensor(np.array(features)), torch.tensor(np.array(is_right))


def compute_choice_loss(weights: Tensor, features: Tensor, is_right: Tensor) -> Tensor:
    logits = (features @ weights).log_softmax(1)
    # The floor keeps an annotation's errors from dominating.
    return -((logits.exp() * is_right).sum(1) + 1e-3).log().mean()


def fit_fusion(features: Tensor, is_right: Tensor) -> Tensor:
    """A conditional logit model."""
    weights = torch.zeros(features.shape[2], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def compute_gradient() -> Tensor:
        optimizer.zero_grad()
        loss = compute_choice_loss(weights, features, is_right) + weights.square().sum() / len(
            features
        )
        loss.backward()
        return loss

    optimizer.step(compute_gradient)
    return weights.detach()


class ConfidenceModel(nn.Module):
    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = features.mean(0), features.std(0).clamp(min=0.05)
        self.input = nn.Linear(len(self.mean), HIDDEN_SIZE)
        self.unit = nn.GRU(HIDDEN_SIZE, STATE_SIZE, batch_first=True)
        self.output = nn.Linear(STATE_SIZE, 2)

    def forward(self, features: Tensor) -> Tensor:
        x = (features - self.mean) / self.deviation
        if self.training:  # one offset for the whole chain, as between one target and the next
            x = x + FEATURE_NOISE * torch.randn_like(x[:, :1])
        return self.output(self.unit(self.input(x).tanh())[0])

    def export(self) -> dict[str, Tensor]:
        weights = self.input.weight / self.deviation
        layers = {
            "embedding": (weights, self.input.bias - weights @ self.mean),
            "gates": (self.unit.weight_ih_l0, self.unit.bias_ih_l0),
            "recurrent": (self.unit.weight_hh_l0, self.unit.bias_hh_l0),
            "output": (self.output.weight, self.output.bias),
        }
        return {name: torch.vstack([weight.T, bias]) for name, (weight, bias) in layers.items()}


def create_batches(chains: list[Chain], rng: np.random.Generator) -> list[tuple[Tensor, Tensor]]:
    """Features and IoUs of chains of about one length, padded with NaN IoUs."""
    batches, batch = [], []
    for chain in sorted(chains, key=lambda chain: -len(chain) * rng.uniform(0.7, 1)):
        batch.append(chain)
        if len(batch) * len(chain) >= BATCH_STEPS:
            batches, batch = [*batches, batch], []
    return [
        (
            nn.utils.rnn.pad_sequence(
                [torch.tensor(np.array([step.features for step in chain])) for chain in batch], True
            ),
            nn.utils.rnn.pad_sequence(
                [torch.tensor([step.iou for step in chain]) for chain in batch], True, np.nan
            ),
        )
        for batch in filter(None, [*batches, batch])
    ]


def compute_confidence_loss(model: ConfidenceModel, batches: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Of being on the target, and of being accurate if so."""
    logits = torch.cat([model(features)[~iou.isnan()] for features, iou in batches])
    iou = torch.cat([iou[~iou.isnan()] for _, iou in batches])
    labels = torch.stack([iou > ON_TARGET_IOU, iou > ACCURATE_IOU], 1).float()
    losses = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    weights = torch.stack([torch.where(labels[:, 0] > 0, 1, NEGATIVE_WEIGHT), labels[:, 0]], 1)
    return (losses * weights).mean(0)


def fit_confidence(chains: list[Chain], step_count: int) -> ConfidenceModel:
    rng = np.random.default_rng(0)
    model = ConfidenceModel(
        torch.tensor(np.array([step.features for chain in chains for step in chain]))
    )
    batches = create_batches(chains, rng)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.015, total_steps=step_count)
    for _ in range(step_count):
        # Long and short chains differ in their base rates, so each step takes some of both.
        parts = [
            batches[rng.choice(indices)] for indices in np.array_split(np.arange(len(batches)), 3)
        ]
        optimizer.zero_grad()
        (compute_confidence_loss(model, parts) @ torch.tensor([1, 0.5])).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.3)
        optimizer.step()
        schedule.step()
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rollouts", type=Path, nargs="+")
    parser.add_argument("--validation", type=Path, nargs="+", default=[], help="only scored")
    parser.add_argument("--output", type=Path, default=FITTED_PATH)
    parser.add_argument("--steps", type=int, default=900)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    chains = load_chains(args.rollouts)
    fusion = torch.stack([fit_fusion(*collect_choices(chains, is_new)) for is_new in (False, True)])
    model = fit_confidence(chains, args.steps)
    weights = {"fusion": fusion, **model.export()}
    np.savez(
        args.output,
        **{name: value.detach().contiguous().numpy() for name, value in weights.items()},
    )
    print("fusion:", fusion.numpy().round(2), sep="\n")
    for name, part in ("training", chains), ("validation", load_chains(args.validation)):
        if part:
            losses = compute_confidence_loss(model, create_batches(part, np.random.default_rng(0)))
            choice = compute_choice_loss(fusion[0], *collect_choices(part, False))
            print(
                name,
                "choice, on target, accurate:",
                *(f"{x:.4f}" for x in (choice, *losses)),
            )


if __name__ == "__main__":
    main()
