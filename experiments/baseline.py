"""What the benchmark compares with: the stock Hugging Face model, used well, and the methods written plainly on it.

It pads each batch to its longest row, and uses SDPA attention and fused AdamW.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from data_utils.tasks.base import Record, sequences
from mt_dnn.runtime import Runtime

EPSILON, NOISE = 0.02, 0.002
PREDICTION_BATCH = {"cpu": 32, "cuda": 256}  # sequences


def _jensen_shannon(logits: Tensor, other: Tensor) -> Tensor:
    p, q = logits.softmax(-1), other.softmax(-1)
    middle = ((p + q) / 2).log()
    return (F.kl_div(middle, p, reduction="batchmean") + F.kl_div(middle, q, reduction="batchmean")) / 2


class Baseline:
    def __init__(self, config: Any, weights: dict[str, Tensor], outputs: int, runtime: Runtime) -> None:
        """`outputs` is the number of classes, or 1 for multiple choice."""
        config.num_labels = outputs
        self.model = AutoModelForSequenceClassification.from_config(config, attn_implementation="sdpa")
        self.model.base_model.load_state_dict(weights, strict=False)
        self.model.to(runtime.device)
        self.runtime = runtime
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5, fused=True)
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")

    def _padded(self, rows: Sequence[list[int]]) -> dict[str, Tensor]:
        longest, pad = max(map(len, rows)), self.model.config.pad_token_id
        ids = torch.tensor([row + [pad] * (longest - len(row)) for row in rows])
        mask = torch.tensor([[1] * len(row) + [0] * (longest - len(row)) for row in rows])
        return {"input_ids": ids.to(self.runtime.device), "attention_mask": mask.to(self.runtime.device)}

    def update(self, records: list[Record], method: str) -> None:
        inputs = self._padded([row for record in records for row in sequences(record)])
        labels = torch.tensor([record["label"] for record in records]).to(self.runtime.device)
        self.model.train()
        with self.runtime.kernels():
            self._backward(inputs, labels, method)
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def _backward(self, inputs: dict[str, Tensor], labels: Tensor, method: str) -> None:
        with self.runtime.autocast():
            if method == "none":
                loss = F.cross_entropy(self.model(**inputs).logits.view(len(labels), -1), labels)
            else:
                loss = self._alice(inputs, labels, int(torch.randint(3, ())) if method == "ml_alice" else 0)
        self.scaler.scale(loss).backward()

    def _alice(self, inputs: dict[str, Tensor], labels: Tensor, layer: int) -> Tensor:
        base = self.model.base_model
        site = base.encoder.layer[layer - 1].attention.output if layer else base.embeddings
        seen = []

        def forward(delta: Tensor | float) -> Tensor:
            def add(_: object, __: object, output: Tensor) -> Tensor:
                seen.append(output.detach())
                return output + delta

            with site.register_forward_hook(add):
                logits: Tensor = self.model(**inputs).logits
            return logits.float().view(len(labels), -1)

        clean = forward(0.0)
        size = seen[0].float().square().mean().sqrt() * inputs["attention_mask"][..., None]

        def search(objective: Callable[[Tensor], Tensor]) -> Tensor:
            delta = (torch.randn_like(seen[0], dtype=torch.float32) * NOISE * size).requires_grad_()
            (gradient,) = torch.autograd.grad(objective(forward(delta)), delta)
            step = EPSILON * size * gradient / gradient.abs().amax(-1, keepdim=True).clamp(min=1e-30)
            return (delta.detach() + step).clamp(-EPSILON * size, EPSILON * size)

        first = search(lambda logits: F.cross_entropy(logits, labels))
        second = search(lambda logits: _jensen_shannon(logits, clean.detach()))
        label_terms = F.cross_entropy(clean, labels) + F.cross_entropy(forward(first), labels)
        return label_terms + _jensen_shannon(forward(second), clean.detach())

    def predict(self, records: list[Record]) -> None:
        rows = sorted((row for record in records for row in sequences(record)), key=len)
        size = PREDICTION_BATCH[self.runtime.device.type]
        self.model.eval()
        with torch.inference_mode(), self.runtime.kernels(), self.runtime.autocast():
            logits = [self.model(**self._padded(rows[n : n + size])).logits for n in range(0, len(rows), size)]
        torch.cat(logits).cpu()
