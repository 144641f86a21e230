"""Stored weights: damage, permissions, and which of a run's models is opened."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from safetensors.torch import save_file

from tests.support.helpers import weights

PREDICT = ("predict", "--checkpoint", "run", "--input", "data/lasts_dev.tsv")
posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes")


@pytest.mark.slow
def test_one_changed_bit_is_refused_and_weights_without_a_checksum_load(train, run):
    train("lasts")
    expected, stored = run(*PREDICT).out, weights("run/best")
    for name, command in (
        ("best/model.safetensors", PREDICT),
        ("last/optimizer.safetensors", ("train", "--resume", "--output_dir", "run")),
    ):
        content = bytearray(Path("run", name).read_bytes())
        content[-1000] ^= 1
        Path("run", name).write_bytes(content)
        assert f"{Path(name)}: damaged: its content does not match its checksum" in run(*command, fails=True).err
    save_file(stored, "run/best/model.safetensors")
    assert run(*PREDICT).out == expected


def test_the_last_model_is_not_served_for_a_missing_best(train, run):
    train("lasts")
    shutil.rmtree("run/best")
    assert f"or pass {Path('run/last')} for its last weights" in run(*PREDICT, fails=True).err
    run(*PREDICT, "--checkpoint", "run/last")


@posix
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_files_follow_the_umask(train, run, umask):
    before = os.umask(umask)
    try:
        train("lasts")
        run("export", "--checkpoint", "run", "--output_dir", "out")
    finally:
        os.umask(before)
    files = [*Path("run").glob("*st/*"), *Path("out").iterdir()]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o666 & ~umask}
    assert Path("out").stat().st_mode & 0o777 == 0o777 & ~umask


@contextmanager
def as_a_plain_user():
    """Root may read any file."""
    before = os.geteuid()
    os.seteuid(before or 65534)
    try:
        yield
    finally:
        os.seteuid(before)


@posix
def test_unreadable_weights_are_not_called_missing(train, run, tiny):
    from mt_dnn.modeling.encoder import load_encoder

    train("lasts")
    run(*PREDICT)  # with the imports done
    shutil.copytree(tiny(), "encoder")
    for path in (Path(), *Path().rglob("*")):
        path.chmod(0 if path.name == "model.safetensors" else 0o755)
    with as_a_plain_user():
        assert "model.safetensors: Permission denied" in run(*PREDICT, fails=True).err
        with pytest.raises(PermissionError):
            load_encoder("encoder")
