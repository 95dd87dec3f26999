"""Parameter sweeps, over sequences and seeds."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any, NamedTuple

from edgetrack.replay.diversity.protocol import EnsembleConfig
from edgetrack.replay.diversity.statistics import (
    Metrics,
    average_defined_metrics,
    compute_defined_mean,
)
from edgetrack.replay.jobs import Job, JobError, JobRunner
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.tracker_spec import TrackerSpec

ExperimentConfig = EnsembleConfig | TrackerSpec  # an ensemble of ferns, or a tracker's views
MAX_CONFIG_COUNT = 200


class Sweep(NamedTuple):
    """One table and its plot."""

    name: str
    axis: str  # the parameter that varies between columns
    columns: dict[str, ExperimentConfig]  # by heading
    metric_names: tuple[str, ...] = ()  # all by default


def _build_sweep(name: str, axis: str, values: list[Any], metric_names: tuple[str, ...]) -> Sweep:
    return Sweep(
        name, axis, {str(value): EnsembleConfig(**{axis: value}) for value in values}, metric_names
    )


_FRACTIONS = [0.1, 0.3, 0.5, 0.7, 0.9]
PAPER_SWEEPS = [
    _build_sweep("figure3", "ferns", [5, 10, 15, 20, 30, 40, 50], ("q", "f")),
    _build_sweep("table1", "threshold", _FRACTIONS, ("q", "precision", "recall")),
    _build_sweep("table2", "locality", _FRACTIONS, ("q", "q_good", "q_bad", "f")),
]
BEYOND_PAPER_SWEEP = Sweep(
    "beyond",
    "ensemble",
    {
        "30 ferns": EnsembleConfig(),
        "15 ferns": EnsembleConfig(15),
        "15, near misses": EnsembleConfig(15, train_on_low_margin=True),
        "15, near misses, local": EnsembleConfig(15, locality=0.5, train_on_low_margin=True),
    },
    ("q", "precision", "recall", "f"),
)


def build_parameter_grid(values: dict[str, list[Any]]) -> Sweep:
    """The paper's config, with each combination of `values` for its fields."""
    if (count := math.prod(map(len, values.values()))) > MAX_CONFIG_COUNT:
        raise ValueError(
            f"the values of {', '.join(values)} give {count} combinations; "
            f"the maximum is {MAX_CONFIG_COUNT}"
        )
    columns: dict[str, ExperimentConfig] = {
        ", ".join(map(str, row)) or "mean ± sd": EnsembleConfig(
            **dict(zip(values, row, strict=True))
        )
        for row in product(*values.values())
    }
    return Sweep("diversity", ", ".join(values), columns)


class ExperimentResult(NamedTuple):
    """One config on one sequence, over the seeds."""

    sequence: str
    config: ExperimentConfig
    seed_metrics: list[Metrics]

    def compute_mean(self, metric: str) -> float:
        return compute_defined_mean([run.get(metric, math.nan) for run in self.seed_metrics])

    def compute_sd(self, metric: str) -> float:
        mean = self.compute_mean(metric)
        deviations = [run.get(metric, math.nan) - mean for run in self.seed_metrics]
        return math.sqrt(compute_defined_mean([deviation**2 for deviation in deviations]))

    def build_row(self) -> dict[str, Any]:
        """For JSON and CSV, with None for an undefined value."""
        config = self.config
        row: dict[str, Any] = {"sequence": self.sequence, "seeds": len(self.seed_metrics)}
        if isinstance(config, EnsembleConfig):
            row |= asdict(config)
            row["near_misses"] = row.pop("train_on_low_margin")
        else:
            row["tracker"] = config.display_name
        for metric, mean in average_defined_metrics(self.seed_metrics).items():
            row[metric] = None if math.isnan(mean) else mean
            row[f"{metric}_sd"] = None if math.isnan(mean) else self.compute_sd(metric)
        return row


@dataclass
class Experiment:
    sweeps: list[Sweep]
    results: list[ExperimentResult] = field(default_factory=list)
    failures: list[JobError] = field(default_factory=list)

    def run(
        self,
        evaluate_seed: Callable[..., Any],
        sequences: list[AnnotatedSequence],
        seed_count: int,
        runner: JobRunner,
    ) -> None:
        """A job is one seed of every config on one sequence, so that they share the frames."""
        columns = (config for sweep in self.sweeps for config in sweep.columns.values())
        configs = list({repr(config): config for config in columns}.values())
        usable = []
        for sequence in sequences:
            if not sequence.has_ground_truth:
                reason = "diversity needs ground truth for every frame, and this has none"
                self.failures.append(JobError(sequence.name, reason))
            elif len(sequence) < 2:
                reason = f"diversity needs at least 2 frames, not {len(sequence)}"
                self.failures.append(JobError(sequence.name, reason))
            else:
                usable.append(sequence)
        job_results = runner.run(
            Job(evaluate_seed, sequence, {"configs": configs, "seed": seed})
            for sequence in usable
            for seed in range(seed_count)
        )
        for index, sequence in enumerate(usable):
            runs = job_results[index * seed_count : (index + 1) * seed_count]
            if errors := [run for run in runs if isinstance(run, JobError)]:
                self.failures.append(errors[0])
                continue
            for config, *metrics in zip(configs, *runs, strict=True):
                self.results.append(ExperimentResult(sequence.name, config, metrics))

    def build_table(self, sweep: Sweep) -> dict[str, list[ExperimentResult]]:
        """For each sequence, the result in each column."""
        table: dict[str, list[ExperimentResult]] = {}
        for config in sweep.columns.values():
            for result in self.results:
                if result.config == config:
                    table.setdefault(result.sequence, []).append(result)
        return table

    def list_metric_names(self, sweep: Sweep) -> list[str]:
        measured = (metric for result in self.results for metric in result.seed_metrics[0])
        return list(sweep.metric_names or dict.fromkeys(measured))
