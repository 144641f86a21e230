"""Training from Python."""

from mt_dnn.compat.flags import Flags
from mt_dnn.compat.training import settled, starting_folder
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import console_unless_configured
from mt_dnn.training import trainer
from mt_dnn.training.data import chosen_tasks


def train(config: TrainConfig) -> trainer.TrainResult:
    """Train as `train.py` does. Bad settings or data raise `InputError`.

    Example:
        >>> import mt_dnn
        >>> model = "sentence-transformers/all-MiniLM-L6-v2"
        >>> config = mt_dnn.TrainConfig(task_def="demo", init_checkpoint=model, epochs=1, output_dir="runs/first")
        >>> result = mt_dnn.train(config)
    """
    with console_unless_configured():
        config = settled(config, chosen_tasks(config)[0], Flags())
        with starting_folder(config, Flags()) as start:
            return trainer.train(config, start)
