"""Transformers' `Trainer`, with the teacher in place of its backward pass."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from transformers import Trainer

from data_utils.errors import InputError
from mt_dnn.adversarial.huggingface import AdversarialTeacher
from mt_dnn.adversarial.stock_batches import StockBatch


class _TrainersTeacher(AdversarialTeacher):
    """Its task's loss is the trainer's, which label smoothing, `compute_loss_func` or a subclass may have changed."""

    def __init__(self, trainer: Trainer, settings: dict[str, Any]) -> None:
        model: Any = trainer.model
        super().__init__(model, **settings)
        self._trainer = trainer
        overridden = type(trainer).compute_loss is not Trainer.compute_loss
        if overridden or trainer.label_smoother or trainer.compute_loss_func:
            self._has_stock_loss = False

    def _forward(self, batch: StockBatch) -> tuple[Any, object]:
        trainer, inputs = self._trainer, batch.inputs | batch.named_labels()
        if trainer.compute_loss_func:  # `compute_loss` would multiply its mean by the number of processes
            labels = inputs.pop("labels", None)
            output = self.model(**inputs)
            return output, trainer.compute_loss_func(output, labels, num_items_in_batch=batch.units)
        loss, output = trainer.compute_loss(self.model, inputs, return_outputs=True)
        return output, loss


class AdversarialTrainer(Trainer):
    """A `transformers.Trainer` that trains adversarially. It takes the same arguments, and the `adv_*` settings.

    `label_counts`, by class id, is the prior that `pkg_adv` needs. An update's loss is the mean over all its labels,
    however they are divided among batches and processes. The training logs also say what the perturbation did.

    Example:
        >>> import transformers
        >>> name = "sentence-transformers/all-MiniLM-L6-v2"
        >>> model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        >>> rows = [{**transformers.AutoTokenizer.from_pretrained(name)("She blinked."), "label": 0}]
        >>> arguments = transformers.TrainingArguments("runs/trainer")
        >>> output = mt_dnn.AdversarialTrainer(model, arguments, train_dataset=rows, adv_method="ml_alice").train()
        {'train_runtime': ..., 'delta_size': ..., 'loss_rise': ...}
    """

    def __init__(
        self, *args: Any, adv_method: str = "alice", label_counts: Sequence[float] | None = None, **keywords: Any
    ) -> None:
        settings = {name: keywords.pop(name) for name in list(keywords) if name.startswith("adv_")}
        super().__init__(*args, **keywords)
        self._refuse_unsuitable()
        self._settings = settings | {"method": adv_method, "label_counts": label_counts}
        self._teacher = _TrainersTeacher(self, self._settings)
        self._window: dict[str, dict[int, Tensor]] = defaultdict(dict)  # each metric by update, since the last log

    def _refuse_unsuitable(self) -> None:
        """The teacher goes backward several times for a batch, through the model itself."""
        if self.is_deepspeed_enabled or self.is_fsdp_enabled or self.args.n_gpu > 1:
            raise InputError(
                "AdversarialTrainer does not run under DeepSpeed, FSDP or DataParallel. Start a process for each GPU "
                "with torchrun, or set CUDA_VISIBLE_DEVICES to one GPU."
            )
        if self.args.optim.endswith(("lomo", "layerwise")):
            raise InputError("this `optim` updates the weights during each backward pass. Use one such as adamw_torch.")

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], int]:
        """An update's batches, and the number of labels in those of all processes."""
        if self._teacher.model is not self.model:  # `model_init` has made a new one
            self._teacher = _TrainersTeacher(self, self._settings)
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        units = torch.tensor(sum(self._teacher._read(batch).units for batch in batches), device=device)
        return batches, int(self.accelerator.reduce(units, "sum"))

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Tensor | int | None = None
    ) -> Tensor:
        model.train()
        optimizer: Any = self.optimizer
        optimizer.train()  # for a schedule-free one
        batch = self._teacher._read(self._prepare_inputs(inputs))
        scaler, update = self.accelerator.scaler, self.state.global_step
        scale = scaler.scale(torch.ones((), device=self.args.device)) if scaler else 1.0
        probe = set(self._window.get("delta_size", ())) <= {update}  # it costs a pass, so once for each log
        with self.compute_loss_context_manager():
            metrics = self._teacher._teach(batch, int(num_items_in_batch or batch.units), scale, probe=probe)
        if self.accelerator.sync_gradients and self.args.world_size > 1:
            _sum_gradients(model)
        loss: Tensor = metrics.pop("loss") * self.args.world_size  # the trainer logs the mean over the processes
        for name, value in metrics.items():
            self._window[name][update] = self._window[name].get(update, 0) + value
        return loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs or "train_loss" in logs:
            for name, updates in self._window.items():
                total = float(self.accelerator.reduce(torch.stack(list(updates.values())).sum(), "sum"))
                logs[name] = total if name == "dead_gradients" else total / len(updates)
            self._window.clear()
        super().log(logs, start_time)


def _sum_gradients(model: nn.Module) -> None:
    """DDP would sync them only after a forward call of its own, which the teacher's passes are not."""
    pending = [dist.all_reduce(weight.grad, async_op=True) for weight in model.parameters() if weight.grad is not None]
    for work in pending:
        work.wait()
