"""Our RoBERTa-base scores beside the papers'."""

from collections.abc import Iterator

from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.study.report.comparison import Comparison, System, comparisons
from mt_dnn.study.report.document import Block, Heading, Table
from mt_dnn.study.report.page import figure, summary
from mt_dnn.study.report.published import TABLES, PaperTable
from mt_dnn.study.results import Run

WITHOUT_DATA = ("storycloze", "mavenere")


def like_the_papers(runs: list[Run]) -> list[Comparison]:
    """RoBERTa-base, fully fine-tuned on one task and scored on test."""
    own = [run for run in runs if run.encoder == DEFAULT_MODEL and "+" not in run.trained_on]
    own = [run for run in own if not run.settings.get("lora_rank")]
    return comparisons([run for run in own if any(score.split == "test" for score in run.scores)], None)


def _shares(system: System) -> bool:
    return bool(system.runs[0].settings.get("shared_context"))


def mark(system: System) -> str:
    return " ‡" if _shares(system) else ""


def evidence(found: list[Comparison], table: PaperTable, task: str, method: str) -> list[tuple[Comparison, System]]:
    """Systems with more seeds come first, and among equals those that read row by row as the papers do."""
    wanted = (task, method, table.zero_shot)
    own = [
        (comparison, x) for comparison in found for x in comparison.systems if (x.task, x.name, x.zero_shot) == wanted
    ]
    return sorted(own, key=lambda pair: (-len(pair[1].runs), _shares(pair[1])))


def paper_tables(found: list[Comparison]) -> Iterator[Block]:
    for table in TABLES:
        rows = [["Method", *(f"{task} {metric}" for task, metric in table.columns)]]
        for name, method in table.methods.items():
            for split, label in {"test": name, "debiased_test": f"{name}, ours with `--debias`"}.items():
                ours = [_cell(evidence(found, table, x, method), split, metric) for x, metric in table.columns]
                if split == "test" or any(ours):
                    cells = (
                        f"{figure(table.figures(name, task)[metric])} / "
                        + (own or ("no data" if task in WITHOUT_DATA else "not run"))
                        for (task, metric), own in zip(table.columns, ours, strict=True)
                    )
                    rows.append([label, *cells])
        yield Heading(3, f"{table.title} (zero-shot from CosmosQA)" if table.zero_shot else table.title)
        yield Table(rows)


def _cell(systems: list[tuple[Comparison, System]], split: str, metric: str) -> str:
    """The score of the first system that has one."""
    for _, system in systems:
        if values := system.values(split, metric):
            return summary(values) + mark(system)
    return ""
