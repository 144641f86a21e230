"""`python -m experiments.run RECIPE`: `mt-dnn sweep`, with this folder's recipes by name."""

import sys
from functools import partial
from pathlib import Path

from data_utils.errors import InputError, one_of
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.cli.study import run_sweep
from mt_dnn.study.settings import SweepConfig

RECIPES = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yml"))}


def run(argv: list[str]) -> None:
    config = parse(SweepConfig, "python -m experiments.run", argv)
    path = Path(config.recipe) if Path(config.recipe).is_file() else RECIPES.get(config.recipe)
    if path is None:
        raise InputError(f"{config.recipe} is neither a file nor a recipe's name. {one_of(config.recipe, RECIPES)}")
    run_sweep(config.model_copy(update={"recipe": str(path)}))


if __name__ == "__main__":
    sys.exit(guarded(partial(run, sys.argv[1:])))
