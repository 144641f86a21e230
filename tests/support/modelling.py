"""Models and batches for the tests that look inside an update."""

import random

import torch
import yaml

from data_utils.errors import Errors
from data_utils.rows.examples import make_example
from data_utils.rows.parts import Parts
from data_utils.settings import AdversarialSettings
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.adversarial.methods import resolve
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.adversarial.teacher import teach
from mt_dnn.modeling.encoder import Site, load_encoder
from mt_dnn.modeling.metadata import HeadMetadata, ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from tests.support.helpers import SHARING, TASKS, repeating_rows, task_row

CPU = torch.device("cpu")
COUNTS = {"lasts": [5, 5], "agrees": [5, 5], "order": [60, 30, 10], "times": [50, 10, 10]}


def definition(name, shared=False):
    keys = yaml.load(f"{{{TASKS[name]}}}", yaml.BaseLoader)
    return TaskDef.model_validate(keys | {"shared_context": shared and name in SHARING})


def build(folder, dropout=0.0, shared=False):
    """A model with every test task. Its heads are wide enough for a perturbation to show."""
    torch.manual_seed(0)
    cards = {
        name: HeadMetadata(definition=definition(name, shared), label_counts=COUNTS.get(name, [])) for name in TASKS
    }
    model = MultiTaskModel(
        load_encoder(str(folder), dropout), Tokenizer.load(str(folder)), ModelMetadata(max_seq_len=128, tasks=cards)
    )
    for head in model.heads.values():
        for weight in head.parameters():
            torch.nn.init.normal_(weight, std=0.3)
    return model.train()


def records(model, name, count=6):
    task, rng, examples = model.heads[name].task, random.Random(1), []
    rows = (
        repeating_rows(name, count, rng) if task.shared_context else [task_row(name, str(n), rng) for n in range(count)]
    )
    for row in rows:
        if name == "choice":
            parts = Parts(row[0], row[2], row[3], row[4:], row[1].split(","))
        elif name == "times":
            parts = Parts(row[0], row[1], words=yaml.safe_load(row[2]))
        else:
            parts = Parts(row[0], row[1], row[2], row[3:])
        examples.append(make_example(parts, task))
        examples[-1].label = task_type(task).parse(parts.label, parts.count)
    return [record for _, record in RowEncoder(task, model.tokenizer, 128).encode(examples, "", Errors())]


def method(name, **settings):
    return resolve(AdversarialSettings(adv_method=name, **{f"adv_{key}": value for key, value in settings.items()}))


def problem(model, name, site=Site(0), rows=None, stack="off"):  # noqa: B008
    head, rows = model.heads[name], rows or records(model, name)
    batch = head.collate(rows, CPU)
    return problem_at(site, model, name, batch, head.target(batch, head.units(rows), False), stack)


def gradients(model):
    found = {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}
    model.zero_grad()
    return found


def taught(model, chosen, posed, **options):
    """The figures and parameter gradients of one batch."""
    output = teach(chosen, posed, **options)
    output.rest.backward()
    return {name: float(value) for name, value in output.metrics.items()}, gradients(model)


def assert_same(first, second, tolerance=1e-4):
    """Equal tensors by name, to a share of the largest value in any."""
    assert first.keys() == second.keys()
    largest = max(float(tensor.abs().max()) for tensor in second.values())
    assert largest > 0
    for name in first:
        assert float((first[name] - second[name]).abs().max()) <= tolerance * largest, name
