"""An ONNX export's model, run by ONNX Runtime on the CPU."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import shorten

import numpy as np
import onnxruntime

from data_utils.errors import InputError, located
from data_utils.tasks.base import Outputs, Record, sequences
from data_utils.tokens.batches import by_length
from data_utils.tokens.contexts import Contexts
from mt_dnn.hardware import PredictionHardware
from mt_dnn.inference.backend import Backend, Finished, Results
from mt_dnn.modeling.onnx_folder import GRAPH, OWN_GRAPH, graph_inputs, is_former_export, read_export

TOKENS_PER_BATCH = 512
MOST_PADDING = 32  # tokens in a batch. More cost more than another pass does


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")  # as torch does. 0 is a thread for each core
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls, the cores are the program's
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    slower = ["SkipLayerNormFusion"]  # its kernel takes five times as long as the two that it replaces
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)
    except Exception as error:  # ONNX Runtime has a type for each cause
        cause = f"cannot be loaded ({shorten(str(error), 200)}). Copy the whole folder, or export again."
        raise InputError(located(graph, None, cause)) from None


def _precision(session: onnxruntime.InferenceSession) -> str:
    about = session.get_modelmeta()
    if about.producer_name == "onnx.quantize":  # as an earlier release left it
        return "int8"
    return str(about.custom_metadata_map.get("precision", "fp32"))


class OnnxBackend(Backend):
    def __init__(self, folder: Path, hardware: PredictionHardware) -> None:
        if hardware.device not in ("auto", "cpu"):
            raise InputError(f"{folder} is an ONNX export, which runs on the CPU. For a GPU, pass its model folder.")
        self._folder, self._hardware, self._has_vectors = folder, hardware, not is_former_export(folder)
        metadata, tokenizer = read_export(folder)
        self._session = open_session(folder / (OWN_GRAPH if self._has_vectors else GRAPH))
        precision = _precision(self._session)
        if hardware.fp16 or hardware.precision not in ("auto", "fast", precision):
            raise InputError(f"{folder} was exported in {precision}. Leave out the precision, or export it again.")
        super().__init__(metadata, tokenizer, f"ONNX Runtime, {precision}")

    def _by_length(self, records: Sequence[Record]) -> list[list[int]]:
        budget = self._hardware.tokens_per_batch_eval or TOKENS_PER_BATCH
        return by_length(records, budget, self._hardware.batch_size_eval, MOST_PADDING)

    def _run_batches(self, task: str, windows: Sequence[Record], vectors: bool) -> Iterator[Finished]:
        if vectors and not self._has_vectors:
            raise InputError(f"{self._folder} is an export of an earlier release, and has no vectors. Export again.")
        kind = self.kinds[task]
        if kind.task.shared_context:
            batches = Contexts(kind.task, self.tokenizer).packs(windows, self._hardware.batch_size_eval)
        else:
            batches = self._by_length(windows)
        for rows in batches:
            records, results, start = [windows[n] for n in rows], Results([], []), 0
            logits, *read = self._session.run(None, graph_inputs(records, self.tokenizer, kind.task))
            for record in records:
                lines = slice(start, start := start + len(sequences(record)))
                results.outputs.append(kind.from_export(record, logits[lines]))
                if vectors:
                    results.vectors.append(read[0][lines].sum(0))
            yield rows, results

    def embed(self, records: Sequence[Record]) -> Outputs:
        if self.kinds:
            raise InputError(f"{self._folder} is the export of a task. To embed texts, export without --task.")
        vectors = np.zeros((len(records), self._session.get_outputs()[0].shape[-1]), np.float32)
        for rows in self._by_length(records):
            inputs = graph_inputs([records[n] for n in rows], self.tokenizer, None)
            hidden, mask = self._session.run(None, inputs)[0], inputs["attention_mask"]
            vectors[rows] = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
        return vectors

    def save(self, folder: Path) -> None:
        shutil.copytree(self._folder, folder, dirs_exist_ok=True)
