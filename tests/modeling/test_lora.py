"""Adapters, against PEFT."""

import peft
import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.modeling.checkpoint import load_model, save_model
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.encoder.dropout import WindowDropout
from mt_dnn.modeling.encoder.frozen import CastWeight, PackedWeight
from mt_dnn.modeling.encoder.lora import adapters, add_adapters, ready_for_updates
from mt_dnn.modeling.encoder.onednn import can_pack
from mt_dnn.runtime import Runtime
from mt_dnn.training.step import TrainStep
from tests.support.definitions import compare
from tests.support.helpers import BERT_SHAPED, METHODS, STOCK
from tests.support.modelling import CPU, assert_same, build, gradients, method, problem, records, taught
from tests.support.plain import Plain

CHANGES = {"freelb": {"k": 3}, "symmetric": {"divergence": "sym_kl", "two_sided": True}}


def adapted(source, folder, shared=False, dropout=0.0):
    """Our model, ready for updates with adapters that do something, and a twin whose encoder PEFT loaded."""
    model, twin = build(source, dropout, shared), build(source, dropout, shared)
    add_adapters(model.encoder, 4)
    for layer in adapters(model.encoder).values():
        torch.nn.init.normal_(layer.lora_B.weight, std=0.02)
    save_model(model, folder, merge=False)
    peft.PeftModel.from_pretrained(twin.encoder.hf, folder, is_trainable=True)  # in place
    named = [(name.replace(".default", ""), weight) for name, weight in twin.named_parameters()]
    twin.named_parameters = lambda **_: named
    ready_for_updates(model.encoder, torch.float32, packed=True)
    model.encoder.rounds_sizes = True
    return model, twin


@pytest.fixture(scope="module", params=[False, True], ids=["rows", "packs"])
def pair(request, tiny, tmp_path_factory):
    return adapted(tiny(), tmp_path_factory.mktemp("adapters"), shared=request.param)


@pytest.mark.parametrize(
    ("name", "task", "site"),
    [
        *((name, "order", Site(2, "attention") if name == "ml_alice" else Site(0)) for name in METHODS[1:]),
        *(("alice", task, Site(0)) for task in ("agrees", "amount", "choice", "times")),
        ("ml_alice", "order", Site(3, "attention")),
    ],
    ids=str,
)
def test_each_method_equals_its_definition_on_a_peft_model(pair, monkeypatch, name, task, site):
    model, twin = pair
    compare(model, monkeypatch, name, task, site, twin=twin, search="reuse", **CHANGES.get(name, {}))


@pytest.mark.parametrize("family", [*BERT_SHAPED, *STOCK])
def test_standard_training_of_each_family_equals_peft_and_answers_the_same_when_merged(tiny, tmp_path, family):
    model, twin = adapted(tiny(family), tmp_path)
    rows = records(model, "order")
    plain, posed = Plain(twin, "order", rows), problem(model, "order", rows=rows)
    expected, unmerged = torch.stack(plain.read(plain.hidden())), posed.outputs(posed.state)
    torch.testing.assert_close(unmerged, expected, atol=1e-4, rtol=1e-4)
    for outputs in (expected, unmerged):
        posed.target.loss(outputs).backward()
    found = gradients(model)
    assert_same(found, gradients(twin), tolerance=1e-3)
    assert all("lora_" in name or name.startswith("head:") for name in found)

    (tmp_path / "merged").mkdir()
    save_model(model, tmp_path / "merged")
    batch = model.heads["order"].collate(rows, CPU)
    for folder in (tmp_path, tmp_path / "merged"):
        loaded = load_model(folder)
        assert not adapters(loaded.encoder)
        torch.testing.assert_close(loaded("order", batch), expected, atol=1e-4, rtol=1e-4)
        assert torch.equal(loaded("order", batch), model.eval()("order", batch))


@pytest.mark.parametrize("pretrained_in", [torch.float32, torch.float16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("form", [CastWeight, PackedWeight])
def test_a_frozen_weight_multiplies_in_its_precision_and_gives_every_bit_back(form, dtype, pretrained_in):
    if form is PackedWeight and not can_pack(dtype):
        pytest.skip("oneDNN has no kernel for it on this CPU")
    torch.manual_seed(0)
    weight, bias = torch.randn(70, 50).to(pretrained_in).float(), torch.randn(70)
    weight[0, :4] = torch.tensor([0.0, -0.0, 1 + 2**-8, -1 - 3 * 2**-8])  # the last two lie between bf16 numbers
    frozen = form(weight.clone(), bias, dtype)
    x, gradient = torch.randn(9, 50, dtype=dtype), torch.randn(9, 70, dtype=dtype)
    found = {"output": frozen.forward(x), "gradient": frozen.backward(gradient)}
    expected = {"output": x.float() @ weight.T + bias, "gradient": gradient.float() @ weight}
    assert_same(found, expected, 1e-2 if dtype == torch.bfloat16 else 1e-5)
    assert torch.equal(frozen.original().view(torch.int32), weight.view(torch.int32))


@pytest.mark.parametrize(("task", "shared"), [("order", True), ("lasts", False), ("times", False)])
def test_filler_tokens_change_neither_the_gradient_nor_the_dropout_masks(tiny, task, shared):
    model, found = build(tiny(), dropout=0.2, shared=shared), []
    for model.encoder.rounds_sizes in (False, True):
        torch.manual_seed(0)
        found.append(taught(model, method("alice"), problem(model, task, Site(1, "attention"), stack="off"))[1])
    assert_same(*found)


@pytest.mark.parametrize("size", [50_000, 3_000_000])
def test_windows_of_the_long_mask_are_independent_and_replayed(size):
    module, x = WindowDropout(0.25), torch.ones(size)
    torch.manual_seed(0)
    first, second = module(x), module(x)
    assert [float(first.mean()), float(first.max())] == pytest.approx([1, 4 / 3], abs=0.01)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.25**2, abs=0.005)
    torch.manual_seed(0)
    assert torch.equal(module(x), first) and torch.equal(module.eval()(x), x)


def test_an_update_with_adapters_never_reads_a_value_from_the_device(tiny):
    model, config = build(tiny(), dropout=0.1, shared=True), TrainConfig(optimizer="adamax", lora_rank=2)
    step = TrainStep(model, {"order": method("alice")}, config, Runtime(torch.device("meta")))
    assert all(value.is_meta for value in step.update("order", records(model, "order"), 0, 1e-3).values())
