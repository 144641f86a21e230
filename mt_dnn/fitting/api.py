"""`mt-dnn fit` from Python."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from data_utils.errors import InputError
from data_utils.rows.in_memory import RowErrors, table_from
from data_utils.yaml_file import schema_errors
from mt_dnn.console.logs import console_unless_configured
from mt_dnn.fitting.run import fit_dataset, fit_file, named_columns
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.fitting.tagged import read_dataset
from mt_dnn.inference.predictor import Predictor


class FitResult(NamedTuple):
    """`scores[task][system][metric]` are estimates from rows that the system did not learn from.

    The system `model` is the one that was kept, and `low` and `high` are the ends of its 95% interval. `with typos` has
    its scores on the same rows, mistyped.

    Example:
        >>> scores = fitted.scores["topic"]
        >>> lead = scores["model"]["F1MAC"] - scores["TF-IDF"]["F1MAC"]
        >>> (answer,) = fitted.predictor.predict("topic", "Why this second charge?")
    """

    predictor: Predictor
    scores: dict[str, dict[str, dict[str, float]]]


def fit(data: Any, label: str | Sequence[str] = (), **settings: Any) -> FitResult:
    """Learn a column as `mt-dnn fit` does, from a path, a DataFrame, a list of dicts or a Hugging Face dataset.

    `settings` are that command's flags. Without `output_dir`, nothing stays on disk.

    Example:
        >>> topics = {"billing": "I was charged {} times", "outage": "The site has been down for {} hours"}
        >>> rows = [{"text": text.format(n), "topic": topic} for topic, text in topics.items() for n in range(2, 8)]
        >>> fitted = mt_dnn.fit(rows, "topic", model="sentence-transformers/all-MiniLM-L6-v2")
    """
    is_path = isinstance(data, str | os.PathLike)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, console_unless_configured():
        given = {"output_dir": scratch} | {
            key: os.fspath(x) if isinstance(x, Path) else x for key, x in settings.items()
        }
        try:
            config = FitConfig.model_validate(given | {"file": data if is_path else "data", "label": label})
        except ValidationError as error:
            raise InputError(" ".join(f"{keys[0]} {message}" for keys, message in schema_errors(error))) from None
        if is_path:
            return FitResult(*fit_file(config))
        index = data.index.tolist() if hasattr(data, "itertuples") else ()  # of a pandas DataFrame
        table = table_from(data, "data", named_columns(config))
        return FitResult(*fit_dataset(lambda: read_dataset(table, config, RowErrors(), index, None), config))
