"""A run's name. It changes with all that decides the run's result, so that no stale run is reused."""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from data_utils.files import sha256
from data_utils.migration import FORMER_DEFAULTS
from data_utils.settings import AdversarialSettings, Scope, Settings
from mt_dnn.adversarial.methods import resolve
from mt_dnn.config import AdversaryConfig, TrainConfig
from mt_dnn.plugins import SOURCES, used_names
from mt_dnn.study.results import Run
from mt_dnn.study.sweep.plan import Candidate

_NOT_OF_THE_RUN = {*TrainConfig.marked(*Scope), *AdversaryConfig.model_fields, "seed", "tensorboard_logdir"}
_NOT_OF_A_TASK = {*AdversarialSettings.model_fields, "enable_adv", "adv_loss", "files"}


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]


def _in_effect(settings: Settings, exclude: set[str]) -> dict[str, Any]:
    """Without those that are off, so that a new setting renames no run. Where the default is None, 0 is a value."""
    fields, values = type(settings).model_fields, settings.model_dump(mode="json", exclude=exclude, exclude_none=True)
    return {name: value for name, value in values.items() if value or fields[name].default is None}


def _resolve(candidate: Candidate) -> dict[str, Any]:
    """The settings with every default filled in, however the recipe spells them."""
    config, methods, tasks = candidate.config(), {}, []
    for name, task in candidate.tasks.items():
        method = methods[name] = resolve(config.for_task(task))
        choices = {key: value for key, value in asdict(method).items() if value and key != "name"} if method else {}
        spacing = task.model_dump(include={"prefix_space"}, exclude_unset=True)  # unset, a tagger has it on
        tasks.append([_in_effect(task, _NOT_OF_A_TASK) | spacing, choices])
    plugins = [SOURCES[name] for name in used_names(candidate.tasks, methods)]
    if config.substitutions:
        plugins.append(sha256(config.substitutions))
    return {"run": _in_effect(config, _NOT_OF_THE_RUN), "tasks": tasks, "model": candidate.encoder, "plugins": plugins}


def _key(candidate: Candidate, *facts: object) -> str:
    return f"{candidate.trained_on[:100]}-{candidate.method}-{fingerprint(candidate.recipe, *facts)}"


def run_key(candidate: Candidate, revision: str | None) -> str:
    return _key(candidate, _resolve(candidate), candidate.checksums, revision)


def _as_formerly_hashed(settings: dict[str, Any]) -> dict[str, Any]:
    left_out = {*TrainConfig.marked(Scope.FREE), "adv_stack", "fixed_split"}  # every split was fixed then
    return {name: value for name, value in settings.items() if name not in left_out}


def former_key(candidate: Candidate, runs: Iterable[Run], stored: Collection[str]) -> str | None:
    """The key among `stored` under which a release up to 324ee38 has run this candidate, if it has.

    That key hashes the settings as they were given, and nothing of a plug-in.
    """
    now = _resolve(candidate)
    tasks = [_as_formerly_hashed(task.stored()) for task in candidate.tasks.values()]
    for given in (candidate.settings, *(run.settings for run in runs if run.method == candidate.method)):
        key = _key(candidate, _as_formerly_hashed(given), tasks, candidate.checksums)
        with suppress(ValueError):  # settings that are refused today are not the candidate's
            then = replace(candidate, settings=FORMER_DEFAULTS | given)
            if key in stored and not now["plugins"] and _resolve(then) == now:
                return key
    return None
