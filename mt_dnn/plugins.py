"""Metrics, losses, divergences, rules and edits of the user's own. Code is loaded only from --plugin files."""

from __future__ import annotations

import linecache
import math
import pickle
import runpy
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import cloudpickle

from data_utils.errors import InputError, located, one_of
from data_utils.metrics.answers import Answers
from data_utils.metrics.functions import METRICS, Metric
from data_utils.registry import Registry
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from data_utils.text.edits import EDITS, Edit
from mt_dnn.adversarial.divergences import DIVERGENCES
from mt_dnn.adversarial.methods import NAMES, Method, name_error
from mt_dnn.adversarial.rules import RULES, Rule
from mt_dnn.losses import LOSSES, Loss

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

REGISTRIES: tuple[Registry[Any], ...] = (METRICS, LOSSES, DIVERGENCES, RULES, EDITS)
SOURCES: dict[str, str] = {}  # by names like "metric kappa": the code that registers each, and that defines it


def register_metric(
    name: str,
    function: Callable[[NDArray[Any], NDArray[Any]], float],
    task_types: Iterable[str] = ("Classification",),
    higher_is_better: bool = True,
) -> None:
    """Make `name` a metric for `metric_meta` and `--metric`.

    `function(gold, predicted)` gets two arrays with a class id, a number or a candidate's position for each row, or a
    tag's id for each word. The number that it returns is shown as it is, and NaN means that there is none.

    Example:
        >>> import mt_dnn
        >>> mt_dnn.register_metric("MAE", lambda gold, predicted: abs(gold - predicted).mean(), ["Regression"], False)
    """
    call = _guarded(METRICS, name, function)

    def compute(answers: Answers) -> float | None:
        value = call(answers.gold.copy(), answers.guess.copy())
        try:
            return float(value) if math.isfinite(value) else None
        except (TypeError, ValueError):
            raise InputError(f"the metric {name!r} returned {value!r:.60}. It should return one number.") from None

    METRICS.register(name, Metric(compute, sign=1 if higher_is_better else -1, task_types=_types(task_types)))


def register_loss(
    name: str, function: Callable[[Tensor, Tensor], Tensor], task_types: Iterable[str] = ("Classification",)
) -> None:
    """Make `name` a value for a task's key `loss`.

    `function(outputs, labels)` returns one loss for each row, or each token in tagging. It gets logits and class ids,
    or in regression the standardised predictions and targets.

    Example:
        >>> import mt_dnn
        >>> mt_dnn.register_loss("l1", lambda outputs, labels: (outputs - labels).abs(), ["Regression"])
    """
    call = _shaped(LOSSES, name, function, lambda outputs, labels: labels.shape)
    LOSSES.register(name, Loss(call, _types(task_types)))


def register_divergence(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    """Make `name` a value for `adv_divergence`.

    `function(perturbed, clean)` gets log-probabilities as [rows, classes], and returns one value for each row.

    Example:
        >>> import mt_dnn
        >>> mt_dnn.register_divergence("tv", lambda perturbed, clean: (perturbed.exp() - clean.exp()).abs().sum(-1) / 2)
    """
    DIVERGENCES.register(name, _shaped(DIVERGENCES, name, function, lambda perturbed, _: perturbed.shape[:-1]))


def register_rule(name: str, function: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]) -> None:
    """Make `name` a value for `adv_rule`.

    `function(delta, gradient, step_size, epsilon)` returns the next δ. The first two are [tokens, width]. The sizes are
    [tokens, 1]: `adv_step_size` and `adv_epsilon`, times the RMS of the activations.

    Example:
        >>> import mt_dnn
        >>> mt_dnn.register_rule("jump", lambda delta, gradient, step_size, epsilon: epsilon * gradient.sign())
    """
    call = _shaped(RULES, name, function, lambda delta, *_: delta.shape)

    def step(method: Method, delta: Tensor, gradient: Tensor, rms: Tensor) -> Tensor:
        return call(delta, gradient, method.step_size * rms, method.epsilon * rms)

    RULES.register(name, Rule(step, unused=("adv_p_norm",)))


def register_edit(name: str, function: Callable[[str, Random], str]) -> None:
    """Make `name` a value for `adv_edits`.

    `function(word, rng)` returns the word as someone might write it, or unchanged. It draws only from `rng`, which is
    a `random.Random`, so that a run can be repeated.

    Example:
        >>> import mt_dnn
        >>> mt_dnn.register_edit("scan", lambda word, rng: word.replace("m", "rn"))
    """
    call = _guarded(EDITS, name, function)

    def edit(word: str, rng: Random) -> str:
        if not isinstance(written := call(word, rng), str):
            raise InputError(f"the edit {name!r} returned {written!r:.60}. It should return the word, changed or not.")
        return written

    EDITS.register(name, Edit(edit))


def _types(task_types: Iterable[str]) -> tuple[str, ...]:
    names = (task_types,) if isinstance(task_types, str) else tuple(task_types)
    for name in names:
        if name not in TASK_TYPES:
            raise InputError(f"task_types has {name!r:.60}. {one_of(str(name), TASK_TYPES)}")
    return names


def _failure(error: Exception, file: str | None, what: str) -> InputError:
    """An error in the user's code, at the last line of their file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == file), getattr(error, "lineno", None))
    cause = (
        str(error) if isinstance(error, InputError) else f"{what} failed ({type(error).__name__}: {error}). Mend it."
    )
    return InputError(located(file, line, cause) if file else cause)


def _guarded(registry: Registry[Any], name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    what = f"the {registry.kind} {name!r}"
    if not callable(function):
        raise InputError(f"{what} cannot be {function!r:.60}. Give its name, and then a function.")
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    caller = next(frame.filename for frame in reversed(traceback.extract_stack()) if frame.filename != __file__)
    SOURCES[f"{registry.kind} {name}"] = "".join(linecache.getlines(caller) + linecache.getlines(file or ""))

    def call(*args: Any) -> Any:
        try:
            return function(*args)
        except Exception as error:  # the user's own code
            raise _failure(error, file, what) from error

    return call


def _shaped(
    registry: Registry[Any], name: str, function: Callable[..., Tensor], shape: Callable[..., tuple[int, ...]]
) -> Callable[..., Tensor]:
    """A result of another shape would be broadcast, and train on something else without a word."""
    guarded, kind = _guarded(registry, name, function), registry.kind

    def call(*args: Tensor) -> Tensor:
        result: Tensor = guarded(*args)
        if (found := getattr(result, "shape", None)) != shape(*args):
            given = f"a {type(result).__name__}" if found is None else f"the shape {list(found)}"
            raise InputError(f"the {kind} {name!r} returned {given}. It should be a tensor of {list(shape(*args))}.")
        return result

    return call


def load_plugin(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"--plugin {path} is not a file. Pass a Python file that registers what you need.")
    try:
        runpy.run_path(str(path))
    except Exception as error:  # the user's own code
        raise _failure(error, str(path), "the plug-in") from None


class Registered:
    """All that has been registered so far, in a form that can be handed to a sweep's worker processes."""

    def __init__(self) -> None:
        added = [registry.added for registry in REGISTRIES]
        try:
            self._entries: bytes = cloudpickle.dumps(added)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"a registered function cannot be sent to the sweep's workers ({error}). "
                "Open files and connections inside it, and not at the top of the plug-in."
            ) from None

    def restore(self) -> None:
        for registry, entries in zip(REGISTRIES, pickle.loads(self._entries), strict=True):
            registry.update(entries)


def unknown_names(task: TaskDef) -> Iterator[tuple[str, str]]:
    """The keys of a task that name something which training needs and lacks."""
    for key in NAMES:
        if error := name_error(key, getattr(task, key)):
            yield key, error
    if task.loss and task.loss not in LOSSES:
        yield "loss", LOSSES.unknown(task.loss)
    elif task.loss and task.task_type not in (types := LOSSES[task.loss].task_types):
        yield "loss", f"{task.loss!r} is registered for {', '.join(types)}. Add {task.task_type} to its task_types."


def used_names(tasks: Mapping[str, TaskDef], methods: Mapping[str, Method | None]) -> list[str]:
    """The registered things that a run needs, as it records them."""
    used = [(METRICS, name) for task in tasks.values() for name in task.metric_meta or ()]
    pairs: list[tuple[Registry[Any], str | None]] = [*used, *((LOSSES, task.loss) for task in tasks.values())]
    for method in filter(None, methods.values()):
        pairs += [(DIVERGENCES, method.consistency and method.divergence), (RULES, method.rule)]
        pairs += [(EDITS, edit) for edit in method.edits]
    return sorted({f"{registry.kind} {name}" for registry, name in pairs if name in registry.added})
