"""`python -m experiments.reference`: write docs/reference.md from the models that parse each command's flags."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from data_utils.files import write_text
from data_utils.settings import Settings
from experiments.pages.sections import DOCS
from mt_dnn.cli import COMMANDS
from mt_dnn.cli.corpus import CorpusConfig
from mt_dnn.cli.demo import DemoConfig
from mt_dnn.cli.flags import named_choices
from mt_dnn.cli.models import ConvertConfig, ExportConfig, InfoConfig
from mt_dnn.cli.score import ScoreConfig
from mt_dnn.cli.timeline import TimelineConfig
from mt_dnn.config import PredictConfig, PreproConfig, TrainConfig
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.serving.settings import ServeConfig
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table, as_markdown
from mt_dnn.study.report.settings import ReportConfig
from mt_dnn.study.settings import RobustnessConfig, SweepConfig

PAGE = DOCS / "reference.md"
SETTINGS: dict[str, type[Settings]] = {
    "demo": DemoConfig,
    "fit": FitConfig,
    "corpus": CorpusConfig,
    "prepro": PreproConfig,
    "train": TrainConfig,
    "predict": PredictConfig,
    "serve": ServeConfig,
    "score": ScoreConfig,
    "timeline": TimelineConfig,
    "sweep": SweepConfig,
    "report": ReportConfig,
    "robustness": RobustnessConfig,
    "info": InfoConfig,
    "export": ExportConfig,
    "convert": ConvertConfig,
}
INTRODUCTION = (
    "`mt-dnn COMMAND --help` prints the same text. `prepro_std.py`, `train.py` and `predict.py` are the commands "
    "`prepro`, `train` and `predict`. Every command also takes `--config FILE`, a YAML file of its settings which "
    "flags override, and `--plugin FILE`. A switch such as `--calibrate` is turned off by `--no_calibrate`."
)


def _literals(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [value for part in get_args(annotation) for value in _literals(part)]


def _default(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"`{text}`" if text and value is not None else ""


def _table(model: type[Settings], names: Iterable[str]) -> Table:
    rows = [["Setting", "Default", "Meaning"]]
    for name in names:
        field = model.model_fields[name]
        meaning = re.sub(r"--\w+", r"`\g<0>`", " ".join((field.description or "").split()))
        if choices := named_choices(model, name) or _literals(field.annotation):
            meaning += f" Values: {', '.join(f'`{choice}`' for choice in choices)}."
        default = "required" if field.is_required() else _default(field.get_default(call_default_factory=True))
        rows.append([f"`{name}`" if name == model.positional else f"`--{name}`", default, meaning])
    return Table(rows, text_columns=3)


def _command(name: str, model: type[Settings]) -> Iterator[Block]:
    yield Heading(2, f"mt-dnn {name}")
    yield Paragraph((model.__doc__ or "").split("Example:")[0])
    left = list(model.model_fields)
    for title, group in model.sections.items():
        yield Heading(3, f"{name}: {title}")
        yield _table(model, [setting for setting in group.model_fields if setting in left])
        left = [setting for setting in left if setting not in group.model_fields]
    if left:
        yield _table(model, left)


def reference() -> str:
    blocks = [block for name in COMMANDS for block in _command(name, SETTINGS[name])]
    return as_markdown([Heading(1, "Reference of commands and settings"), Paragraph(INTRODUCTION), *blocks])


if __name__ == "__main__":
    write_text(PAGE, reference())
