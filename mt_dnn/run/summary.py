"""What a run or a model folder holds, for people to read."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from data_utils.files import recover
from data_utils.tasks import task_type
from mt_dnn.console.progress import aligned
from mt_dnn.modeling.metadata import HeadMetadata, ModelMetadata, Origin
from mt_dnn.run.folder import CONFIG, learning_settings, saved_config
from mt_dnn.run.state import RESULTS, Outcome, Progress

LABELS_SHOWN = 30


def _task_facts(head: HeadMetadata, method: str | None) -> Iterator[tuple[str, str]]:
    task, kind = head.definition, task_type(head.definition)
    traits = [task.task_type, task.data_format]
    if task.events:
        traits.append(f"{task.events} event(s)")
    if task.shared_context:
        traits.append("shared context")
    yield "  type", ", ".join(traits)
    counts = dict(enumerate(head.label_counts))
    labels = [f"{kind.names[n]} ({counts[n]:,})" if n in counts else kind.names[n] for n in kind.answers]
    if len(labels) > LABELS_SHOWN:
        labels[LABELS_SHOWN:] = [f"and {len(labels) - LABELS_SHOWN:,} more"]
    if labels:
        yield "  labels", ", ".join(labels)
    if head.rows:
        yield "  trained on", f"{head.rows:,} rows"
    if method:
        yield "  method", method


def facts(tasks: Mapping[str, HeadMetadata], origin: Origin | Outcome | None) -> Iterator[tuple[str, str]]:
    yield "encoder", origin.encoder if origin else "not recorded, and neither are the method and the scores"
    if origin and origin.plugins:
        yield "plug-ins", ", ".join(origin.plugins)
    methods, scores = (origin.methods, origin.scores) if origin else ({}, {})
    for name, head in tasks.items():
        yield "task", name
        yield from _task_facts(head, methods.get(name))
        for split, metrics in scores.get(name, {}).items():
            if figures := [f"{metric} {value:.4g}" for metric, value in metrics.items() if isinstance(value, float)]:
                yield f"  {split}", ", ".join(figures)


def _run_facts(folder: Path) -> Iterator[tuple[str, str]]:
    config, best, last = saved_config(folder), recover(folder / "best"), recover(folder / "last")
    outcome = Outcome.read(folder) if (folder / RESULTS).is_file() else None
    if outcome:
        model = f"its model is from epoch {outcome.best_epoch}" if best.is_dir() else "it keeps no model"
        yield "run", f"finished after {outcome.seconds:,.0f} s of training on {outcome.hardware}; {model}"
    else:
        saved = f"saved after update {Progress.read(last).step}" if last.is_dir() else "no model saved yet"
        yield "run", f"not finished; {saved}"
    settings = {"seed": config.seed} | learning_settings(config)
    yield "settings", ", ".join(f"{key} {value}" for key, value in settings.items())
    if outcome:
        yield from facts(outcome.tasks, outcome)
    elif kept := next(filter(Path.is_dir, (best, last)), None):
        metadata = ModelMetadata.read(kept)
        yield from facts(metadata.tasks, metadata.origin)


def summary(folder: Path) -> str:
    if (folder / CONFIG).is_file():
        return aligned(list(_run_facts(folder)), "<<")
    metadata = ModelMetadata.read(folder)
    limit = ("model", f"reads up to {metadata.max_seq_len} tokens")
    return aligned([limit, *facts(metadata.tasks, metadata.origin)], "<<")
