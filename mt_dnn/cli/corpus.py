"""The corpus command."""

import logging
from collections.abc import Sequence
from pathlib import Path

from data_utils.settings import Settings
from mt_dnn.cli.flags import parse

log = logging.getLogger(__name__)


class CorpusConfig(Settings):
    """Turn a published benchmark into canonical TSV files."""

    positional = "name"

    name: str
    """mctaco, timeml, matres, matres2, tbdense, events, tea, storycloze, mavenere or cosmosqa."""
    root_dir: Path = Path("data")
    """Gets {name}_{split}.tsv."""
    source: Path | None = None
    """A folder that holds the published files, at any depth. Unset, they are downloaded."""
    normalize_durations: bool = False
    """For mctaco: rewrite durations in their natural unit, so that 120 minutes becomes 2 hours."""


def corpus(argv: Sequence[str]) -> None:
    """Turn a published benchmark into canonical TSV files."""
    config = parse(CorpusConfig, "mt-dnn corpus", argv)

    from data_utils.corpora import write_corpus

    log.info(
        "%s", write_corpus(config.name, config.root_dir, config.source, normalize_durations=config.normalize_durations)
    )
