"""Holding an export, as loaded from its files, against the model."""

from pathlib import Path

import numpy as np
import tokenizers
import torch
from torch import Tensor
from transformers import AutoTokenizer

from data_utils.errors import InputError
from data_utils.tasks import task_type
from data_utils.tasks.base import Record
from mt_dnn.export.packs import pack_inputs, random_pack
from mt_dnn.export.part import Loaded, Part
from mt_dnn.modeling.batching import unpadded

TOLERANCE = 1e-3  # as a share of the largest output
LONGEST_CHECKED = 512

_CPU = torch.device("cpu")
_TEXTS = (
    "In 2024, Zoe\u0308's CAFÉ re-opened: 時間 passes!",
    "It @ took @ two  days, not [SEP] or </s>.",
    "word " * 600,
)


def random_batch(part: Part, lengths: list[int], seed: int = 0) -> Record:
    """One record with a sequence of random tokens for each length, as far as the part's limit allows."""
    if part.packs:
        return random_pack(part, lengths, seed)
    rng, tokenizer = np.random.default_rng(len(lengths) + seed), part.model.tokenizer
    template, words = tokenizer.templates[2], np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.special_ids)
    record: Record = {"token_id": [], "type_id": [], "events": []}
    for length in lengths:
        text = rng.choice(words, max(min(length, part.max_length) - template.size, 2)).tolist()
        ids, types, _ = template.fill([text[: len(text) // 2], text[len(text) // 2 :]])
        record["token_id"].append(ids)
        record["type_id"].append(types)
        record["events"].append(rng.integers(1, len(ids), size=part.events).tolist())
    return record


def padded_inputs(part: Part, record: Record) -> dict[str, Tensor]:
    if part.packs:
        return pack_inputs(part, record)
    tokens, pad = unpadded([record], _CPU, events=None), part.model.encoder.hf.config.pad_token_id or 0
    inputs = {
        "input_ids": tokens.pad(tokens.token_id).masked_fill(~tokens.mask, pad),
        "attention_mask": tokens.mask.long(),
        "token_type_ids": tokens.pad(tokens.type_id) * tokens.mask,
    }
    events = {"event_positions": torch.tensor(record["events"])} if part.events else {}
    return {name: inputs[name] for name in part.token_inputs} | events


def _own_outputs(part: Part, record: Record) -> Tensor:
    """From the code that predicts, which shares no step with the exports' padded passes."""
    if part.task is None:
        outputs: Tensor = part.model.encoder(unpadded([record], _CPU, events=None))
        return outputs
    head = part.model.heads[part.task]
    batch = head.collate([record], _CPU)
    logits = head.layer_outputs(part.model.encoder(head.pooling.inputs(batch)), batch)
    if head.metadata.offsets is not None:
        logits = logits + torch.tensor(head.metadata.offsets) * head.metadata.temperature
    elif head.kind.several_labels:
        logits = logits - torch.tensor(head.metadata.thresholds or 0.0)
    logits = (logits * head.metadata.target_scale + head.metadata.target_mean) / head.metadata.temperature
    return logits[:, task_type(head.task).answers] if part.labels else logits


@torch.inference_mode()
def check_outputs(part: Part, loaded: Loaded) -> float:
    """Return the largest difference, over one short row, a padded batch and a batch with a row of full length."""
    own, exported = [], []
    for lengths in ([6], [17, 7, 30, 12, 23], [9, LONGEST_CHECKED]):
        record = random_batch(part, lengths)
        inputs = padded_inputs(part, record)
        outputs = loaded(inputs)
        exported.append((outputs if part.per_row else outputs[inputs["attention_mask"].bool()]).flatten())
        own.append(_own_outputs(part, record).flatten())
    difference = float((torch.cat(exported) - torch.cat(own)).abs().max())
    if not difference <= TOLERANCE * float(torch.cat(own).abs().max()):
        raise InputError(
            f"exported in this format, {part.title} on a {part.model.encoder.hf.config.model_type} encoder gives "
            f"outputs up to {difference:.2g} from the model's, so nothing was written. Try the other --format."
        )
    return difference


def check_token_ids(part: Part, backend: tokenizers.Tokenizer, folder: Path) -> None:
    """Hold the tokenizer in the folder, as transformers loads it, against the one that was written."""
    own, loaded = part.model.tokenizer, AutoTokenizer.from_pretrained(folder)
    for texts in [*([text] for text in _TEXTS), list(_TEXTS[:2])]:
        ids, types, _ = own.templates[len(texts)].fill(
            [backend.encode(text, add_special_tokens=False).ids for text in texts]
        )
        found = loaded(*texts)
        if found["input_ids"] != ids or found.get("token_type_ids", types) != types:
            raise InputError(
                f"loaded by transformers, the tokenizer gives other ids for {texts[0]!r:.60}, so nothing was "
                "written. Use mt_dnn.Predictor for this model."
            )
