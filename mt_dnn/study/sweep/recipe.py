"""Reading a recipe: the grid of tasks, methods, settings and seeds that a sweep runs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from data_utils import hub
from data_utils.errors import Errors, InputError, located, one_of
from data_utils.files import check_version, sha256
from data_utils.migration import FORMER_ATTACK_STEPS
from data_utils.rows.examples import labelled_examples
from data_utils.rows.zero_shot import ZeroShotTask, can_be_asked, too_few_to_debias
from data_utils.settings import Settings
from data_utils.sources import sources
from data_utils.task_checks import contradictions
from data_utils.task_loading import comma_list, load_tasks, pick_task
from data_utils.tasks.definition import NAME, Names, TaskDef, split_role
from data_utils.tokens.tokenizer import model_source
from data_utils.yaml_file import KeyPath, YamlFile, read_yaml, schema_errors
from mt_dnn.adversarial.methods import resolve, unused_settings
from mt_dnn.config import TrainConfig
from mt_dnn.plugins import unknown_names
from mt_dnn.study.results import Results
from mt_dnn.study.settings import Attacks, FinalEvaluation, SweepConfig
from mt_dnn.study.sweep.keys import fingerprint, former_key, run_key
from mt_dnn.study.sweep.plan import TASK_KEYS, Candidate, Group, Plan

FORMAT_VERSION = 1
MOST_CANDIDATES = 10_000

_SET_BY_SWEEP = {
    *("seed", "train_datasets", "data_dir", "root_dir", "output_dir"),
    *("resume", "overwrite", "score_test", "log_file"),
}

Block = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]
Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**63)]],
    BeforeValidator(lambda value: list(dict.fromkeys(comma_list(value) if isinstance(value, str) else value))),
    Field(min_length=1),
]


def _as_blocks(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return {str(name): {} for name in names} if isinstance(names, list) else value


class Recipe(Settings):
    about: str = ""
    test: bool = True
    keep_weights: bool = True
    zero_shot: Names = Field(default_factory=list)
    debias: bool = False
    robustness: Attacks | None = None
    task_def: str | None = None
    tasks: Annotated[dict[str, Block], BeforeValidator(_as_blocks)] = Field(min_length=1)
    methods: dict[str, Block] = Field(min_length=1)
    settings: Block = Field(default_factory=dict)
    seeds: Seeds = Field(default_factory=lambda: [1, 2, 3])
    search_seeds: int = Field(default=1, ge=1)


def _select(names: Collection[str], wanted: str | None, flag: str) -> list[str]:
    for name in comma_list(wanted):
        if name not in names:
            raise InputError(f"{flag} names {name!r}, which the recipe lacks. {one_of(name, names)}")
    return [name for name in names if not wanted or name in comma_list(wanted)]


def _seeds(value: object, where: str) -> list[int]:
    try:
        return TypeAdapter(Seeds).validate_python(value)
    except (ValidationError, TypeError):
        raise InputError(f"{where} cannot be {value!r:.80}. Give whole numbers from 0, as in 1,2,3.") from None


def _model_checksums(name: str | None) -> list[str]:
    """Of a model's weights, if it is on disk and not on the hub."""
    path = Path(model_source(name)) if name else None
    files = [path, *path.glob("*.safetensors"), *path.glob("*.bin")] if path else []
    return sorted(sha256(file) for file in files if file.is_file())


def _check_adversary(candidate: Candidate, own: Collection[str]) -> None:
    """Shared adversarial settings may pass over a baseline, but a method's `own` must have an adversary."""
    config = candidate.config()
    given = sorted(unused_settings(config, None) & {*own})
    if given and not config.adv_method and not any(resolve(config.for_task(x)) for x in candidate.tasks.values()):
        raise InputError(f"it sets `{given[0]}`, but names no adversary. Add `adv_method`, such as alice.")


def read_plan(config: SweepConfig) -> Plan:
    path, errors = Path(config.recipe), Errors()
    if not path.is_file():
        raise InputError(f"the recipe {path} is not a file. Check the path; docs/experiments.md has the format.")
    file = read_yaml(path, errors)
    check_version(path, file.data.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    try:
        recipe = Recipe.model_validate({key: value for key, value in file.data.items() if value is not None})
    except ValidationError as error:
        for keys, message in schema_errors(error):
            errors.add(path, file.line(*keys), f"{'.'.join(map(str, keys))} {message}")
    errors.check()
    return _Planner(file, recipe, config).plan()


class _Planner:
    def __init__(self, file: YamlFile, recipe: Recipe, config: SweepConfig) -> None:
        self.file, self.recipe, self.config = file, recipe, config
        self.errors, self.missing = Errors(), Errors()
        self.with_dev: set[str] = set()
        self.has_former_runs = False
        self.runs = Results(config.results or config.output_dir).read()
        begun = [path.name for path in (config.output_dir / file.path.stem).glob("*")]
        self.stored_keys = {name.rpartition("-seed")[0] for name in (*self.runs, *begun)}
        self._model_checksums = cache(_model_checksums)
        for pair in config.set:
            if "=" not in pair:
                raise InputError(f"--set {pair} has no value. Write it like epochs=3.")
        self.overrides = dict(pair.split("=", 1) for pair in config.set)
        named = dict.fromkeys([*(name for entry in recipe.tasks for name in comma_list(entry)), *recipe.zero_shot])
        self.kept = _select(named, config.tasks, "--tasks")
        parts = comma_list(recipe.task_def) or self.kept
        spec = ",".join(str(beside) if (beside := file.path.parent / x).is_file() else x for x in parts)
        defined = load_tasks(spec, self.kept, unknown_names)
        self.defined = {name: defined[pick_task(name, defined, spec)] for name in self.kept}

    def plan(self) -> Plan:
        recipe = self.recipe
        entries = {entry: comma_list(entry) for entry in recipe.tasks if {*comma_list(entry)} <= {*self.kept}}
        if not entries:
            raise InputError(f"--tasks leaves nothing to train. Add one of: {'; '.join(recipe.tasks)}.")
        groups = []
        for entry, names in entries.items():
            checksums = [checksum for name in names for checksum in self._checksums(name)]
            methods = _select(recipe.methods, self.config.methods, "--methods")
            groups += [self._group(entry, names, method, checksums) for method in methods]
            for group in groups[-len(methods) :]:
                self._check_scoring(entry, group, has_dev=bool(self.with_dev & {*names}))
        zero_shot = {name: self.defined[name] for name in recipe.zero_shot if name in self.kept}
        fingerprints = {}
        for name, task in zero_shot.items():
            asked = ZeroShotTask(name, task).target
            split = "test" if recipe.test else "dev"
            path = self._need(name, task.model_copy(update={"split_names": [split]})).get(split)
            fingerprints[name] = fingerprint(task.stored(), path and sha256(path))
            rows = labelled_examples(path, asked) if path else []  # an error in them must not wait for the training
            if path and recipe.debias and task.can_be_debiased and (cause := too_few_to_debias(len(rows))):
                self.errors.add(path, None, cause)
        for names in entries.values():
            if zero_shot and sum(can_be_asked(self.defined[name]) for name in names) != 1:
                self._error(("zero_shot",), "needs exactly one multiple-choice task in each entry of `tasks`.")
        debias = recipe.debias and any(task.can_be_debiased for task in zero_shot.values())
        if recipe.debias and not debias and not self.config.tasks:
            self._error(("debias",), "needs a `zero_shot` task with a candidate for each label. Add one, or remove it.")
        self.errors.check()
        attacks = recipe.robustness
        if attacks and self.has_former_runs and "steps" not in attacks.model_fields_set:
            attacks = attacks.model_copy(update={"steps": FORMER_ATTACK_STEPS})
        evaluation = FinalEvaluation(test=recipe.test, zero_shot=fingerprints, robustness=attacks, debias=debias)
        return Plan(
            self.file.path.stem, recipe.about.strip(), groups, evaluation, zero_shot, self.missing, recipe.keep_weights
        )

    def _check_scoring(self, entry: str, group: Group, *, has_dev: bool) -> None:
        """Each run needs what its pick is made on, and a model if it is to be tested."""
        recipe = self.recipe
        for candidate in group.candidates:
            folds, refit = (candidate.settings.get(key) for key in ("folds", "refit"))
            needs_score, place = bool(group.search_seeds) or not recipe.test, ("methods", candidate.method)
            if folds and not refit and (recipe.test or recipe.zero_shot or recipe.robustness):
                self._error(place, "has `folds`, which leave no model to test. Add `refit: true`, or `test: false`.")
            elif needs_score and refit and not folds:
                self._error(place, "has `refit`, which leaves no dev split to score. Add `folds`.")
            elif refit and not recipe.test:
                self._error(place, "has `refit`, whose model can be scored only on test. Remove it, or `test: false`.")
            elif needs_score and not (folds or has_dev):
                self._error(("tasks", entry), "has no dev split to score. Add one, or remove its `split_names`.")

    def _need(self, name: str, task: TaskDef) -> dict[str, Path]:
        return sources(name, task, self.config.root_dir, self.missing)

    def _checksums(self, name: str) -> list[str]:
        task = self.defined[name]
        files = self._need(name, task)
        if not files or "dev" in map(split_role, files) or (task.dev_share and not task.split_names):
            self.with_dev.add(name)
        role = "test" if self.recipe.test else "dev"
        if files and self.recipe.robustness and role not in files:
            self._error(("robustness",), f"needs a {role} file for {name!r}. Add one, or remove this key.")
        return [sha256(path) for split, path in files.items() if self.recipe.test or split_role(split) != "test"]

    def _error(self, keys: KeyPath, message: str) -> None:
        if keys[0] == "--set":
            self.errors.note(f"--set {keys[1]} {message}")
        else:
            self.errors.add(self.file.path, self.file.line(*keys), f"{'.'.join(map(str, keys))} {message}")

    def _group(self, entry: str, names: list[str], method: str, checksums: list[str]) -> Group:
        recipe = self.recipe
        if not NAME.fullmatch(method):
            self._error(("methods", method), "becomes a folder's name, so use only letters, digits, - and _.")
        own = dict(recipe.methods[method])
        seeds = _seeds(own.pop("seeds", recipe.seeds), f"{self.file.path}: methods.{method}.seeds")
        search_seeds = seeds[: recipe.search_seeds]  # whatever --seeds says, so that a pick stays the pick
        seeds = _seeds(self.config.seeds, "--seeds") if self.config.seeds else seeds
        layers: dict[KeyPath, Mapping[str, Any]] = {
            ("settings",): recipe.settings,
            ("tasks", entry): recipe.tasks[entry],
            ("methods", method): own,
            ("--set",): self.overrides,
        }
        given = {key: value for layer in layers.values() for key, value in layer.items()}
        places = {key: (*place, key) for place, layer in layers.items() for key in layer}
        candidates = {}
        for point in self._points(given, places):
            if checked := self._validate(point, {name: self.defined[name] for name in names}, places):
                start = self._model_checksums(checked[1].get("init_checkpoint"))
                candidate = Candidate(self.file.path.stem, method, *checked, checksums + start)
                try:
                    _check_adversary(candidate, own)
                    key = self._key(candidate)
                except InputError as error:
                    cause = f"methods.{method} cannot be run: {error}"
                    raise InputError(located(self.file.path, self.file.line("methods", method), cause)) from None
                candidates[key] = replace(candidate, key=key)
        return Group(list(candidates.values()), seeds, search_seeds if len(candidates) > 1 else [])

    def _key(self, candidate: Candidate) -> str:
        if key := former_key(candidate, self.runs.values(), self.stored_keys):
            self.has_former_runs = True
            return key
        if not candidate.checksums:  # without its data it cannot run, so the hub need not be asked
            return run_key(candidate, None)
        return run_key(candidate, hub.revision(model_source(candidate.encoder)))

    def _points(self, given: Mapping[str, Any], places: Mapping[str, KeyPath]) -> Iterator[dict[str, Any]]:
        """A list of values is searched."""
        choices = {key: value if isinstance(value, list) else [value] for key, value in given.items()}
        count = 1
        for key, values in choices.items():
            count *= len(values)
            if key in _SET_BY_SWEEP or key == "task_def":
                self._error(places[key], "is set by the sweep, from its flags and the recipe's own keys. Remove it.")
            if not 0 < count <= MOST_CANDIDATES:
                self._error(places[key], f"gives {count:,} combinations. Keep them from 1 to {MOST_CANDIDATES:,}.")
                return
        for point in product(*choices.values()):
            yield dict(zip(choices, point, strict=True))

    def _validate(
        self, point: dict[str, Any], tasks: dict[str, TaskDef], places: Mapping[str, KeyPath]
    ) -> tuple[dict[str, TaskDef], dict[str, Any]] | None:
        """The tasks and the settings of a point, in their proper types. None leaves a setting or a task's key unset."""
        named = TASK_KEYS & point.keys()
        point = {key: value for key, value in point.items() if value is not None}
        for_tasks = {key: point.pop(key) for key in named & point.keys()}
        try:
            settings = TrainConfig.model_validate(point).model_dump(mode="json", include=set(point))
            for name, task in tasks.items():
                tasks[name] = TaskDef.model_validate(task.model_dump(exclude_unset=True, exclude=named) | for_tasks)
                settings |= tasks[name].model_dump(mode="json", include=set(for_tasks))
        except ValidationError as error:
            for keys, message in schema_errors(error):
                self._error(places[str(keys[0])], message)
            return None
        for task in tasks.values():
            for _, message in contradictions(task):
                self._error(places[min(for_tasks or named)], message)
        return tasks, dict(sorted(settings.items()))
