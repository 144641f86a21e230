"""`AdversarialTrainer`, against the methods written out on one large batch."""

import multiprocessing
import os
import sys

import peft
import pytest
import torch
import torch.nn.functional as F
import transformers

from mt_dnn import AdversarialTeacher, AdversarialTrainer, InputError
from tests.support.helpers import METHODS, tiny_config
from tests.support.modelling import assert_same, gradients
from tests.support.plain import Plain

LENGTHS = torch.tensor([6, 4, 3, 5, 2, 6, 3, 4])
MASK = (torch.arange(6) < LENGTHS[:, None]).long()
NOISE = torch.linspace(-1, 1, 16)  # for every token
# No label is 0, so these counts make 0 the wrong label that pkg_adv draws.
COUNTS = [1, 0, 0]
PROBLEMS = {
    "SequenceClassification": {"labels": torch.tensor([1, 2, 2, 1, 1, 2, 1, 1])},
    "TokenClassification": {"labels": (1 + torch.arange(48).view(8, 6) % 5 % 2).masked_fill(MASK == 0, -100)},
    "multi-label": {"labels": torch.tensor([[0.0, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]]).repeat(2, 1)},
    "QuestionAnswering": {"start_positions": LENGTHS // 3, "end_positions": LENGTHS - 1},
}


def stock(problem="SequenceClassification"):
    torch.manual_seed(0)
    outputs = 2 if problem == "QuestionAnswering" else 3
    config = tiny_config("bert", 30, 0, num_labels=outputs, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    model = getattr(transformers, f"AutoModelFor{problem}".replace("multi-label", "SequenceClassification"))
    batch = {"input_ids": torch.randint(5, 30, MASK.shape) * MASK, "attention_mask": MASK} | PROBLEMS[problem]
    return model.from_config(config), batch


class PlainStock(Plain):
    def __init__(self, model, batch, problem, layer):
        self.model, self.batch, self.name, self.layer = model, batch, problem, layer
        self.hf, self.mask, self.site = model.bert, MASK, "attention"
        if problem == "QuestionAnswering":
            self.labels = [*batch["start_positions"].tolist(), *batch["end_positions"].tolist()]
        else:
            self.labels = [int(label) for label in batch["labels"].flatten() if label >= 0]

    def hidden(self):
        return self.model(input_ids=self.batch["input_ids"], attention_mask=MASK)

    def read(self, output):
        if self.name == "QuestionAnswering":
            return [*output.start_logits, *output.end_logits]
        if self.name == "multi-label":
            return [torch.stack([0 * z, z]) for z in output.logits.flatten()]
        return list(output.logits[self.batch["labels"] >= 0])

    def distance(self, kind, outputs, clean):
        if self.name == "QuestionAnswering":  # padding is no answer
            outputs, clean = ([z[:n] for z, n in zip(x, LENGTHS.repeat(2), strict=True)] for x in (outputs, clean))
        return super().distance(kind, outputs, clean)


def plainly(method, model, batch, problem="SequenceClassification", search="reuse"):
    """The loss and the gradients, at the methods' defaults but for a larger epsilon."""
    plain = PlainStock(model, batch, problem, layer=2 if method == "ml_alice" else 0)
    steps = 3 if method == "freelb" else 1
    settings = {"rule": "relative", "p_norm": "inf", "epsilon": 0.1, "step_size": 0.1 * min(1, 2 / steps), "k": steps}
    settings |= {"noise_var": 0.01, "search": search, "clean_weight": 1, "alpha": 1, "two_sided": method == "symmetric"}
    settings["divergence"] = "sym_kl" if method in ("smart", "symmetric") else "js"
    wrong = [0] * len(plain.labels) if problem != "multi-label" else [1, 0, 0] * 8
    noise = NOISE.expand(int(MASK.sum()), -1)
    if method == "none":
        loss = plain.loss(plain.f())
    else:
        loss = plain.total(method.replace("symmetric", "fast_alice"), settings, noise, wrong)
    loss.backward()
    return loss.item(), gradients(model)


class KeepGradients(transformers.TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.gradients = gradients(model)


def trained(folder, method, model, batch, arguments=None, trainer=AdversarialTrainer, **keywords):
    """The log and the gradients of one update on the whole batch."""
    rows = [{name: values[n] for name, values in batch.items()} for n in range(8)]
    fixed = {"max_steps": 1, "max_grad_norm": 0, "logging_steps": 1, "save_strategy": "no", "disable_tqdm": True}
    args = transformers.TrainingArguments(folder, use_cpu=True, **fixed | (arguments or {}))
    size = {} if method in ("none", "rdrop") else {"adv_epsilon": 0.1}
    kept = KeepGradients()
    made = trainer(model, args, train_dataset=rows, callbacks=[kept], adv_method=method, **size, **keywords)
    made.train()
    return made.state.log_history[0], kept.gradients


@pytest.fixture(autouse=True)
def nothing_random(monkeypatch):
    draw = torch.randint
    monkeypatch.setattr(torch, "randn_like", lambda like: NOISE.expand_as(like))
    monkeypatch.setattr(
        torch, "randint", lambda *args, **more: torch.tensor(2) if args == (3, ()) else draw(*args, **more)
    )


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    """The trainer's take ten times as long as an update here."""
    monkeypatch.setattr("gc.collect", lambda: 0)


def check(folder, method, problem, arguments, **settings):
    model, batch = stock(problem)
    loss, expected = plainly(method, model, batch, problem, settings.get("adv_search", "reuse"))
    counts = None if problem == "QuestionAnswering" else COUNTS
    log, found = trained(folder, method, model, batch, arguments, label_counts=counts, **settings)
    assert log["loss"] == pytest.approx(loss, rel=1e-4)
    assert_same(found, expected, 1e-3)
    return log


ACCUMULATED = {"per_device_train_batch_size": 3, "gradient_accumulation_steps": 3}  # of 3, 3 and 2 rows


@pytest.mark.parametrize("method", METHODS)
def test_accumulated_batches_give_the_plain_gradient(tmp_path, method):
    check(tmp_path, method, "SequenceClassification", ACCUMULATED)


@pytest.mark.parametrize(
    ("problem", "method"),
    [("multi-label", "pkg_adv"), ("QuestionAnswering", "ml_alice"), ("TokenClassification", "smart")],
)
def test_each_kind_of_label_gives_the_plain_gradient(tmp_path, problem, method):
    check(tmp_path, method, problem, ACCUMULATED, adv_search="exact")
    model, batch = stock(problem)
    loss = AdversarialTeacher(model, "none").backward(batch)
    assert loss == pytest.approx(model(**batch).loss.item())


def in_one_of_two_processes(rank, folder, alone):
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    halves = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
    for method in METHODS:
        check(folder, method, "SequenceClassification", halves)
    assert check(folder, "alice", "TokenClassification", halves) == pytest.approx(alone, rel=0.01)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks, which spares each process the imports")
def test_two_processes_give_the_plain_gradient_and_the_log_of_one(tmp_path):
    alone = check(tmp_path, "alice", "TokenClassification", {})
    assert alone["delta_size"] > 0.01 and alone["loss_rise"] > 0 and alone["clean_loss"] < alone["loss"]
    assert {"flip_rate", "divergence", "dead_gradients"} < set(alone)
    fork = multiprocessing.get_context("fork").Process
    processes = [fork(target=in_one_of_two_processes, args=(rank, tmp_path, alone), daemon=True) for rank in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0, 0]


@pytest.mark.filterwarnings("ignore:.*gradient_checkpointing")
def test_checkpointing_and_half_precision_keep_the_gradient(tmp_path):
    check(tmp_path, "ml_alice", "SequenceClassification", {"gradient_checkpointing": True})
    model, batch = stock()
    _, expected = plainly("alice", model, batch)
    _, found = trained(tmp_path, "alice", model, batch, {"bf16": True})
    assert (
        0.98
        < F.cosine_similarity(*(torch.cat([x.flatten() for x in own.values()]) for own in (found, expected)), 0)
        < 1
    )


def test_adapters_and_prompts_get_their_gradient(tmp_path):
    model, batch = stock()
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False))
    _, expected = plainly("ml_alice", adapted, batch)
    assert any("layer.0.attention.self.query.lora_A" in name for name in expected)
    assert_same(trained(tmp_path, "ml_alice", adapted, batch, ACCUMULATED)[1], expected, 1e-3)

    prompted = peft.get_peft_model(stock()[0], peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=2))
    prompted(**batch).loss.backward()
    expected = gradients(prompted)
    assert_same(trained(tmp_path, "rdrop", prompted, batch)[1], expected, 1e-3)


def smoothed(output, labels, num_items_in_batch=None):
    return F.cross_entropy(output.logits, labels, label_smoothing=0.3, reduction="sum") / num_items_in_batch


class Smoothing(AdversarialTrainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels = inputs.pop("labels")
        output = model(**inputs)
        loss = smoothed(output, labels, len(labels))
        return (loss, output) if return_outputs else loss


def test_each_way_to_change_the_trainers_loss_is_kept(tmp_path):
    model, batch = stock()
    loss_fn = torch.nn.CrossEntropyLoss(label_smoothing=0.3)
    AdversarialTeacher(model, loss_fn=loss_fn, adv_epsilon=0.1).backward(batch)
    expected = gradients(model)
    for way in (
        {"arguments": ACCUMULATED | {"label_smoothing_factor": 0.3}},
        {"arguments": ACCUMULATED, "compute_loss_func": smoothed},
        {"arguments": ACCUMULATED, "trainer": Smoothing},
    ):
        assert_same(trained(tmp_path, "alice", None, batch, model_init=lambda: stock()[0], **way)[1], expected, 1e-3)


@pytest.mark.parametrize(
    ("problem", "changes", "message"),
    [
        ("multi-label", {"labels": torch.full((8, 3), 0.5)}, "Give each row 3 of 0.0 or 1.0"),
        ("QuestionAnswering", {"end_positions": None}, "no tensor `end_positions`"),
        ("QuestionAnswering", {"end_positions": torch.tensor([1])}, "Give each row one whole number"),
    ],
)
def test_bad_labels(problem, changes, message):
    model, batch = stock(problem)
    with pytest.raises(InputError, match=message):
        AdversarialTeacher(model).backward(batch | changes)


def test_bad_settings_are_refused_before_training(tmp_path):
    with pytest.raises(InputError, match="adv_eps is not a known setting"):
        trained(tmp_path, "alice", *stock(), adv_eps=1)
    with pytest.raises(InputError, match="during each backward pass"):
        trained(tmp_path, "alice", *stock(), {"optim": "adalomo"})
