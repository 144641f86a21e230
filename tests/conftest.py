import gc
import os
import platform
from functools import cache, partial
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models only lose time to threads
os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")  # also while they load
if platform.machine().lower() in ("x86_64", "amd64"):
    # The same kernels on every CPU, in subprocesses too. So `auto` trains in fp32, unless a test uses `bf16_cpu`.
    os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")

from tests.support.helpers import Outcome, write_tasks, write_tiny_model
from tests.support.loading import load_once
from tests.support.plugins import forget

os.fsync = lambda _: None  # it guards against a power cut, which no test makes, and waits for the disk
gc.set_threshold(200_000)  # or the collector keeps walking the objects of torch and transformers

LAYERS = {
    **dict.fromkeys(["adversarial", "compat", "modeling", "test_gpu"], 3),
    **dict.fromkeys(["end_to_end", "export", "inference", "training", "test_exports", "test_robustness"], 2),
}


def pytest_addoption(parser):
    parser.addoption("--gpu_device", default="cuda", help="where `-m gpu` runs; cpu only shows that those tests work")


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # the other tests, and the processes that they start, stay on the CPU
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_modifyitems(items):
    """The tests that fork come first. So one worker gets them all, and only it starts a server to fork from."""
    items.sort(key=lambda item: not item.get_closest_marker("forks"))
    gc.freeze()


@pytest.fixture
def gpu(request):
    import torch

    if request.config.option.gpu_device == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device, and `-m gpu`")
    return torch.device("cuda", 0)


@pytest.fixture
def bf16_cpu(monkeypatch):
    """As if this CPU had instructions for bf16."""
    monkeypatch.setattr("mt_dnn.runtime.cpu_has_bf16", lambda: True)


@pytest.fixture(autouse=True)
def no_plugins_left():
    yield
    forget()


@pytest.fixture(autouse=True, scope="session")
def usual_executor():
    """What users get. Here sweeps run inline unless a test names it, as a process spends seconds on imports."""
    from mt_dnn.study.settings import SweepConfig

    field = SweepConfig.model_fields["executor"]
    usual, field.default = field.default, "inline"
    SweepConfig.model_rebuild(force=True)
    return usual


@pytest.fixture(scope="session")
def deep(tmp_path_factory):
    """`deep("bert")` is the folder of a tiny random model of that family, with a first, a middle and a last layer."""
    folders = []

    @cache
    def folder(family="roberta", **changes):
        folders.append(write_tiny_model(tmp_path_factory.mktemp("models") / f"tiny-{family}", family, **changes))
        return folders[-1]

    with pytest.MonkeyPatch.context() as patch:
        load_once(patch, folders)
        yield folder


@pytest.fixture(scope="module")
def tiny(deep, request):
    """The same with the `LAYERS` of the test's file or folder, or else with one, as each layer costs time."""
    return partial(deep, num_hidden_layers=LAYERS.get(request.path.stem) or LAYERS.get(request.path.parent.name, 1))


@pytest.fixture(scope="module")
def apt(tiny):
    """A tiny model that learns the task `lasts` from 48 rows in 12 epochs, at a rate of 5e-3 and without dropout."""
    return tiny(initializer_range=0.05)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run an `mt-dnn` command in `tmp_path`. It must succeed, or with `fails=True` end in one message."""
    from mt_dnn.cli import main

    monkeypatch.chdir(tmp_path)

    def command(*args, fails=False):
        capsys.readouterr()
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        outcome = Outcome(status, *capsys.readouterr())
        assert bool(status) == fails, outcome.text
        assert "Traceback" not in outcome.text
        return outcome

    return command


@pytest.fixture(scope="session")
def shared():
    """The folder with the real benchmarks (`data/`) and upstream's samples (`mtdnn-samples/`)."""
    if not os.environ.get("MT_DNN_TEST_DATA"):
        pytest.skip("MT_DNN_TEST_DATA is not set")
    return Path(os.environ["MT_DNN_TEST_DATA"]).resolve()


@pytest.fixture
def train(run, tiny, tmp_path):
    """`train("lasts,order", *flags)` trains the tiny RoBERTa on those of `helpers.TASKS`, into `tmp_path / out`."""

    def command(names, *flags, out="run", model=None, rows=(24, 7, 5), fails=False):
        if not (tmp_path / "data/tasks.yml").exists():
            write_tasks(tmp_path / "data", rows=rows)
        settings = ["--task_def", "data/tasks.yml", "--train_datasets", names, "--init_checkpoint", model or tiny()]
        defaults = ["--epochs", 1, "--batch_size", 8, "--learning_rate", 3e-3]
        return run("train", *settings, "--output_dir", out, *defaults, *flags, fails=fails)

    return command


@pytest.fixture
def preprocess(run, tiny, tmp_path):
    """`preprocess(*flags)` writes the JSON lines of the tasks that `train` reads, into data/tiny-roberta."""

    def command(*flags, model=None):
        if not (tmp_path / "data/tasks.yml").exists():
            write_tasks(tmp_path / "data")
        return run("prepro", "--task_def", "data/tasks.yml", "--model", model or tiny(), *flags)

    return command
