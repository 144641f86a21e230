"""An export's tokenizer, set up to treat text as training did."""

import json
from pathlib import Path

from mt_dnn.export.part import Part

_USUAL_NAMES = {
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "mask_token": ("[MASK]", "<mask>"),
    "bos_token": ("<s>",),
    "eos_token": ("</s>",),
}


def write_tokenizer(part: Part, folder: Path) -> None:
    tokenizer = part.model.tokenizer
    special = {role: tokenizer.special_id(role, *names) for role, names in _USUAL_NAMES.items()}
    settings = {
        # This class takes tokenizer.json as it is, where a family's own class rebuilds it from the vocabulary.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": part.token_inputs,
        "model_max_length": part.max_length,
        "split_special_tokens": True,
    } | {role: tokenizer.backend.id_to_token(n) for role, n in special.items() if n is not None}
    (folder / "tokenizer.json").write_text(tokenizer.backend.to_str(), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
