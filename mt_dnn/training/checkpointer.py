"""The two models that a run keeps: last/, to resume from, and best/."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from data_utils.files import recover, replacing_folder
from data_utils.splitting.overlaps import all_fingerprints
from data_utils.tokens.fingerprints import write_fingerprints
from mt_dnn.modeling.checkpoint import write_tensors
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.folder import RunFolder
from mt_dnn.run.model_folder import write_model_folder
from mt_dnn.run.state import PROGRESS, START_FINGERPRINTS, Progress
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import TrainData

OPTIMIZER = "optimizer.safetensors"


class Checkpointer:
    """Every process calls it, and the first one writes."""

    def __init__(self, folder: RunFolder, data: TrainData, runtime: Runtime) -> None:
        self.folder, self.runtime, self._inherited = folder, runtime, data.learnt
        labelled = [split for split in data.splits if split.role == "train" and split.kind.needs_label]
        self._learnt = np.union1d(data.learnt, all_fingerprints(labelled))
        best = recover(folder.best)
        origin = ModelMetadata.read(best).origin if folder.resume_point and best.is_dir() else None
        self.best_step = min(runtime.gather(origin.step if origin else 0))  # the update that best/ is from

    def save_last(self, model: MultiTaskModel, optimizer: Mapping[str, Tensor], progress: Progress) -> None:
        with self.runtime.together():
            if self.runtime.is_main:
                with replacing_folder(self.folder.last) as scratch:
                    write_model_folder(model, self._learnt, scratch, merge=False)
                    write_tensors(optimizer, scratch / OPTIMIZER)
                    write_fingerprints(self._inherited, scratch / START_FINGERPRINTS)
                    (scratch / PROGRESS).write_text(progress.model_dump_json(), encoding="utf-8")

    def save_best(self, model: MultiTaskModel, step: int) -> None:
        with self.runtime.together():
            if self.runtime.is_main:
                with replacing_folder(self.folder.best) as scratch:
                    write_model_folder(model, self._learnt, scratch)
        self.best_step = step
