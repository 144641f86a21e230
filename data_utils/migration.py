"""What earlier releases stored, brought up to date as it is read."""

import re
from typing import Any

# The defaults of release 324ee38 that have changed since. A sweep's results list only the settings that were given.
FORMER_DEFAULTS: dict[str, Any] = {"learning_rate": 1e-5, "epochs": 5}
FORMER_ATTACK_STEPS = 3  # a sweep that has runs of that release goes on with these, so that its scores compare


def migrate_score(line: dict[str, Any]) -> None:
    """A line of scores.csv. In version 1 the attack took a far weaker step, so it is not compared with today's."""
    if line.get("format_version") == "1" and "split" in line:
        line["split"] = line["split"].replace(":attack ", ":weak attack ")


def _former_truncation(definition: dict[str, Any]) -> dict[str, str]:
    """Until 324ee38 only the premise of a pair was cut, unless the task said `longest`."""
    if "Hypothesis" not in definition["data_format"]:
        return {}
    now = {"premise": "premise", "ends": "premise_ends"}.get(definition.get("truncate", "premise"))
    return {"truncate": now} if now else {}


def _migrate_model(stored: dict[str, Any], version: int) -> None:
    """Version 1 also lacks keys, whose defaults in the schema say what it meant."""
    if version < 3:
        for head in dict(stored["tasks"]).values():
            head["definition"] |= _former_truncation(head["definition"])


def _migrate_manifest(stored: dict[str, Any], version: int) -> None:
    """The manifest of JSON lines. A task that leaves `truncate` open takes the one that its rows were cut by."""
    if version < 2:
        for entry in dict(stored["tasks"]).values():
            entry["inferred"] = {key: entry[key] for key in ("prefix_space", "scheme") if entry.get(key)}
            if "truncate" not in entry["definition"]:
                entry["inferred"] |= _former_truncation(entry["definition"])
                entry["definition"] |= _former_truncation(entry["definition"])


def former_export(about: dict[str, Any], card: str) -> dict[str, Any]:
    """A model's metadata, from the task.json and the card of an ONNX export of 324ee38 or before.

    Only the card's example shows whether a row is one text or two, and how many events it has.
    """
    if about["task"] is None:
        return {"max_seq_len": about["max_length"], "tasks": {}}
    formats = {"Ranking": "PremiseAndMultiHypothesis", "SequenceLabeling": "Sequence"}
    formats |= dict.fromkeys(("Span", "SpanYN"), "CLUE_SPAN")
    texts = "PremiseAndOneHypothesis" if "It took a minute." in card else "PremiseOnly"
    keys = ("task_type", "labels", "shared_context", "scheme", "truncate")
    definition = {key: about[key] for key in keys if about.get(key)}
    definition["data_format"] = formats.get(about["task_type"], texts)
    definition["events"] = len(re.findall(r"\d+", "".join(re.findall(r"for at in \[.*?\]", card))))
    thresholds = [about["no_answer_threshold"] / 2] * 2 if "no_answer_threshold" in about else []
    head = {"definition": definition | _former_truncation(definition), "thresholds": thresholds}
    return {"max_seq_len": about["max_length"], "tasks": {about["task"]: head}}


def migrate(name: str, stored: dict[str, Any]) -> None:
    """The content of the JSON file of this name. `read_versioned` calls it."""
    if step := {"mt_dnn.json": _migrate_model, "manifest.json": _migrate_manifest}.get(name):
        step(stored, int(stored["format_version"]))
