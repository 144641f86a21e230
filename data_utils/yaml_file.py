"""Reading YAML settings so that every error can be given its line.

Scalars stay text and the schema converts them, because PyYAML alone reads `yes` as a boolean, `007` as 7 and
`1e-5` as text, and keeps the last of two equal keys without a word.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from data_utils.errors import Errors, InputError, located
from data_utils.tables import read_text

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000  # with aliases expanded

KeyPath = tuple[str | int, ...]

_PATH_KEY = re.compile(r"(^|/)(files/[^/]+|\w+_(dir|logdir|def|file)|\w*checkpoint|model|input|output|gold)$")
_BACKSLASH = "Within double quotes, a backslash starts an escape. Write a Windows path in single quotes, or with /."


@dataclass
class YamlFile:
    path: Path
    data: dict[str, Any]
    lines: dict[KeyPath, int]

    def line(self, *keys: str | int) -> int | None:
        """The line of a key, or of the nearest one around it that the file has."""
        return next((self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), None)


class _Converter:
    def __init__(self, path: Path, errors_under: Callable[[KeyPath], Errors]) -> None:
        self.path, self.errors_under = path, errors_under
        self.lines: dict[KeyPath, int] = {}
        self.values = 0

    def convert(self, node: yaml.Node, keys: KeyPath, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            cause = f"more than {MAX_DEPTH} levels or {MAX_VALUES:,} values once aliases are expanded. Simplify it."
            raise InputError(located(self.path, node.start_mark.line + 1, cause))
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise InputError(located(self.path, node.start_mark.line + 1, "YAML tags are not read. Remove the tag."))
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*keys, n), depth + 1) for n, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth + 1)
        escaped = isinstance(node, yaml.ScalarNode) and node.style == '"' and not node.value.isprintable()
        if escaped and _PATH_KEY.search("/".join(map(str, keys))):
            cause = f"the path reads as {node.value!r:.80}, with a control character in it. {_BACKSLASH}"
            self.errors_under(keys).add(self.path, node.start_mark.line + 1, cause)
        in_list = bool(keys) and isinstance(keys[-1], int)  # where `null` is a label like any other
        return None if node.tag.endswith(":null") and not in_list else node.value

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        errors = self.errors_under(keys)
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                errors.add(self.path, line, "a key must be a name. Put quotes around text that holds { or [.")
            elif key.tag.endswith(":merge"):
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self.convert(part, keys, depth)
                    if isinstance(inherited, dict):
                        merged = inherited | merged
                    else:
                        errors.add(self.path, line, "`<<` merges a mapping. Give it the alias of one.")
            elif key.value in own:
                if self.convert(value, (*keys, key.value), depth) != own[key.value]:
                    first = self.lines[(*keys, key.value)]
                    errors.add(self.path, line, f"{key.value!r} is already set on line {first}. Remove one of them.")
            else:
                self.lines[(*keys, key.value)] = line
                own[key.value] = self.convert(value, (*keys, key.value), depth)
        return merged | own


def read_yaml(path: Path, errors: Errors, errors_of: Callable[[str], Errors] | None = None) -> YamlFile:
    """Read a file that holds one mapping. `errors_of` may name another collector for those below a top-level key."""
    text = read_text(path, MAX_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):  # composing recurses, so the depth is checked first
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InputError(located(path, None, f"nested more than {MAX_DEPTH} levels deep. Simplify it."))
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        remedy = "Indent with spaces, not tabs." if "'\\t'" in str(error) else "Check the indentation and brackets."
        if "escape" in str(error.problem):
            remedy = _BACKSLASH
        raise InputError(located(path, line, f"not valid YAML ({error.problem}). {remedy}")) from None
    except yaml.YAMLError:
        raise InputError(located(path, None, "not valid YAML (it holds control characters). Remove them.")) from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(located(path, None, "holds no settings. Write them as `name: value` lines."))
    converter = _Converter(path, lambda keys: errors_of(str(keys[0])) if keys and errors_of else errors)
    return YamlFile(path, converter.convert(root, (), 0), converter.lines)


def schema_errors(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    """Each of pydantic's complaints as the key that it is about and a sentence."""
    for found in error.errors():
        if found["type"] == "missing":
            yield found["loc"], "is missing. Add it."
        elif found["type"] == "extra_forbidden":
            yield found["loc"], "is not a known setting. Remove it or check its spelling."
        elif found["type"] == "value_error":
            yield found["loc"], found["msg"].removeprefix("Value error, ")
        else:
            wanted = found["msg"].split(", unable to")[0].replace("Input should", "It should")
            yield found["loc"], f"cannot be {found['input']!r:.80}. {wanted}."
