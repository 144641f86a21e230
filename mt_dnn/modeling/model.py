"""One encoder, and a head for each task."""

from typing import Self

from torch import Tensor, nn

from data_utils.errors import InputError, require_packages
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import Encoder
from mt_dnn.modeling.heads import HEADS
from mt_dnn.modeling.heads.base import Head
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.pooling import Batch
from mt_dnn.runtime import Runtime, release_freed_memory, without_autocast

_WIDE, _TOKENS_BETWEEN_RELEASES = 1024, 8192


class MultiTaskModel(nn.Module):
    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, metadata: ModelMetadata) -> None:
        super().__init__()
        if tokenizer.vocab_size > encoder.word_embeddings.num_embeddings:
            raise InputError(
                f"the tokenizer has {tokenizer.vocab_size:,} tokens and the encoder only "
                f"{encoder.word_embeddings.num_embeddings:,}. Use the tokenizer that belongs to the model."
            )
        self.encoder, self.tokenizer, self.metadata = encoder, tokenizer, metadata
        self._tokens_evaluated = 0
        self.heads: dict[str, Head] = {}
        for name, head in metadata.tasks.items():
            self.heads[name] = HEADS[head.definition.task_type](head, encoder, tokenizer)
            self.add_module(f"head:{name}", self.heads[name])  # the prefix allows a task to be called `train`

    def for_prediction(self, runtime: Runtime) -> Self:
        if runtime.precision == "int8":
            require_packages(("onnx", "onnxruntime"), "int8")
            from mt_dnn.modeling.encoder.int8 import quantise_layers

            quantise_layers(self.encoder)
        return self.to(runtime.device).eval()

    def _limit_heap(self, tokens: int) -> None:
        """The kernel that oneDNN keeps for each batch's size pins a gap in the heap: 20 MB with RoBERTa-large."""
        self._tokens_evaluated += tokens
        if self.encoder.width >= _WIDE and self._tokens_evaluated >= _TOKENS_BETWEEN_RELEASES:
            release_freed_memory()
            self._tokens_evaluated = 0

    def forward(self, task: str, batch: Batch) -> Tensor:
        return self.outputs(task, self.encode(task, batch), batch)

    def encode(self, task: str, batch: Batch) -> Tensor:
        """The last layer's output at the tokens that the task's head reads."""
        if not self.training and batch.tokens.token_id.is_cpu:
            self._limit_heap(len(batch.tokens.token_id))
        hidden: Tensor = self.encoder(self.heads[task].pooling.inputs(batch))
        return hidden

    def features(self, task: str, hidden: Tensor, batch: Batch) -> Tensor:
        """What the head's output layer reads."""
        with without_autocast(hidden.device):
            return self.heads[task].features(hidden.float(), batch)

    def outputs(self, task: str, hidden: Tensor, batch: Batch) -> Tensor:
        """Heads run in fp32: in half precision, rounding hides what a small perturbation does to the logits."""
        with without_autocast(hidden.device):
            outputs: Tensor = self.heads[task](hidden.float(), batch)
        return outputs
