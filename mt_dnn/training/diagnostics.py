"""The metrics of a run's updates: gathered, written to the metrics log, and checked for trouble."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from data_utils.errors import InputError
from mt_dnn.adversarial.methods import Method
from mt_dnn.run.metrics_log import MetricsLog
from mt_dnn.runtime import Runtime
from mt_dnn.training.stalls import StallWatch

log = logging.getLogger(__name__)

_COUNTS = ("dead_gradients", "skipped_updates")  # summed over the updates; the other metrics are averaged
# Below both of these, a perturbation does nothing. Dropout alone gives a divergence of about 0.01.
_LEAST_RISE, _LEAST_DIVERGENCE = 1e-3, 1e-7


class Diagnostics:
    """Gathers the updates' metrics on the device, and fetches them only when they are logged."""

    def __init__(
        self, metrics_log: MetricsLog | None, methods: Mapping[str, Method | None], runtime: Runtime, stalls: StallWatch
    ) -> None:
        self.metrics_log, self.methods, self.runtime, self.stalls = metrics_log, methods, runtime, stalls
        self._updates: Counter[str] = Counter()  # since the last entry
        self._window: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
        self._epoch: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._warned: set[str] = set()
        self._losses: dict[str, float] = {}

    def add(self, task: str, metrics: Mapping[str, Tensor]) -> None:
        self._updates[task] += 1
        for name, value in metrics.items():
            self._window[task, name].append(value)

    @property
    def summary(self) -> str:
        return "loss " + ", ".join(f"{task} {loss:.3f}" for task, loss in self._losses.items()) if self._losses else ""

    def fetch(self) -> dict[str, dict[str, float]]:
        """Each task's metrics since the last time."""
        if not self._window:
            return {}
        own = torch.stack([torch.stack(values).sum() for values in self._window.values()]).tolist()
        tasks: dict[str, dict[str, float]] = defaultdict(dict)
        for ((task, name), values), *parts in zip(self._window.items(), *self.runtime.gather(own), strict=True):
            tasks[task][name] = sum(parts) / (1 if name in _COUNTS else len(values))
        self._window.clear()
        return tasks

    def write(self, tasks: Mapping[str, dict[str, float]], step: int, epoch: int, seconds: float, rate: float) -> None:
        for task, metrics in tasks.items():
            if not math.isfinite(metrics["loss"]):
                raise InputError(
                    f"the loss of {task} was not a number by update {step}. Nothing was saved over the last good "
                    "checkpoint. Lower --learning_rate, check the labels' range, or use --precision bf16 or fp32."
                )
            self.stalls.add(task, metrics, self._updates.pop(task), step)
            self._losses[task] = metrics["loss"]
            for name, value in metrics.items():
                self._epoch[task][name].append(value)
            if self.metrics_log:
                metrics = metrics | {"learning_rate": rate}
                place = {"step": step, "epoch": epoch, "task": task, "seconds": round(seconds, 3)}
                self.metrics_log.entry(place | metrics | {x: round(metrics[x]) for x in _COUNTS if x in metrics})
                self.metrics_log.scalars(step, task, metrics)

    def end_epoch(self) -> None:
        """Say what the perturbations did, and warn if that was nothing."""
        for task, history in self._epoch.items():
            counts = Counter({name: round(sum(history.pop(name, []))) for name in _COUNTS})
            mean = {name: sum(values) / len(values) for name, values in history.items()}
            if counts["dead_gradients"]:
                log.warning(
                    "%s: %d search gradients were zero or not finite, and gave no direction.",
                    task,
                    counts["dead_gradients"],
                )
            if counts["skipped_updates"]:
                log.warning(
                    "%s: %d updates were skipped, as their gradient was not finite.", task, counts["skipped_updates"]
                )
            method = self.methods[task]
            if method is None or "loss_rise" not in mean:
                continue
            flips = f", {mean['flip_rate']:.1%} of predictions flipped" if "flip_rate" in mean else ""
            log.info(
                "%s: perturbation at %.2g of the activations' RMS, loss %+.2g%s",
                task,
                mean["delta_size"],
                mean["loss_rise"],
                flips,
            )
            unused = (
                abs(mean["loss_rise"]) < _LEAST_RISE * mean.get("clean_loss", mean["loss"])
                and mean["divergence"] < _LEAST_DIVERGENCE
            )
            if unused and method.searches and task not in self._warned:
                self._warned.add(task)
                remedy = "Raise --adv_epsilon" if method.rule == "relative" else "Use --adv_rule relative"
                log.warning(
                    "%s: the perturbation has no effect on the model's outputs. %s (docs/methods.md).", task, remedy
                )
        self._epoch.clear()
