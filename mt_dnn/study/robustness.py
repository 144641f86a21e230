"""How a model's scores hold up under an embedding attack, under typos, under word swaps and on contrast sets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_utils.errors import Errors, InputError
from data_utils.metrics.accumulator import Accumulator, metric_names
from data_utils.rows.examples import Example, labelled_examples
from data_utils.rows.substitutions import read_substitutions
from data_utils.rows.swaps import with_swaps, with_typos
from data_utils.tasks import task_type
from data_utils.tasks.base import Outputs
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.batches import by_length
from data_utils.tokens.records import is_preprocessed
from mt_dnn.adversarial.attack import attacked
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.inference.pipeline import Pipeline, ScoredRow
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.modeling.encoder import EMBEDDINGS
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime
from mt_dnn.study.settings import Attacks
from mt_dnn.study.swap_search import worst_swaps

CONTRAST_SPLITS = ("original_test", "perturbed_test", "contrast_test")
FP16_SCALE = 1024.0  # keeps the attack's gradients from rounding to zero


class Fooled(NamedTuple):
    """A row on which the search found swaps that make the answer worse."""

    uid: str
    text: str
    changed_text: str
    answer: object
    changed_answer: object


class Trial(NamedTuple):
    condition: str
    answers: Accumulator
    fooled: Sequence[Fooled] = ()


def _fooled(pipeline: Pipeline, clean: Sequence[ScoredRow], changed: Sequence[ScoredRow]) -> Iterator[Fooled]:
    kind = pipeline.kind
    for rows in zip(clean, changed, strict=True):
        decoded = [outputs.decode(kind, record) for _, record, outputs in rows]
        before, after = (kind.error(kind.gold(rows[0][1]), row.guess) for row in decoded)
        if after > before:
            texts = [(" " if x.parts.words else "\n").join(x.texts) for x, *_ in rows if x]
            yield Fooled(decoded[0].prediction.uid, texts[0], texts[1], *(row.prediction.label for row in decoded))


def _sample(examples: list[Example], attacks: Attacks) -> list[Example]:
    groups = defaultdict(list)
    for example in examples:
        groups[example.line if example.group is None else example.group].append(example)
    members, drawn = list(groups.values()), list[Example]()
    for n in np.random.default_rng(attacks.seed).permutation(len(members)):
        if attacks.rows is None or len(drawn) < attacks.rows:
            drawn += members[n]
    return drawn


def _under_attack(
    pipeline: Pipeline, examples: list[Example], accumulator: Accumulator, size: float, steps: int
) -> Accumulator:
    (backend,) = pipeline.backends
    assert isinstance(backend, TorchBackend)
    model, runtime, kind = backend.model, backend.runtime, pipeline.kind
    head = model.heads[pipeline.head]
    records = [record for _, record in pipeline.encode(examples, "", Errors())]  # the clean pass has checked them
    pieces, found = [piece for record in records for piece in kind.in_windows(record)], dict[int, Outputs]()
    for rows in by_length(pieces, runtime.tokens_per_batch // 2, runtime.rows_per_batch):
        batch = head.collate([pieces[n] for n in rows], runtime.device, alone=True)  # a shared δ would be weaker
        target = head.target(batch, head.units(batch.records), False)
        scale = FP16_SCALE if runtime.precision == "fp16" else 1.0
        with runtime.kernels(), runtime.autocast():
            problem = problem_at(EMBEDDINGS, model, pipeline.head, batch, target)
            outputs = attacked(problem, head.row_of_units(batch), size, steps, scale)
        found.update(zip(rows, head.by_row(outputs.cpu().numpy(), batch), strict=True))
    for record, own in zip(records, kind.join_windows(records, found), strict=True):
        accumulator.add_decoded(
            kind.gold(record), kind.decode(record, head.metadata.calibrated(own)), record.get("group")
        )
    return accumulator


def default_metrics(task: TaskDef) -> list[str]:
    accuracy = ["ACC"] if "ACC" in task_type(task).metrics else []
    return list(dict.fromkeys([*accuracy, *metric_names(task)[:1]]))


def score_under_attacks(
    model: MultiTaskModel, name: str, path: Path, attacks: Attacks, metrics: Sequence[str], runtime: Runtime
) -> Iterator[Trial]:
    """The rows, the typos and the random swaps are the same for every model."""
    if is_preprocessed(path):
        raise InputError(f"{path} holds token ids, but typos need the text. Pass the TSV or table as --input.")
    pipeline = Pipeline([TorchBackend(model.eval().requires_grad_(False), runtime)], name)
    task, examples = pipeline.task, _sample(labelled_examples(path, pipeline.task), attacks)
    lists = {file.stem: read_substitutions(file) for file in attacks.substitutions}
    if len(lists) < len(attacks.substitutions):
        raise InputError("two lists of --substitutions have one name, and trials are named after them. Rename one.")
    clean, names = list(pipeline.scored(examples, path)), list(metrics)
    yield Trial("clean", pipeline.accumulate(clean, names))
    for size in attacks.sizes:
        yield Trial(
            f"attack {size:g}", _under_attack(pipeline, examples, Accumulator(task, names), size, attacks.steps)
        )
    for share in attacks.typos:
        mistyped = [with_typos(example, task, share, attacks.seed) for example in examples]
        yield Trial(f"typos {share:g}", pipeline.accumulate(pipeline.scored(mistyped, path), names))
    for title, listed in lists.items():
        drawn = [with_swaps(example, task, listed, attacks.swap_share, attacks.seed) for example in examples]
        yield Trial(f"swaps {title}", pipeline.accumulate(pipeline.scored(drawn, path), names))
        if attacks.tries:
            worst = list(pipeline.scored(list(worst_swaps(pipeline, examples, listed, attacks)), path))
            yield Trial(f"search {title}", pipeline.accumulate(worst, names), list(_fooled(pipeline, clean, worst)))


def score_contrast_sets(
    model: MultiTaskModel, name: str, folder: Path, metrics: Sequence[str], runtime: Runtime
) -> Iterator[Trial]:
    pipeline = Pipeline([TorchBackend(model, runtime)], name)
    for split in CONTRAST_SPLITS:
        if (path := folder / f"{name}_{split}.tsv").is_file():
            whole_groups = [x for x in metric_names(pipeline.task, split) if x in ("GroupEM", "Consistency")]
            names = list(dict.fromkeys([*metrics, *whole_groups]))
            rows = pipeline.scored(labelled_examples(path, pipeline.task), path)
            yield Trial(split, pipeline.accumulate(rows, names))
