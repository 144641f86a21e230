"""Shared contexts on encoders that run through their own forward pass."""

import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from data_utils.errors import InputError
from mt_dnn import Predictor
from mt_dnn.modeling.encoder import Site, huggingface, stock_inputs, wrap
from tests.adversarial import test_teacher
from tests.support import definitions
from tests.support.helpers import SHARING, read_json, tiny_config, write_tasks
from tests.support.modelling import CPU, build, problem, records
from tests.support.plain import PlainPacks

REACH = 2  # of ModernBERT's local layers, far shorter than a row
FAMILIES = {"distilbert": {}, "albert": {}, "modernbert": {"local_attention": 2 * REACH}}


class PlainStockPacks(PlainPacks):
    def f(self, delta=0.0):
        embeddings, layers = {
            "distilbert": lambda hf: (hf.embeddings, hf.transformer.layer),
            "albert": lambda hf: (hf.encoder.embedding_hidden_mapping_in, [*hf.encoder.albert_layer_groups] * 3),
            "modernbert": lambda hf: (hf.embeddings, hf.layers),
        }[self.hf.config.model_type](self.hf)
        module = [embeddings, *layers][self.layer]
        earlier = [embeddings, *layers][: self.layer].count(module)  # ALBERT has one layer for every depth

        def add(_, __, output):
            if len(calls) == earlier:
                self.x, output = output.detach(), output + delta
            calls.append(None)
            return output

        calls = []
        with module.register_forward_hook(add):
            return self.read(self.hidden())

    def hidden(self):
        vectors = self.hf.get_input_embeddings()(self.ids)
        for role in (1, 2) if self.name == "order" else ():
            vectors = vectors + (self.roles == role)[..., None] * self.head.pooling.roles[role - 1]
        sees = (self.rows[:, None] == 0) | (self.rows[:, None] == self.rows[..., None])
        inputs = {"inputs_embeds": vectors, "position_ids": self.positions, "attention_mask": sees[:, None]}
        if self.hf.config.model_type == "albert":
            inputs["token_type_ids"] = self.types
        if self.hf.config.model_type == "modernbert":
            near = torch.cdist(*[self.positions[..., None].float()] * 2, p=1) <= REACH
            inputs["attention_mask"] = {"full_attention": sees[:, None], "sliding_attention": (sees & near)[:, None]}
        return self.hf(**inputs).last_hidden_state


@pytest.fixture(scope="module", params=FAMILIES)
def folder(tiny, request):
    return tiny(request.param, **FAMILIES[request.param])


@pytest.fixture(scope="module")
def model(folder):
    return build(folder, shared=True)


@pytest.mark.parametrize("task", SHARING)
def test_a_row_in_a_pack_equals_the_row_alone(model, task):
    rows, head = records(model, task, 9), model.heads[task]
    packed = model(task, head.collate(rows, CPU))
    for row, own in zip(rows, packed, strict=True):
        (alone,) = PlainStockPacks(model, task, [row]).f()
        torch.testing.assert_close(own[: len(alone)], alone, atol=5e-5, rtol=0)


@test_teacher.each_method
def test_each_method_equals_its_definition(model, monkeypatch, name, changes):
    monkeypatch.setattr(definitions, "PlainPacks", PlainStockPacks)
    definitions.compare(model, monkeypatch, name, "order", **changes)


@pytest.mark.parametrize("layer", [0, 2, 3])
def test_stacked_passes_equal_their_definition_at_any_layer(model, monkeypatch, layer):
    monkeypatch.setattr(definitions, "PlainPacks", PlainStockPacks)
    definitions.compare(model, monkeypatch, "ml_alice", "agrees", Site(layer), stack="on")


def test_a_run_is_stored_and_predicts_in_packs(train, folder, tmp_path):
    write_tasks(tmp_path / "data", ["order"], rows=(16, 9, 5), repeating=True)
    train("order", "--shared_context", "--adv_method", "alice", model=folder)
    texts = [line.split("\t")[2] for line in (tmp_path / "data/order_dev.tsv").read_text().splitlines()]
    predictor = Predictor.load("run")
    alone = [share for text in texts for share in predictor.predict("order", [text])[0].probabilities.values()]
    assert alone == pytest.approx(read_json("run/order_dev_scores_epoch_0.json")["scores"], abs=1e-5)


def random_encoder(family, **changes):
    torch.manual_seed(0)
    return wrap(transformers.AutoModel.from_config(tiny_config(family, 20, 1, **changes)))


@pytest.mark.parametrize("family", ["mpnet", "deberta-v2", "roformer", "convbert", "big_bird"])
def test_the_trial_refuses_an_encoder_that_would_answer_otherwise_in_a_pack(family):
    with pytest.raises(InputError, match=f"{family} encoders cannot share a context"):
        random_encoder(family).check_packs()


def test_the_trial_admits_a_family_that_no_list_names():
    encoder = random_encoder("roberta-prelayernorm")
    encoder.check_packs()
    assert getattr(encoder.hf.config, huggingface.SHARES_CONTEXTS)


def test_the_trial_notices_a_lost_local_window(monkeypatch):
    monkeypatch.setattr(stock_inputs, "attention_mask", lambda _, visible, __: visible[:, None])
    with pytest.raises(InputError, match="modernbert encoders cannot share a context"):
        random_encoder("modernbert", local_attention=32).check_packs()


def test_rows_keep_modernberts_local_window(tiny):
    model = build(tiny("modernbert", **FAMILIES["modernbert"]))
    rows = records(model, "times")
    stock = [model.encoder.hf(torch.tensor([row["token_id"]]))[0][0] for row in rows]
    found = model.encoder(model.heads["times"].collate(rows, CPU).tokens)
    torch.testing.assert_close(found, torch.cat(stock), atol=5e-5, rtol=0)


@pytest.mark.parametrize("task", ["lasts", "order"])
def test_a_pass_reads_no_value_back_from_the_device(model, task):
    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            seen.add(operation.__name__.split(".")[0])
            return operation(*args, **(kwargs or {}))

    seen = set()
    with Reads():
        posed = problem(model, task)
        posed.outputs(posed.state)
    assert "embedding" in seen and not seen & {"_local_scalar_dense", "nonzero", "equal"}
