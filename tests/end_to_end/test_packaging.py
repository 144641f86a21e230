import shutil
import zipfile

from tests.support.helpers import ROOT, python


def test_the_wheel_runs_the_demo_from_another_folder(tiny, tmp_path):
    source = tmp_path / "source"
    for name in ("mt_dnn", "data_utils", "task_defs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    shipped = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    built = python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source, cwd=tmp_path)
    assert built.status == 0, built.text
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == shipped
        wheel.extractall(tmp_path / "site")

    (tmp_path / "elsewhere").mkdir()
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path / "site")!r})
from importlib.metadata import entry_points
import mt_dnn
assert "site" in mt_dnn.__file__
main = entry_points(group="console_scripts")["mt-dnn"].load()
sys.exit(max(main(["demo", "--model", {str(tiny())!r}, "--epochs", "1"]) for _ in range(2)))
"""
    outcome = python("-c", script, cwd=tmp_path / "elsewhere")
    assert outcome.status == 0, outcome.text
    assert outcome.out.count("<e2>") == 12
