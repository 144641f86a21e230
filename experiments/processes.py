"""New processes for the benchmarks and checks."""

import multiprocessing
from typing import Any


def process_context() -> Any:
    """Where it can, a process is forked from one that has done the imports and has not touched a GPU."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mt_dnn.api", "transformers.modeling_utils", "sklearn.metrics", "torch._dynamo"])
    return context
