"""The command. It imports only the standard library until it knows that the rest is there."""

import re
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

_MODULES = {"scikit-learn": "sklearn", "PyYAML": "yaml", "huggingface-hub": "huggingface_hub", "protobuf": "google"}
_NOT_USED = {"defusedxml", "matplotlib", "openpyxl", "pooch", "pyarrow", "sentencepiece", "sentencex"}
_NOT_USED |= {"python-dateutil", "submitit", "text2num"}


def missing_packages() -> list[str]:
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = [re.split(r"[^\w-]", requirement)[0] for requirement in [*project["dependencies"], "pytest"]]
    return [name for name in names if name not in _NOT_USED and not find_spec(_MODULES.get(name, name))]


def main(argv: list[str]) -> int:
    if missing := missing_packages():
        print(f"The check needs packages that are not installed. Run: pip install {' '.join(missing)}", file=sys.stderr)
        return 1

    from experiments.gpu_check.check import check
    from mt_dnn.cli.guard import guarded

    return guarded(lambda: check(argv))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
