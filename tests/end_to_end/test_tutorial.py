import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, read_csv, read_json, write_bundled_tasks

SCRIPTS = {"prepro_std.py": "prepro", "train.py": "train", "predict.py": "predict"}


@pytest.mark.slow
def test_the_tutorials_commands_run(run, tiny):
    """On a tiny model, and on made-up rows in place of the downloads."""
    shutil.copytree(tiny(), "tiny")
    write_bundled_tasks(Path("data"))
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("\\\n", "")
    for line in script.replace("sentence-transformers/all-MiniLM-L6-v2", "tiny").splitlines():
        _, command, *flags = shlex.split(line)
        if command != "corpus":
            run(SCRIPTS.get(command, command), *flags)
    assert set(read_json("runs/tutorial/best/mt_dnn.json")["tasks"]) == {"timeml", "cosmosqa"}
    assert {row["prediction"] for row in read_csv("timeml.csv")} <= {"no", "yes"}
    assert "GroupF1" in read_json("zero_shot.json")["metrics"] and Path("report/report.html").is_file()
