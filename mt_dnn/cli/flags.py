"""Flags from a settings model, on top of the values in a --config file."""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
from pydantic import ValidationError

from data_utils.errors import Errors
from data_utils.settings import Settings
from data_utils.yaml_file import YamlFile, schema_errors
from mt_dnn.adversarial.methods import NAMES, SUMMARIES
from mt_dnn.config import USUAL_AVERAGE
from mt_dnn.plugins import load_plugin
from mt_dnn.run.folder import read_settings

S = TypeVar("S", bound=Settings)

_ALIASES = {"init_checkpoint": ["--model"]}
_ALONE = {"weight_average": USUAL_AVERAGE}  # what a flag means without a value


def _flag(word: str) -> str:
    return word[2:].replace("-", "_") if word.startswith("--") else ""


def values_of(flag: str, argv: Sequence[str]) -> list[str]:
    """The values given for a flag, ahead of parsing."""
    found: list[str] = []
    for n, word in enumerate(argv):
        name, equals, value = word.partition("=")
        if _flag(name) == flag:
            found += [value] if equals else argv[n + 1 : n + 2]
    return found


def _completed(argv: Sequence[str]) -> list[str]:
    following = [*argv[1:], "--"]
    return [
        f"{word}={_ALONE[_flag(word)]}" if _flag(word) in _ALONE and following[n].startswith("--") else word
        for n, word in enumerate(argv)
    ]


def _validated(model: type[S], values: dict[str, Any], files: Sequence[YamlFile] = ()) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        errors = Errors()
        for keys, message in schema_errors(error):
            file = next((file for file in reversed(files) if keys[0] in file.data), None)
            if file:
                errors.add(file.path, file.line(*keys), f"{keys[0]} {message}")
            else:
                errors.note(f"--{keys[0]} {message}")
        errors.check()
        raise


def named_choices(model: type[Settings], name: str) -> list[str]:
    """The values of a setting that names a method or a part of one. `fit` has one more method, its default."""
    if name not in NAMES:
        return []
    default = model.model_fields[name].default
    return list(dict.fromkeys([*filter(None, [default]), *NAMES[name]]))


def _field(name: str, base: Settings, *, required: bool, positional: bool) -> tuple[Any, ...]:
    """A setting as the field of a dataclass, with its help."""
    field = type(base).model_fields[name]
    text = " ".join((field.description or "").split())
    if name == "adv_method":
        text += "".join(f"\n\n{method}: {summary}." for method, summary in SUMMARIES.items())
    choices = ",".join(named_choices(type(base), name))
    marks = [tyro.conf.arg(help=text, aliases=_ALIASES.get(name), metavar=f"{{{choices}}}" if choices else None)]
    if positional:
        marks.append(tyro.conf.Positional)
    if field.annotation == list[str]:
        marks.append(tyro.conf.UseAppendAction)
    kind = Annotated[field.annotation, *marks]  # type: ignore[name-defined]
    if required:
        return name, kind
    return name, kind, dataclasses.field(default_factory=partial(getattr, base, name))


def _needed(model: type[Settings], argv: Sequence[str]) -> list[str]:
    """The settings that the parser must know. Each costs time, but help and a misspelt flag's hint need them all."""
    meanings = {alias: name for name, aliases in _ALIASES.items() for alias in aliases if name in model.model_fields}
    words = [word.partition("=")[0] for word in argv if re.match("-[-a-z]", word)]
    named = {meanings.get(word, _flag(word)) for word in words} - {"config", "plugin"}
    if not named <= model.model_fields.keys():
        return list(model.model_fields)
    return [
        name for name, x in model.model_fields.items() if name in named or x.is_required() or name == model.positional
    ]


def parse(model: type[S], command: str, argv: Sequence[str], *, saved: Path | None = None) -> S:
    """Flags override --config, which overrides the `saved` settings of a run that is being resumed."""
    for plugin in values_of("plugin", argv):
        load_plugin(Path(plugin))
    files = [read_settings(Path(path)) for path in (saved, *values_of("config", argv)[-1:]) if path]
    stored = {key: value for file in files for key, value in file.data.items() if value is not None}
    required = {name: "?" for name, field in model.model_fields.items() if field.is_required() and name not in stored}
    base = _validated(model, stored | required, files)

    # A plain twin of the model parses the flags, so that the model reports all errors in their values together.
    needed = _needed(model, argv)
    flags = {
        name: _field(name, base, required=name in required, positional=name == model.positional) for name in needed
    }
    sections = {}
    for title, group in model.sections.items():
        if own := [flags.pop(name) for name in group.model_fields if name in flags]:
            sections[title] = Annotated[dataclasses.make_dataclass(title, own), tyro.conf.arg(help=group.__doc__)]
    fields: list[Any] = [*flags.values(), *sections.items()]
    about = tyro.conf.arg(help="A YAML file of these settings. Flags override it.")
    fields.append(("config", Annotated[Path | None, about], dataclasses.field(default=None)))
    about = tyro.conf.arg(help="A Python file that registers a metric, loss, divergence, rule or edit.", metavar="FILE")
    fields.append(
        ("plugin", Annotated[list[str], about, tyro.conf.UseAppendAction], dataclasses.field(default_factory=list))
    )
    twin = dataclasses.make_dataclass(model.__name__, fields, kw_only=True)
    options = (tyro.conf.DisallowNone, tyro.conf.OmitArgPrefixes)
    parsed: Any = tyro.cli(
        twin,
        args=_completed(argv),
        prog=command,
        description=(model.__doc__ or "").split("Example:")[0],
        use_underscores=True,
        config=options,
    )
    values = dict(vars(parsed))
    for title in sections:
        values |= vars(values.pop(title))
    given = {name: values[name] for name in needed if name in required or values[name] != getattr(base, name)}
    return _validated(model, stored | given)
