"""One update: the batches of one task, forward and backward on every device, then the optimiser."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from data_utils.errors import InputError
from data_utils.rows.substitutions import Substitutions
from data_utils.tasks.base import Record
from data_utils.tokens.row_editor import RowEditor
from mt_dnn.adversarial.methods import Method
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.adversarial.teacher import LossOutput, teach
from mt_dnn.adversarial.text import TextPass
from mt_dnn.config import UpdateConfig
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.encoder.lora import adapters, add_adapters, ready_for_updates
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.pooling import Batch
from mt_dnn.modeling.targets import Target
from mt_dnn.runtime import Runtime, seeded
from mt_dnn.training.optim import Optimizer, WordTable


class Objective(nn.Module):
    """A batch's whole loss as one forward call, early backward passes included. DDP syncs nothing otherwise."""

    def __init__(self, model: MultiTaskModel, stack: str) -> None:
        super().__init__()
        self.model, self.stack = model, stack

    def forward(
        self,
        task: str,
        method: Method | None,
        batch: Batch,
        target: Target,
        site: Site,
        scale: Tensor | float,
        weight: float,
        probe: bool,
        text: TextPass | None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if method:
            problem = problem_at(site, self.model, task, batch, target, self.stack)
            if text:
                problem = replace(problem, edited=partial(text, batch))
            output = teach(method, problem, scale=scale, weight=weight, probe=probe)
        else:
            loss = target.loss(self.model(task, batch))
            output = LossOutput(loss * (scale * weight), {"loss": loss.detach()})
        return output.rest, output.metrics


class TrainStep:
    def __init__(
        self,
        model: MultiTaskModel,
        methods: Mapping[str, Method | None],
        config: UpdateConfig,
        runtime: Runtime,
        distilled: Collection[str] = (),
        token_ids: Collection[int] = (),
        substitutions: Substitutions | None = None,
    ) -> None:
        """`token_ids` are all that the run trains on, if that is known."""
        if config.lora_rank and config.update_bert_opt:
            raise InputError("--lora_rank trains adapters, and --update_bert_opt only the heads. Pass one of them.")
        runtime = runtime.for_updates()
        self.model, self.methods, self.config, self.runtime, self.distilled = model, methods, config, runtime, distilled
        for method in filter(None, methods.values()):
            model.encoder.check_site(Site(method.max_layer, method.site))
        self.editors = {
            name: RowEditor(model.heads[name].task, model.tokenizer, own.text_share, own.edits, substitutions or {})
            for name, own in methods.items()
            if own and own.text_share
        }
        if self.editors:  # an edited word may have any tokens
            token_ids = ()
        if not config.lora_rank:
            for part in (model.encoder, *(head.pooling for head in model.heads.values())):
                part.requires_grad_(not config.update_bert_opt)
        elif not adapters(model.encoder):  # a resumed model has them already
            add_adapters(model.encoder, config.lora_rank, config.seed + 1)  # the heads were drawn from the seed itself
        model.to(runtime.device).train()
        on_cpu = runtime.device.type == "cpu"
        model.encoder.rounds_sizes = on_cpu and (bool(config.lora_rank) or runtime.precision == "bf16")
        if config.activation_checkpointing:
            model.encoder.checkpoint_activations()
        if config.compile:
            torch._functorch.config.donated_buffer = False  # the reuse search goes backward twice over one graph
            model.encoder.compile_layers()
        sparse = on_cpu and runtime.world_size == 1
        embeddings = model.encoder.word_embeddings
        words = WordTable(embeddings, token_ids, sparse=sparse) if embeddings.weight.requires_grad else None
        above = model.encoder.layers_above() if config.layer_decay < 1 else {}
        self.optimizer = Optimizer(model, config, words, {weight: 1 + count for weight, count in above.items()})
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")
        self.objective: nn.Module = Objective(model, config.adv_stack)
        if runtime.world_size > 1:
            # The buffers never change. torch has renamed this option within the versions that we support.
            known = inspect.signature(DistributedDataParallel).parameters
            option: dict[str, Any] = {
                "forward_sync_buffers" if "forward_sync_buffers" in known else "broadcast_buffers": False
            }
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True, **option)
        if config.lora_rank:  # after DDP has compared the frozen weights
            ready_for_updates(model.encoder, runtime.dtype, packed=not config.compile)

    def update(
        self, task: str, records: list[Record], step: int, rate: float, *, probe: bool = False
    ) -> dict[str, Tensor]:
        """Train on an update's records, and return this process's part of its metrics, still on the device.

        All that is random follows from the seed and `step`, so a resumed run needs no generator state.
        """
        config, runtime, head, method = self.config, self.runtime, self.model.heads[task], self.methods[task]
        rng = np.random.default_rng([config.seed, step, 2**32 - 1])
        records = head.prepare(records, rng, config.masked_lm_prob)
        site = Site(int(rng.integers(method.max_layer + 1)), method.site) if method else Site(0)
        units = head.units(records)
        scale = self.scaler.scale(torch.ones((), device=runtime.device)) if self.scaler.is_enabled() else 1.0
        metrics: dict[str, Tensor] = {}
        if not self.model.training:
            self.model.train()
        sizes = config.batch_size, config.grad_accumulation_step, runtime.world_size
        batches = [parts[runtime.rank] for parts in head.pooling.training_batches(records, *sizes)]
        seed, distil = int(rng.integers(2**62)), task in self.distilled
        text = TextPass(self.model, task, self.editors[task], seed, units, distil) if task in self.editors else None
        with seeded(seed + runtime.rank, runtime.device), runtime.kernels():
            for number, own in enumerate(batches, 1):
                # A process without rows must still join the gradient sync, so it runs a row at weight 0.
                batch = head.collate(own or records[:1], runtime.device)
                target = head.target(batch, units, distil)
                weight = runtime.world_size * bool(own)  # DDP takes the mean over processes
                objective, last = self.objective, number == len(batches)
                with (
                    objective.no_sync()
                    if isinstance(objective, DistributedDataParallel) and not last
                    else nullcontext()
                ):
                    with runtime.autocast():
                        rest, found = objective(task, method, batch, target, site, scale, weight, probe, text)
                    rest.backward()
                if (guess := target.constant_guess()) is not None:
                    found["constant_loss"] = target.loss(guess)
                for name, value in found.items():
                    metrics[name] = metrics.get(name, 0) + value * bool(own)
        if self.optimizer.words:
            self.optimizer.words.gather_gradient()
        self.scaler.unscale_(self.optimizer.inner)
        norm = self.optimizer.step(rate, head.task.loss_weight)
        self.optimizer.average(step + 1)
        self.scaler.update()
        part = 1 / runtime.world_size
        return metrics | {"grad_norm": norm.nan_to_num(0, 0) * part, "skipped_updates": ~norm.isfinite() * part}
