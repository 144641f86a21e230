"""Each interface that users call, on a small and a large input."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import tokenizers
import torch

import mt_dnn
from data_utils.errors import InputError
from experiments.speed.inputs import Corpus, Row, by_context, texts, write_rows
from experiments.speed.meters import Case, Timing, resident_gb, seconds, timing
from experiments.speed.stock import PREDICTION_BATCH, Stock
from experiments.speed.training import RANK, settings_for, time_updates

LONE_ROWS = 25  # that are asked one at a time
LAYOUTS: dict[str, dict[str, Any]] = {"rows": {}, "packs": {"shared_context": True}}
_COMMAND = "import mt_dnn.cli; failed = mt_dnn.cli.main()"
_FIRST_ANSWER = "import mt_dnn; failed = not mt_dnn.Predictor.load(sys.argv[1]).predict(sys.argv[2], [('a', 'b')])"

Folders = dict[str, Path]


def as_arguments(flags: Mapping[str, object]) -> list[str]:
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in flags.items()]


def time_python(count: int, program: str, *arguments: str | Path) -> Timing:
    """A program in a new Python, with its start-up."""
    whole = f"import sys; {program}; print(open('/proc/self/status').read()); sys.exit(failed)"
    run, done = partial(subprocess.run, capture_output=True, text=True), []
    took = seconds(lambda: done.append(run([sys.executable, "-c", whole, *arguments])))
    if done[0].returncode:
        raise InputError(f"mt-dnn {arguments[0]} failed: {done[0].stderr}")
    return Timing(count / took, resident_gb(done[0].stdout))


def time_command(name: str, count: int, **flags: object) -> Timing:
    return time_python(count, _COMMAND, name, *as_arguments(flags))


def _time_script(name: str, task: str, rows: list[Row], **flags: object) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        settings = settings_for(task, rows, Path(folder))
        if name == "prepro":
            settings = {key: settings[key] for key in ("task_def", "root_dir")}
        return time_command(name, len(rows), **settings, **flags)


def _time_fit(rows: list[Row], model: str) -> Timing:
    table = [{"text": texts(row)[-1], "label": row[1]} for row in rows]
    return timing(len(rows), seconds(lambda: mt_dnn.fit(table, "label", model=model, device="cpu")))


def _time_calls(answer: Callable[[Sequence[Row]], object], calls: list[list[Row]]) -> Timing:
    for rows in calls:  # oneDNN builds kernels for each new length
        answer(rows[:2])
    return timing(len(calls[0]), median(seconds(partial(answer, rows)) for rows in calls))


def _time_stock(model: str, calls: list[list[Row]]) -> Timing:
    return _time_calls(Stock(model, ["no", "yes"]).predict, calls)


def _time_predictor(run: Path, precision: Any, calls: list[list[Row]]) -> Timing:
    predictor = mt_dnn.Predictor.load(run, device="cpu", precision=precision)
    (task,) = predictor.tasks
    return _time_calls(lambda rows: predictor.predict(task, [tuple(row[2:]) for row in rows]), calls)


def _time_onnx(folder: Path, calls: list[list[Row]]) -> Timing:
    """As docs/export.md has it, with tokenising. Rows go in batches of like length, and packs context by context."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    names = [needed.name for needed in session.get_inputs()]
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()

    def answer(rows: Sequence[Row]) -> None:
        ordered = sorted(rows, key=lambda row: sum(map(len, row[2:])))
        batches = [ordered[at : at + PREDICTION_BATCH] for at in range(0, len(rows), PREDICTION_BATCH)]
        for batch in by_context(rows) if "context_ids" in names else batches:
            pairs = tokenizer.encode_batch([tuple(texts(row)) for row in batch])
            ids, mask, types = np.array([[x.ids, x.attention_mask, x.type_ids] for x in pairs]).swapaxes(0, 1)
            start = pairs[0].sequence_ids.index(1)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types, "context_ids": ids[0, :start]}
            inputs |= {"hypothesis_ids": ids[:, start:], "hypothesis_mask": mask[:, start:]}
            session.run(None, {name: inputs[name] for name in names})

    return _time_calls(answer, calls)


def training_cases(corpus: Corpus, model: str, scale: float) -> Iterator[Case]:
    def sized(*counts: int) -> Iterator[tuple[str, list[Row]]]:
        for count in dict.fromkeys(max(round(count * scale), 32) for count in counts):
            yield f"{count:,} rows", corpus.contexts(count)

    for size, rows in sized(32, 30_000):
        run = partial(_time_script, "prepro", corpus.task, rows, model=model)
        yield Case(f"`prepro_std.py`, {size}", "rows", "rows", run)
    common = {"init_checkpoint": model, "device": "cpu"}
    for size, rows in sized(32, 384):
        for name, flags in LAYOUTS.items():
            run = partial(_time_script, "train", corpus.task, rows, **common, **flags)
            yield Case(f"`train.py`, {size}", name, "rows", run)
    for size, rows in sized(192):
        for name, flags in (LAYOUTS | {"packs, adapters": {"shared_context": True, "lora_rank": RANK}}).items():
            run = partial(time_updates, corpus.task, rows, as_command=False, **common, **flags)
            yield Case(f"Updates of `train`, {size}", name, "rows", run)
    for count in dict.fromkeys(max(round(count * scale), 2) for count in (2, 8)):
        rows = corpus.batches(count)
        yield Case(f"`fit`, {len(rows):,} rows", "rows", "rows", partial(_time_fit, rows, model))


def _models(corpus: Corpus, model: str, layouts: Sequence[str], folder: Path) -> tuple[Folders, Folders]:
    """A model for each layout, trained for one update, and their exports."""
    runs, exports = {}, {}
    for name in layouts:
        settings = settings_for(corpus.task, corpus.batches(1), folder / name) | LAYOUTS[name]
        runs[name] = mt_dnn.train(mt_dnn.TrainConfig(**settings, init_checkpoint=model, device="cpu")).best
        exports[f"{name}, fp32"] = folder / f"{name}_fp32"
        time_command(
            "export", 1, checkpoint=runs[name], task=corpus.task, format="onnx", output_dir=folder / f"{name}_fp32"
        )
    exports["rows, int8"] = folder / "rows_int8"
    time_command("export", 1, checkpoint=runs["rows"], task=corpus.task, int8=True, output_dir=exports["rows, int8"])
    return runs, exports


def _calls(corpus: Corpus, rows: float) -> list[list[list[Row]]]:
    """Many calls of one row, and one call of many."""
    return [[[row] for row in corpus.batches(2)[:LONE_ROWS]], [corpus.contexts(max(round(rows), 2))]]


def _backend_cases(work: str, against: str, runs: Folders, exports: Folders, calls: list[list[Row]]) -> Iterator[Case]:
    for name, run in runs.items():
        for precision in ("fp32", "int8"):
            yield Case(
                work, f"model folder, {name}, {precision}", against, partial(_time_predictor, run, precision, calls)
            )
    for name, export in exports.items():
        yield Case(work, f"export, {name}", against, partial(_time_predictor, export, "auto", calls))
    for name, export in exports.items():
        yield Case(work, f"bare session, {name}", against, partial(_time_onnx, export, calls))


def int8_cases(corpus: Corpus, model: str, scale: float, folder: Path) -> Iterator[Case]:
    """Both back ends in both precisions, and the time from a new Python's start to its first answer."""
    (runs, exports), against = _models(corpus, model, ["rows"], folder), "model folder, rows, fp32"
    for calls in _calls(corpus, 256 * scale):
        yield from _backend_cases(f"Base encoder, {len(calls[0]):,} row(s) a call", against, runs, exports, calls)
    for name, path in {against: runs["rows"], **{f"export, {name}": x for name, x in exports.items()}}.items():
        timed = partial(time_python, 1, _FIRST_ANSWER, path, corpus.task)
        yield Case("Base encoder, start and first answer", name, against, timed)


def prediction_cases(corpus: Corpus, model: str, scale: float, folder: Path) -> Iterator[Case]:
    runs, exports = _models(corpus, model, list(LAYOUTS), folder)
    for calls in _calls(corpus, 512 * scale):
        work = f"Prediction, {len(calls[0]):,} row(s) a call"
        yield Case(work, "stock", "stock", partial(_time_stock, model, calls))
        yield from _backend_cases(work, "stock", runs, exports, calls)
    for count in (1, max(round(1024 * scale), 2)):
        path = write_rows(folder / f"{count}.tsv", corpus.contexts(count))
        for name, run in runs.items():
            flags = {"checkpoint": run, "input": path, "output": folder / "predictions.csv", "device": "cpu"}
            timed = partial(time_command, "predict", count, **flags)
            yield Case(f"`predict.py`, {count:,} row(s)", name, "rows", timed)
