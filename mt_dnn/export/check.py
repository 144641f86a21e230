"""Holding an export, as loaded from its files, against the model."""

from pathlib import Path

import numpy as np
import tokenizers
import torch
from torch import Tensor
from transformers import AutoTokenizer

from data_utils.errors import InputError
from data_utils.tasks.base import ABSENT, Outputs, Record
from mt_dnn.export.part import Loaded, Part, exported_logits
from mt_dnn.modeling.batching import unpadded
from mt_dnn.modeling.onnx_folder import graph_inputs

TOLERANCE = 1e-3  # as a share of the largest output
LONGEST_CHECKED = 512

_TEXTS = (
    "In 2024, Zoe\u0308's CAFÉ re-opened: 時間 passes!",
    "It @ took @ two  days, not [SEP] or </s>.",
    "word " * 600,
)


def random_records(part: Part, lengths: list[int], seed: int = 0) -> list[Record]:
    """A sequence of random tokens for each length, as far as the part's limit allows. A pack's have one context."""
    rng, tokenizer, task = np.random.default_rng(len(lengths) + seed), part.model.tokenizer, part.definition
    texts = 1 if task and part.packs and not task.has_hypothesis else 2
    template, words = tokenizer.templates[texts], np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.special_ids)
    sizes = [max((min(length, part.max_length) - template.size) // texts, 1) for length in lengths]
    context, records = rng.choice(words, max(sizes)).tolist(), []
    for size in sizes:
        first, second = rng.choice(words, (2, size)).tolist()
        ids, types, _ = template.fill([context if part.packs else first, second][:texts])
        places = list(range(1, len(ids)))
        record: Record = {"uid": "", "label": None, "token_id": ids, "type_id": types}
        if task and task.events:
            record[task.events_key] = rng.choice(places, task.events).tolist()
        if part.per_token:  # each token is a word, of one character
            record |= {"word_starts": places, "body": [1, len(ids)]}
            record |= {"context": "x" * len(ids), "offsets": [(at, at + 1) for at in places]}
        records.append(record)
    if task and part.head.kind.has_candidates:
        candidates = {key: [record[key] for record in records] for key in records[0].keys() - {"uid", "label"}}
        return [records[0] | candidates | {"ruid": list(map(str, range(len(records))))}]
    return records


def tensor_inputs(part: Part, records: list[Record]) -> dict[str, Tensor]:
    inputs = graph_inputs(records, part.model.tokenizer, part.definition)
    return {name: torch.from_numpy(values) for name, values in inputs.items()}


def _outputs(part: Part, loaded: Loaded, records: list[Record]) -> tuple[Outputs, Outputs]:
    """The export's outputs and the model's. The model runs unpadded, and so shares no step with the export."""
    inputs = tensor_inputs(part, records)
    found = loaded(inputs)
    if part.task is None:
        own = part.model.encoder(unpadded(records, torch.device("cpu"), events=None))
        return found[inputs["attention_mask"].bool()].numpy().ravel(), own.numpy().ravel()
    head, by_record = part.head, zip(records, np.split(found.numpy(), len(records)), strict=True)
    exported = np.concatenate([head.kind.from_export(record, lines).ravel() for record, lines in by_record])
    own = np.concatenate([exported_logits(head, x).ravel() for x in part.backend.run(part.task, records).outputs])
    return exported[exported != ABSENT], own[exported != ABSENT]


@torch.inference_mode()
def check_outputs(part: Part, loaded: Loaded) -> float:
    """Return the largest difference, over one short row, a padded batch and a batch with a row of full length."""
    batches = (random_records(part, lengths) for lengths in ([6], [17, 7, 30, 12, 23], [9, LONGEST_CHECKED]))
    exported, own = np.concatenate([_outputs(part, loaded, records) for records in batches], axis=1)
    difference = float(np.abs(exported - own).max())
    if not difference <= TOLERANCE * np.abs(own).max():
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
