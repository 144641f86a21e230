"""The defaults that a run relies on, as far as they differ from those that runs were first named under.

`first_defaults.json` holds each default as it was when its setting was added. Add to it with each new setting, preset
or rule, and never change an entry: a run's name then changes exactly when one of its defaults does.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from data_utils.settings import AdversarialSettings, Settings
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.adversarial.methods import resolve
from mt_dnn.adversarial.rules import RULES
from mt_dnn.config import TrainConfig
from mt_dnn.run.folder import BEARS_ON_LEARNING

Values = dict[str, Any]


@cache
def _first() -> dict[str, Values]:
    first: dict[str, Values] = json.loads(Path(__file__).with_name("first_defaults.json").read_bytes())
    return first


def _unset(settings: Settings) -> Values:
    return settings.model_dump(mode="json", exclude=settings.model_fields_set)


def _resolved(method: str, rule: str = "relative") -> Values:
    resolved = resolve(AdversarialSettings(adv_method=method, adv_rule=rule))
    return asdict(resolved) if resolved else {}


def _differing(now: Values, then: Mapping[str, Any]) -> Values:
    return {key: value for key, value in now.items() if key not in then or then[key] != value}


def changed_defaults(config: TrainConfig, tasks: Sequence[TaskDef]) -> dict[str, Values]:
    first, unset = _first(), _unset(config)
    run = {key: unset[key] for key in BEARS_ON_LEARNING & unset.keys()}
    run |= {} if config.init_checkpoint else {"init_checkpoint": DEFAULT_MODEL}
    changed = {"run": _differing(run, first["run"])}
    for n, task in enumerate(tasks):
        changed[f"task {n}"] = _differing(_unset(task), first["run"] | first["task"])
        method = task.adv_method or config.adv_method or ("smart" if config.adv_train else "none")
        rule = task.adv_rule if "adv_rule" in task.model_fields_set else config.adv_rule
        changed[method] = _differing(_resolved(method), first["alice"] | first["presets"].get(method, {}))
        if method != "none" and rule not in RULES.added:
            changed[rule] = _differing(_resolved("alice", rule), first["alice"] | first["rules"].get(rule, {}))
    return {part: values for part, values in changed.items() if values}
