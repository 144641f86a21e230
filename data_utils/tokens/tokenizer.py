"""Loading an encoder's fast tokenizer and its length limit, without importing torch where that is possible."""

import copy
import hashlib
import json
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from data_utils import hub
from data_utils.errors import InputError
from data_utils.files import recover

DEFAULT_MODEL = "FacebookAI/roberta-base"

_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_VOCABULARIES = (
    *("vocab.txt", "vocab.json", "merges.txt", "added_tokens.json"),
    *("spm.model", "spiece.model", "sentencepiece.bpe.model", "sentencepiece.model", "tokenizer.model"),
)
_POSITIONS_AFTER_PAD = (
    *("roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet", "longformer"),
    *("data2vec-text", "esm", "ibert", "layoutlmv3", "lilt", "luke", "markuplm", "xmod"),
)
_ROLES = {  # of special tokens, with their usual names
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "mask_token": ("[MASK]", "<mask>"),
    "bos_token": ("<s>",),
    "eos_token": ("</s>",),
}
_KEPT_WHOLE = "mt_dnn_kept_whole"  # a key of tokenizer_config.json: the special tokens that a text may hold
_SPLIT = "mt_dnn_split"  # another: the special tokens that the vocabulary also has as pieces, which no text may spell
_TRAINED = "mt_dnn.json"
_PROBE = "In 2024, Zoë's CAFÉ re-opened: 時間 passes!"


def model_source(name: str) -> str:
    """A hub name or a folder as it is, and for a run folder its best model."""
    folder = recover(Path(name))
    if (folder / "config.yml").is_file() and not (folder / "config.json").is_file():
        if (best := recover(folder / "best")).is_dir():
            return str(best)
        if recover(last := folder / "last").is_dir():
            raise InputError(f"{name} has no best/. Let the run finish an epoch, or pass {last} for its last weights.")
        if (folder / "fold_0").is_dir():
            raise InputError(f"{name} is a cross-validation without a model. Go on with --resume --refit to get one.")
        raise InputError(f"{name} is a run that has not saved a model yet. Let it finish an epoch first.")
    return str(folder) if hub.is_local(str(folder)) and folder.is_dir() else name


def trained_folder(name: str) -> Path | None:
    """The folder of a model that was trained with this package, fetched if it is on the hub. None for any other."""
    source = model_source(name)
    if hub.fetch(source, _TRAINED) is None:
        return None
    for file in _FILES:
        hub.fetch(source, file)
    return hub.weights_folder(source)


def data_folder(root_dir: Path, model: str) -> Path:
    """Where the JSON lines for a model go: under its hub name, or the last name of its folder."""
    return root_dir / (Path(model).resolve().name if hub.is_local(model) else model)


def _not_fast(source: str, which: str) -> InputError:
    return InputError(
        f"{source}: its tokenizer {which} has no fast version, and only those are supported. "
        "Use a model that has one, such as the multilingual FacebookAI/xlm-roberta-base."
    )


def _as_ordinary(content: bytes, tokens: list[str]) -> bytes:
    """A tokenizer.json in which these added tokens are not special, so that they are found in a text."""
    stored = json.loads(content)
    for token in stored["added_tokens"]:
        token["special"] &= token["content"] not in tokens
    return json.dumps(stored).encode()


def _converted(source: str) -> dict[str, bytes]:
    """Have transformers build `tokenizer.json` for a model that only has vocabulary files."""
    from transformers import AutoTokenizer

    for file in _VOCABULARIES:
        hub.fetch(source, file)
    with tempfile.TemporaryDirectory() as folder:
        try:
            loaded = AutoTokenizer.from_pretrained(hub.config_folder(source), trust_remote_code=False)
            loaded.save_pretrained(folder)
        except ImportError as error:  # only tokenizers that are written in Python need further packages
            raise _not_fast(source, f"({' '.join(str(error).split()):.100})") from None
        except Exception as error:
            raise hub.unavailable(source, error) from None
        if not (Path(folder) / _FILES[0]).is_file():
            raise _not_fast(source, type(loaded).__name__)
        if len(loaded) <= len(loaded.all_special_ids):
            raise InputError(f"{source} has no tokenizer. Put its tokenizer.json or vocabulary beside the weights.")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name in _FILES}


@dataclass(frozen=True)
class Template:
    """The special tokens around one text or two, and the type ids."""

    gaps: list[list[int]]  # before, between and after the texts
    gap_types: list[list[int]]
    text_types: list[int]

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.gaps))

    def fill(self, texts: list[list[int]]) -> tuple[list[int], list[int], list[int]]:
        """Token ids, type ids, and the position at which each text starts."""
        ids, types, starts = list(self.gaps[0]), list(self.gap_types[0]), []
        for n, text in enumerate(texts):
            starts.append(len(ids))
            ids += text + self.gaps[n + 1]
            types += [self.text_types[n]] * len(text) + self.gap_types[n + 1]
        return ids, types, starts


class Tokenizer:
    def __init__(self, files: dict[str, bytes], config: dict[str, Any]) -> None:
        self.files = files
        self._settings: dict[str, Any] = json.loads(files.get("special_tokens_map.json", "{}"))
        self._settings |= json.loads(files.get("tokenizer_config.json", "{}"))
        self._whole: list[str] = self._settings.get(_KEPT_WHOLE, [])
        content = files["tokenizer.json"]
        self.backend = tokenizers.Tokenizer.from_buffer(_as_ordinary(content, self._whole) if self._whole else content)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # "</s>" in a text is text
        if _SPLIT in self._settings:
            self._split(self._settings[_SPLIT])
        self.vocab_size: int = self.backend.get_vocab_size()
        skipped = config.get("pad_token_id", 1) + 1 if config.get("model_type") in _POSITIONS_AFTER_PAD else 0
        self.max_length: int = config.get("max_position_embeddings", 512 + skipped) - skipped
        self._one_type = config.get("type_vocab_size", 0) < 2

    @classmethod
    def load(cls, name: str) -> "Tokenizer":
        source = model_source(name)
        config = (hub.config_folder(source) / "config.json").read_bytes()
        files = {file: path.read_bytes() for file in _FILES if (path := hub.fetch(source, file))}
        if _FILES[0] not in files:
            files = _converted(source)
        trained = hub.fetch(source, _TRAINED)  # such a model goes on reading text as it learnt to
        try:
            tokenizer = cls(files, json.loads(config))
            if trained:
                return tokenizer
            if added := tokenizer._added_special_tokens():
                tokenizer._record(_KEPT_WHOLE, added)
                tokenizer = cls(tokenizer.files, json.loads(config))
            if spelled := tokenizer._spelled_special_tokens():
                tokenizer._record(_SPLIT, spelled)
                tokenizer._split(spelled)
            return tokenizer
        except Exception as error:  # the tokenizers library raises plain Exception
            raise InputError(f"{source}: the tokenizer or config.json is damaged ({error}). Restore it.") from None

    def _added_special_tokens(self) -> list[str]:
        """Those that were added for texts to hold, unlike the ones that frame, pad and mask a text."""
        if self._settings.get("split_special_tokens"):
            return []
        framing = {n for template in self.templates.values() for gap in template.gaps for n in gap}
        listed = json.dumps([self._settings.get(key) for key in ("additional_special_tokens", "extra_special_tokens")])
        others = sorted(set(self.special_ids) - framing - set(self.roles.values()))
        tokens = [str(self.backend.id_to_token(n)) for n in others]
        return [x for x in tokens if json.dumps(x) in listed or self.backend.model.token_to_id(x) is None]

    def _spelled_special_tokens(self) -> list[str]:
        """Those whose id a text can still get, as `</s>` is an ordinary piece too in XLM-R's vocabulary."""
        tokens = {n: str(self.backend.id_to_token(n)) for n in self.special_ids if n != self.roles.get("unk_token")}
        return [
            x for n, x in tokens.items() if len(x) > 1 and n in self.backend.encode(x, add_special_tokens=False).ids
        ]

    def _split(self, tokens: list[str]) -> None:
        """End a word after the first character of each of these tokens, so that no piece holds all of it."""
        starts = tokenizers.Regex("|".join(f"{re.escape(x[0])}(?={re.escape(x[1:])})" for x in tokens))
        steps = [self.backend.pre_tokenizer, tokenizers.pre_tokenizers.Split(starts, "merged_with_previous")]
        self.backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([step for step in steps if step is not None])

    def _record(self, key: str, tokens: list[str]) -> None:
        """List these tokens in tokenizer_config.json, which is stored with a model."""
        settings = json.loads(self.files.get(_FILES[1], "{}"))
        settings[key] = settings.get(key, []) + tokens
        self.files = self.files | {_FILES[1]: json.dumps(settings, indent=2).encode()}

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    def special_id(self, role: str, *usual: str) -> int | None:
        """The id of the token that the tokenizer's settings call `role`, such as `mask_token`."""
        named = self._settings.get(role)
        names = [named["content"] if isinstance(named, dict) else named, *usual]
        return next((n for name in names if name and (n := self.backend.token_to_id(name)) is not None), None)

    @cached_property
    def composing(self) -> tokenizers.Tokenizer:
        """A tokenizer that composes accents (NFC) itself, so that its offsets count the text's own characters."""
        backend, steps = copy.deepcopy(self.backend), [tokenizers.normalizers.NFC(), self.backend.normalizer]
        backend.normalizer = tokenizers.normalizers.Sequence([step for step in steps if step is not None])
        backend.encode_special_tokens = True
        return backend

    @cached_property
    def roles(self) -> dict[str, int]:
        """The ids of `pad_token`, `mask_token` and the like, as far as there are such tokens."""
        return {role: n for role, usual in _ROLES.items() if (n := self.special_id(role, *usual)) is not None}

    @cached_property
    def special_ids(self) -> list[int]:
        return [n for n, token in self.backend.get_added_tokens_decoder().items() if token.special]

    @cached_property
    def templates(self) -> dict[int, Template]:
        """By the number of texts."""
        return {1: self._template(self.backend.encode("a")), 2: self._template(self.backend.encode("a", "a"))}

    @cached_property
    def has_types(self) -> bool:
        """Whether any token has another type id than 0."""
        pair = self.templates[2]
        return any(pair.text_types) or any(map(any, pair.gap_types))

    def _template(self, probe: Any) -> Template:
        texts = sorted({text for text in probe.sequence_ids if text is not None})
        template = Template([[] for _ in range(len(texts) + 1)], [[] for _ in range(len(texts) + 1)], [0] * len(texts))
        gap = 0
        for token, token_type, text in zip(probe.ids, probe.type_ids, probe.sequence_ids, strict=True):
            token_type = 0 if self._one_type else token_type
            if text is None:
                template.gaps[gap].append(token)
                template.gap_types[gap].append(token_type)
            else:
                gap, template.text_types[text] = text + 1, token_type
        return template

    @cached_property
    def fingerprint(self) -> str:
        """Equal for tokenizers that give the same ids, however their files are written."""
        behaviour = [sorted(self.backend.get_vocab().items()), self.backend.encode(_PROBE, _PROBE).ids, *self._whole]
        return hashlib.sha256(json.dumps(behaviour).encode()).hexdigest()[:16]
