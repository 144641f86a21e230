import pytest
import torch

from mt_dnn.modeling.batching import unpadded
from mt_dnn.modeling.encoder import Site, onednn
from mt_dnn.modeling.encoder.dropout import dropout
from mt_dnn.modeling.encoder.huggingface import HuggingFaceEncoder
from mt_dnn.modeling.encoder.unpadded_bert import UnpaddedBert
from tests.support.helpers import BERT_SHAPED, STOCK, read_json
from tests.support.modelling import CPU, assert_same, build, gradients, method, problem, records, taught
from tests.support.plain import Plain


def sites(family):
    kinds = ["hidden", "attention"] if family in BERT_SHAPED else ["hidden"]
    return [Site(0), *(Site(layer, kind) for layer in (1, 2, 3) for kind in kinds)]


def weighted_sum(x):
    return (x * torch.linspace(-1, 1, x.numel()).view(x.shape)).sum()


@pytest.mark.parametrize("family", BERT_SHAPED + STOCK)
@pytest.mark.parametrize(("task", "events"), [("agrees", 0), ("order", 2), ("agrees", None)])
def test_outputs_and_gradients_equal_the_stock_model_at_every_site(tiny, family, task, events):
    model = build(tiny(family))
    assert isinstance(model.encoder, UnpaddedBert if family in BERT_SHAPED else HuggingFaceEncoder)
    rows = records(model, task)
    plain = Plain(model, task, rows)
    hidden = plain.hidden()
    if events is None:
        expected = hidden[plain.mask.bool()]
    else:
        expected = torch.cat([hidden[n, [0, *row.get("events", [])]] for n, row in enumerate(rows)])
    weighted_sum(expected).backward()
    expected_gradients = gradients(model)

    tokens = unpadded(rows, CPU, events=events)
    for site in [None, *sites(family)]:
        encoder = model.encoder
        found = encoder(tokens) if site is None else encoder.above(encoder.below(tokens, site) + 0, tokens, site)
        torch.testing.assert_close(found, expected, atol=2e-5, rtol=0)
        weighted_sum(found).backward()
        assert_same(gradients(model), expected_gradients)


@pytest.mark.parametrize("family", STOCK)
def test_a_stock_site_is_the_output_of_its_layer(tiny, family):
    model = build(tiny(family))
    plain = Plain(model, "lasts", records(model, "lasts"))
    states = model.encoder.hf(input_ids=plain.ids, attention_mask=plain.mask, output_hidden_states=True).hidden_states
    tokens = unpadded(plain.records, CPU, events=0)
    for layer in (0, 1, 2):
        state = model.encoder.below(tokens, Site(layer))
        torch.testing.assert_close(state, states[layer][plain.mask.bool()])
        changed = model.encoder.above(state.flip(-1), tokens, Site(layer))
        assert not torch.allclose(changed, model.encoder(tokens), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", STOCK)
def test_a_stock_encoder_trains_and_refuses_the_attention_site(train, tiny, family, run):
    failed = train("order", "--adv_method", "ml_alice", "--adv_site", "attention", model=tiny(family), fails=True)
    assert f"{family} encoders have no `attention` site" in failed.err
    assert "layers 0 to 2 (hidden)" in train("order", "--adv_method", "ml_alice", model=tiny(family)).out
    run("predict", "--checkpoint", "run", "--input", "data/order_dev.tsv", "--score", "s.json")
    assert read_json("s.json") == read_json("run/order_dev_scores_epoch_0.json")


def test_a_layer_above_the_encoder_is_refused(train):
    assert "has 3 layer(s)" in train("lasts", "--adv_method", "alice", "--adv_max_layer", 4, fails=True).err


@pytest.mark.parametrize(
    ("family", "site"),
    [
        ("roberta", Site(2, "attention")),
        ("roberta", Site(3, "attention")),
        ("distilbert", Site(1)),
        ("modernbert", Site(3)),
    ],
)
@pytest.mark.parametrize("search", ["reuse", "exact"])
def test_checkpointing_changes_nothing_with_dropout_on(tiny, family, site, search):
    found = []
    for checkpointing in (False, True):
        model = build(tiny(family), dropout=0.1)
        if checkpointing:
            model.encoder.checkpoint_activations()
        torch.manual_seed(1)
        found.append(taught(model, method("pkg_adv", search=search), problem(model, "order", site))[1])
    assert_same(*found, tolerance=1e-6)


def test_checkpointing_keeps_fewer_activations(tiny):
    def kept(model):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            model.encoder(unpadded(records(model, "lasts"), CPU, events=0))
        return sum(sizes)

    model = build(tiny())
    plain = kept(model)
    model.encoder.checkpoint_activations()
    assert kept(model) < plain / 4


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    x = torch.ones(500, 401)
    torch.manual_seed(0)
    first, second = dropout(x, 0.3), dropout(x, 0.3)
    torch.manual_seed(0)
    assert torch.equal(first, dropout(x, 0.3))
    assert float((first == 0).float().mean()) == pytest.approx(0.3, abs=0.005)
    assert float(first.mean()) == pytest.approx(1, abs=0.01)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.09, abs=0.005)


def test_attention_with_dropout_equals_the_fused_kernel_when_nothing_is_dropped(tiny):
    model = build(tiny(), dropout=1e-9)
    tokens = unpadded(records(model, "order"), CPU, events=2)
    torch.testing.assert_close(model.encoder(tokens), model.eval().encoder(tokens), atol=2e-5, rtol=0)


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="needs oneDNN")
def test_onednn_layers_equal_torch_and_searches_skip_the_weights(tiny, monkeypatch):
    model, chosen = build(tiny()), method("alice", noise_var=0, epsilon=0.1)
    expected = taught(model, chosen, problem(model, "order"))[1]
    monkeypatch.setattr(onednn, "_SMALLEST", 0)
    monkeypatch.setattr(onednn, "_is_faster", lambda: True)
    assert_same(taught(model, chosen, problem(model, "order"))[1], expected)

    monkeypatch.setattr(onednn._ToWeights, "backward", staticmethod(lambda *_: pytest.fail("weight gradient")))
    x = torch.randn(5, 4, requires_grad=True)
    layer = torch.nn.Linear(4, 3)
    torch.testing.assert_close(torch.autograd.grad(onednn.linear(layer, x).sum(), x)[0][0], layer.weight.sum(0))
