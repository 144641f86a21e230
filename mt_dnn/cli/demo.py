"""The demo: the three steps on two small tasks."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from data_utils.errors import InputError
from data_utils.prepro import preprocess
from data_utils.rows.examples import labelled_examples
from data_utils.settings import Settings
from data_utils.task_loading import load_tasks
from mt_dnn.cli.flags import parse
from mt_dnn.config import TrainConfig
from mt_dnn.run.folder import CONFIG, saved_config

log = logging.getLogger(__name__)

ROWS_SHOWN = 6


class DemoConfig(Settings):
    """Preprocess two small temporal tasks, train them with ML-ALICE, and print predictions."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The encoder: a hub name or a folder."""
    output_dir: Path = Path("runs/demo")
    """The run folder. An earlier demo in it is replaced."""
    epochs: int = Field(default=4, ge=1)
    """Passes over the training data."""


def demo(argv: Sequence[str]) -> None:
    """Preprocess two small tasks, train them adversarially and print predictions."""
    config = parse(DemoConfig, "mt-dnn demo", argv)
    tasks, folder = load_tasks("demo"), config.output_dir.resolve()
    earlier = saved_config(folder) if (folder / CONFIG).is_file() else None
    if earlier and not (earlier.task_def == "demo" and (earlier.data_dir or Path()).is_relative_to(folder / "data")):
        raise InputError(f"{config.output_dir} holds a run that is not a demo. Pass another --output_dir.")
    log.info("1. Preprocessing")
    data_dir = preprocess(tasks, config.model, config.output_dir / "data", 128)

    from mt_dnn.inference.predictor import Predictor
    from mt_dnn.runtime import keep_freed_memory
    from mt_dnn.training.run import train

    keep_freed_memory()
    log.info("\n2. Training")
    result = train(
        TrainConfig(
            data_dir=data_dir,
            output_dir=config.output_dir,
            overwrite=earlier is not None,
            adv_method="ml_alice",
            learning_rate=1e-4,
            epochs=config.epochs,
        ),
        tasks,
    )
    log.info("\n3. Predictions for sentences that the model has not seen")
    predictor = Predictor.load(result.best)
    for name, task in tasks.items():
        rows = [example.parts for example in labelled_examples(Path(task.files["test"]), task)[:ROWS_SHOWN]]
        for row, prediction in zip(rows, predictor.predict(name, [row.premise for row in rows]), strict=True):
            assert isinstance(prediction.probabilities, dict)
            verdict = "right" if prediction.label == row.label else "wrong"
            log.info(
                "%-8s  %-6s %4.0f%%  %s  %s",
                name,
                prediction.label,
                100 * max(prediction.probabilities.values()),
                verdict,
                row.premise,
            )
