"""Flags from a settings model, on top of the values in a --config file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
from pydantic import ValidationError

from data_utils.errors import Faults
from data_utils.settings import Settings
from data_utils.yaml_file import YamlFile, schema_faults
from mt_dnn.run.folder import read_settings

S = TypeVar("S", bound=Settings)

_ALIASES = {"init_checkpoint": ["--model"]}


def value_of(flag: str, argv: Sequence[str]) -> str | None:
    """The last value given for a flag, ahead of parsing."""
    found = None
    for n, word in enumerate(argv):
        name, equals, value = word.partition("=")
        if name.startswith("--") and name[2:].replace("-", "_") == flag:
            found = value if equals else next(iter(argv[n + 1 : n + 2]), None)
    return found


def _validated(model: type[S], values: dict[str, Any], files: Sequence[YamlFile] = ()) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = Faults()
        for keys, message in schema_faults(error):
            file = next((file for file in reversed(files) if keys[0] in file.data), None)
            if file:
                faults.add(file.path, file.line(*keys), f"{keys[0]} {message}")
            else:
                faults.note(f"--{keys[0]} {message}")
        faults.check()
        raise


def parse(model: type[S], command: str, argv: Sequence[str], *, saved: Path | None = None, positional: str = "") -> S:
    """Flags override --config, which overrides the `saved` settings of a run that is being resumed."""
    files = [read_settings(Path(path)) for path in (saved, value_of("config", argv)) if path]
    stored = {key: value for file in files for key, value in file.data.items() if value is not None}
    required = {name: "?" for name, field in model.model_fields.items() if field.is_required() and name not in stored}
    base = _validated(model, stored | required, files)

    # A plain twin of the model parses the flags, so that the model reports all faults in their values together.
    fields: list[Any] = []
    for name, field in model.model_fields.items():
        about = tyro.conf.arg(help=" ".join((field.description or "").split()), aliases=_ALIASES.get(name))
        kind = Annotated[field.annotation, about, *([tyro.conf.Positional] if name == positional else [])]  # type: ignore[name-defined]
        fields.append(
            (name, kind) if name in required else (name, kind, dataclasses.field(default=getattr(base, name)))
        )
    about = tyro.conf.arg(help="A YAML file of these settings. Flags override it.")
    fields.append(("config", Annotated[Path | None, about], dataclasses.field(default=None)))
    twin = dataclasses.make_dataclass(model.__name__, fields, kw_only=True)
    options = (tyro.conf.DisallowNone,)
    parsed: Any = tyro.cli(
        twin, args=list(argv), prog=command, description=model.__doc__, use_underscores=True, config=options
    )
    given = {
        name: value
        for name in model.model_fields
        if (value := getattr(parsed, name)) != getattr(base, name) or name in required
    }
    return _validated(model, stored | given)
