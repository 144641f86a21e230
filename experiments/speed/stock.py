"""What the benchmark compares with: the stock Hugging Face model, used well, and ALICE written plainly on it.

It pads each batch to its longest row, and uses SDPA attention and fused AdamW.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from experiments.speed.inputs import Row, texts

EPSILON, NOISE = 0.02, 0.002
PREDICTION_BATCH = 32


def _jensen_shannon(logits: Tensor, other: Tensor) -> Tensor:
    p, q = logits.softmax(-1), other.softmax(-1)
    middle = ((p + q) / 2).log()
    return (F.kl_div(middle, p, reduction="batchmean") + F.kl_div(middle, q, reduction="batchmean")) / 2


class Stock:
    def __init__(self, model: str, labels: list[str], device: str = "cpu", precision: str = "fp32") -> None:
        self.labels, self.device, self.half = labels, device, precision == "bf16"
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForSequenceClassification.from_pretrained(model, num_labels=len(labels)).to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5, fused=True)

    def _padded(self, rows: Sequence[Row]) -> Any:
        columns = zip(*map(texts, rows), strict=True)
        return self.tokenizer(*columns, padding=True, truncation=True, return_tensors="pt").to(self.device)

    def update(self, rows: Sequence[Row], method: str) -> None:
        inputs, labels = self._padded(rows), torch.tensor([self.labels.index(row[1]) for row in rows]).to(self.device)
        self.model.train()
        with torch.autocast(self.device, torch.bfloat16, enabled=self.half):
            if method == "alice":
                loss = self._alice(inputs, labels)
            else:
                loss = F.cross_entropy(self.model(**inputs).logits, labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _alice(self, inputs: Mapping[str, Tensor], labels: Tensor) -> Tensor:
        seen = []

        def forward(delta: Tensor | float) -> Tensor:
            def add(_: object, __: object, output: Tensor) -> Tensor:
                seen.append(output.detach())
                return output + delta

            with self.model.base_model.embeddings.register_forward_hook(add):
                logits: Tensor = self.model(**inputs).logits
            return logits.float()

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

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> None:
        """In batches of like length."""
        lengths = list(map(len, self.tokenizer(*zip(*map(texts, rows), strict=True))["input_ids"]))
        ordered = [row for _, row in sorted(zip(lengths, rows, strict=True))]
        self.model.eval()
        for at in range(0, len(rows), PREDICTION_BATCH):
            self.model(**self._padded(ordered[at : at + PREDICTION_BATCH])).logits.softmax(-1).tolist()
