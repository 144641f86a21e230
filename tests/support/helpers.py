"""Tiny random models and small learnable tasks, built without a network."""

import csv
import json
import os
import random
import string
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors

ROOT = Path(__file__).parents[2]
BERT_SHAPED = ["roberta", "bert", "xlm-roberta", "electra"]
STOCK = ["albert", "distilbert", "deberta-v2", "modernbert"]

METHODS = [
    *("none", "alice", "ml_alice", "pkg_adv", "smart", "freelb"),
    *("fast_alice", "symmetric", "pgd", "rdrop", "random"),
]

FILLER = ["the", "a", "man", "woman", "dog", "cat", "house", "road", "saw", "left", "came", "went", "old", "new"]
SHORT, LONG = ["blinked", "sneezed", "knocked"], ["studied", "built", "reigned"]
ORDER = ["before", "after", "while"]
WORDS = [*FILLER, *SHORT, *LONG, *ORDER, "yes", "no", "good", "bad", "today", "monday", "how", "long", "what"]


def tiny_tokenizer(roberta_like):
    """Whole words for the test vocabulary, and single characters for any other word."""
    specials = (
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if roberta_like else ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    )
    roles = "cls pad sep unk mask" if roberta_like else "pad unk cls sep mask"
    named = {f"{role}_token": token for role, token in zip(roles.split(), specials, strict=True)}
    signs = string.ascii_lowercase + string.digits
    tokens = dict.fromkeys([*specials, *WORDS, *signs, *string.punctuation, *(f"##{sign}" for sign in signs)])
    vocab = {token: n for n, token in enumerate(tokens)}
    backend = tokenizers.Tokenizer(models.WordPiece(vocab, unk_token=named["unk_token"]))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    first, sep = named["cls_token"], named["sep_token"]
    pair = f"{first} $A {sep} {sep} $B {sep}" if roberta_like else f"{first} $A {sep} $B:1 {sep}:1"
    backend.post_processor = processors.TemplateProcessing(
        f"{first} $A {sep}", pair, [(x, vocab[x]) for x in (first, sep)]
    )
    backend.add_special_tokens(specials)
    return backend, named


def tiny_config(family, vocab_size, pad, **changes):
    from transformers import AutoConfig

    settings = {"vocab_size": vocab_size, "pad_token_id": pad, "max_position_embeddings": 130, "initializer_range": 0.2}
    if family == "distilbert":
        settings |= {"dim": 16, "n_layers": 3, "n_heads": 2, "hidden_dim": 32}
    else:
        settings |= {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    settings |= {
        "roberta": {"type_vocab_size": 1},
        "xlm-roberta": {"type_vocab_size": 1},
        "electra": {"embedding_size": 8},
        "albert": {"embedding_size": 8},
        "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "pooler_hidden_size": 16},
        "modernbert": {"cls_token_id": 2, "sep_token_id": 3, "bos_token_id": 2, "eos_token_id": 3},
    }.get(family, {})
    return AutoConfig.for_model(family, **settings | changes)


def write_tiny_model(folder, family="roberta", **changes):
    """A Hugging Face folder with three layers of width 16, which takes 128 tokens or a few more."""
    import torch
    from transformers import AutoModel, PreTrainedTokenizerFast

    backend, named = tiny_tokenizer("roberta" in family)
    config = tiny_config(family, backend.get_vocab_size(), backend.token_to_id(named["pad_token"]), **changes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        AutoModel.from_config(config).save_pretrained(folder)
    inputs = ["input_ids", *(["token_type_ids"] if family in ("bert", "electra", "albert") else []), "attention_mask"]
    PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=inputs, **named).save_pretrained(folder)
    return folder


TASKS = {
    "lasts": "data_format: PremiseOnly, task_type: Classification, labels: [yes, no], metric_meta: [ACC, F1, AUC]",
    "agrees": "data_format: PremiseAndOneHypothesis, task_type: Classification, n_class: 2",
    "order": "data_format: PremiseOnly, task_type: Classification, labels: [before, after, while], events: 2",
    "amount": "data_format: PremiseOnly, task_type: Regression, metric_meta: [Pearson, MSE]",
    "choice": "data_format: PremiseAndMultiHypothesis, task_type: Ranking",
    "times": "data_format: Sequence, task_type: SequenceLabeling, labels: [O, B-TIME, I-TIME]",
}
SHARING = ["agrees", "order", "choice"]  # the tasks that can share a context


def task_row(task, uid, rng):
    """A canonical row whose label follows from one word."""

    def words():
        return rng.choices(FILLER, k=rng.randint(1, 5))

    text = " ".join(words())
    if task == "lasts":
        verb = rng.choice(SHORT + LONG)
        return [uid, "yes" if verb in LONG else "no", f"{text} {verb}"]
    if task == "agrees":
        answer = rng.choice(["good", "bad"])
        return [uid, str(int(answer == "good")), text, f"{answer} {' '.join(words())}"]
    if task == "order":
        cue = rng.choices(ORDER, [3, 2, 1])[0]
        return [uid, cue, f"{text} <e1>left</e1> {cue} {' '.join(words())} <e2>came</e2>"]
    if task == "amount":
        verb = rng.choice(SHORT + LONG)
        return [uid, str((SHORT + LONG).index(verb) / 4), f"{verb} {text}"]
    if task == "choice":
        count = rng.randint(2, 4)
        right = rng.randrange(count)
        ids, labels = (
            ",".join(x)
            for x in ([f"{uid}{'abcd'[n]}" for n in range(count)], [str(int(n == right)) for n in range(count)])
        )
        return [
            uid,
            ids,
            labels,
            text,
            *(f"{'good' if n == right else 'bad'} {rng.choice(FILLER)}" for n in range(count)),
        ]
    before = words()
    return [uid, repr(["O"] * len(before) + ["B-TIME", "I-TIME", "O"]), repr([*before, "monday", "today", "zzq"])]


def repeating_rows(task, count, rng):
    """Rows of `agrees`, `choice` or `order`, in which a few contexts come again and again, in no order."""
    contexts = [rng.choices(FILLER + ORDER, k=rng.randint(4, 8)) for _ in range(max(count // 3, 2))]
    rows = [task_row(task, str(n), rng) for n in range(count)]
    for row in rows:
        words = list(rng.choice(contexts))
        for name, at in zip(("e1", "e2"), rng.sample(range(len(words)), 2), strict=True) if task == "order" else ():
            words[at] = f"<{name}>{words[at]}</{name}>"
        row[3 if task == "choice" else 2] = " ".join(words)
    return rows


def premise_of(task, row):
    return row[3 if task == "choice" else 2]


def new_rows(task, count, rng, taken):
    """Rows whose premises are not among those `taken`."""
    rows = []
    while len(rows) < count:
        row = task_row(task, str(len(rows)), rng)
        if premise_of(task, row) not in taken:
            rows.append(row)
    return rows


def write_tasks(folder, names=TASKS, rows=(24, 7, 5), repeating=False):
    """`tasks.yml` and canonical train, dev and test files of the named tasks. Returns the YAML's path.

    No premise is in two splits, of one task or of two, so a run trains on all the training rows.
    """
    folder.mkdir(parents=True, exist_ok=True)
    taken = set()
    for split, count in zip(("train", "dev", "test"), rows, strict=True):
        earlier = set(taken)
        for name in names:
            rng = random.Random(name + split)
            if repeating and name in SHARING:
                made = repeating_rows(name, count, rng)
            else:
                made = new_rows(name, count, rng, earlier)
            taken.update(premise_of(name, row) for row in made)
            write_rows(folder / f"{name}_{split}.tsv", made)
    (folder / "tasks.yml").write_text("".join(f"{name}: {{{TASKS[name]}}}\n" for name in names))
    return folder / "tasks.yml"


def bundled_row(name, task, n):
    """Two rows share each document and its text, which are in no other task."""
    uid, events = f"{name}-{n // 2}#{n}", ["<e1>left</e1>", "<e2>came</e2>"][: task.events]
    premise = " ".join([name, FILLER[n // 2], *events, *["<q>how long ?</q>"] * task.question])
    if task.task_type == "Ranking":
        return [uid, "a,b", ["0,1", "1,0"][n % 2], premise, "good", "bad"]
    return [uid, task.labels[n % len(task.labels)], premise, *["good"] * ("Hypothesis" in task.data_format)]


def write_bundled_tasks(folder):
    """Eight rows in each split of each benchmark. Returns the definitions."""
    from data_utils.task_loading import bundled, load_tasks

    tasks = load_tasks(",".join(name for name in bundled() if name not in ("demo", "events", "timeline")))
    folder.mkdir()
    for name, task in tasks.items():
        for split in ("train", "dev", "test", *task.optional_splits):
            write_rows(folder / f"{name}_{split}.tsv", [bundled_row(name, task, n) for n in range(8)])
    return tasks


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def weights(folder):
    from safetensors.torch import load_file

    return {name: tensor.clone() for name, tensor in load_file(Path(folder) / "model.safetensors").items()}


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def python(*args, cwd=None, **options):
    """Run Python in a process of its own, with this checkout importable."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *map(str, args)], cwd=cwd, env=environment, capture_output=True, text=True, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)
