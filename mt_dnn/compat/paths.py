"""What a path in upstream's style stands for: a .pt file of upstream's, or a model of one of our runs."""

import logging
from pathlib import Path

from data_utils.errors import InputError, located
from data_utils.files import recover
from mt_dnn.run.folder import CONFIG
from mt_dnn.run.state import RESULTS, Outcome, Progress

log = logging.getLogger(__name__)

FAIRSEQ = (
    "holds RoBERTa in fairseq's layout, and that is not supported. "
    "Train from the Hugging Face model, such as FacebookAI/roberta-base."
)


def locate(checkpoint: str) -> str:
    """The checkpoint as it is, or for `model_{epoch}.pt` in one of our runs the folder that holds that model."""
    path = Path(checkpoint)
    if path.is_dir():
        _refuse_upstream_folder(path)
    if path.suffix != ".pt" or path.exists():
        return checkpoint
    if not (path.parent / CONFIG).is_file():
        raise InputError(located(path, None, "no such file. Check the path, or pass a run folder or a hub name."))
    folder = _kept_model(path)
    log.info("%s stands for %s.", path, folder)
    return str(folder)


def _refuse_upstream_folder(folder: Path) -> None:
    if any(any(folder.glob(pattern)) for pattern in (CONFIG, "*.safetensors", "*.bin")):
        return
    if (folder / "model.pt").is_file():
        raise InputError(located(folder, None, FAIRSEQ))
    if saved := sorted(folder.glob("model_*.pt")):
        raise InputError(located(folder, None, f"is a run of upstream's. Pass one of its files, such as {saved[-1]}."))


def _kept_model(path: Path) -> Path:
    run = path.parent
    progress: Progress | Outcome
    if recover(run / "last").is_dir():
        progress = Progress.read(recover(run / "last"))
        kept, epochs = {progress.step: run / "last"}, float(progress.epoch)
    elif (run / RESULTS).is_file():
        progress, kept, epochs = Outcome.read(run), {}, float("inf")
    else:
        raise InputError(located(path, None, f"no such file, and {run} has not finished an epoch. Let it finish one."))
    kept[progress.best_step] = run / "best"
    steps = {f"model_{x.epoch}_{x.step}.pt": x.step for x in progress.evaluations}
    ends = {progress.best_epoch: progress.best_step} | {x.epoch: x.step for x in progress.evaluations}
    steps |= {f"model_{epoch}.pt": step for epoch, step in ends.items() if epoch < epochs}
    if folder := kept.get(steps.get(path.name, -1)):
        return folder
    cause = (
        f"no such file, as a run keeps only two models. Pass {run} for the best, from epoch {progress.best_epoch}, "
        f"or {run / 'last'} for the last."
    )
    raise InputError(located(path, None, cause))
