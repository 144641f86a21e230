"""What users stored with each release opens, resumes and predicts as it did then."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, read_json, read_lines

RELEASES = ROOT / "tests/release"
CASES = [(path.parent.name, case) for path in sorted(RELEASES.glob("*/expected.json")) for case in read_json(path)]


def leaves(value, place=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*place, key))
    else:
        yield place, value


@pytest.mark.slow
@pytest.mark.parametrize(("release", "case"), CASES)
def test_a_releases_files_open_resume_and_predict_the_same(release, case, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES / release, tmp_path / "copy"))
    found = json.loads(json.dumps(runpy.run_path("program.py")[case]()))
    expected = read_json("expected.json")[case]
    near = {place: pytest.approx(x, rel=1e-3, abs=1e-4) if isinstance(x, float) else x for place, x in leaves(expected)}
    assert dict(leaves(found)) == near


@pytest.mark.slow
def test_a_stopped_run_resumes_though_its_rows_are_preprocessed_again(run):
    shutil.copytree(RELEASES / "af41445", ".", dirs_exist_ok=True)
    shutil.rmtree("data/tiny")
    config = Path("stopped/config.yml")
    config.write_text(config.read_text().replace("data_dir: /moved/data/tiny", "data_dir: null"))
    paths = ["--task_def", "data/tasks.yml", "--root_dir", "data"]
    config.write_text(config.read_text().replace("init_checkpoint: null", "init_checkpoint: /moved/tiny"))
    run("train", "--resume", "--output_dir", "stopped", *paths, "--model", "tiny")
    losses = [line["loss"] for line in read_lines("stopped/metrics.jsonl")]
    assert losses == pytest.approx(read_json("expected.json")["resumed"]["losses"], rel=1e-3)
