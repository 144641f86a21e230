"""The timeline command."""

import datetime
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from data_utils.errors import InputError, located
from data_utils.files import refuse_overwriting, write_text
from data_utils.settings import Encoding, Settings
from data_utils.tables import as_text, check_writable, delimited_line, printable, read_text, table_writer
from mt_dnn.cli.flags import parse
from mt_dnn.console.logs import logging_to_console
from mt_dnn.hardware import Device, PredictionPrecision

log = logging.getLogger(__name__)


class TimelineConfig(Settings):
    """Put the events of a text in order of time, with their dates."""

    checkpoint: str = "checkpoint"
    """A model that was trained with --task_def timeline: a run folder, a model folder or a hub name."""
    input: Path
    """A plain text file, in English."""
    date: datetime.date | None = None
    """The day on which the text was written, for "Tuesday" and "last year". Unset: its dateline, if it has one."""
    encoding: Encoding | None = None
    """The text's encoding, such as cp1252. Unset: it is detected."""
    output: Path | None = None
    """The file to write: .json, .html, or a table (.csv, .tsv, .xlsx, .parquet). Unset: the table is printed."""
    device: Device = "auto"
    """auto uses CUDA when it is present."""
    precision: PredictionPrecision = "auto"
    """As for predict.py."""


def timeline(argv: Sequence[str]) -> None:
    """Put the events of a text in order of time, with their dates."""
    config = parse(TimelineConfig, "mt-dnn timeline", argv)
    output, form = config.output, config.output.suffix.lower() if config.output else ""
    if not config.input.is_file():
        raise InputError(f"--input {config.input} is not a file. Check the path.")
    refuse_overwriting([config.input], [output])
    if output and form not in (".html", ".htm"):
        check_writable(output)

    from mt_dnn.timelines import page, reading, table
    from mt_dnn.timelines.heads import load_model

    text = read_text(config.input, 4 * reading.MOST_CHARACTERS, config.encoding) if config.input.stat().st_size else ""
    if len(text) > reading.MOST_CHARACTERS:
        raise InputError(located(config.input, None, f"has over {reading.MOST_CHARACTERS:,} characters. Divide it."))
    with logging_to_console(all_to_stderr=output is None):
        found = reading.timeline(load_model(config.checkpoint, config.device, config.precision), text, config.date)
        if output is None:
            for row in (list[object](table.COLUMNS), *table.rows(found)):
                print(delimited_line([printable(as_text(cell)) for cell in row], "\t"))
        elif form == ".json":
            write_text(output, json.dumps(found.as_json(), indent=1, ensure_ascii=False) + "\n")
        elif form in (".html", ".htm"):
            page.write_page(text, found, config.input.name, output)
        else:
            with table_writer(output, table.COLUMNS) as write:
                for cells in table.rows(found):
                    write(cells)
        said = table.summary(found) if text.strip() else "it holds no text"
        log.info("%s: %s.%s", config.input, said, f" Wrote {output}" if output else "")
