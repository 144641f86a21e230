import dataclasses

import pytest
import torch

from mt_dnn.adversarial.divergences import DIVERGENCES, divergence, stable_kl
from mt_dnn.adversarial.passes import Passes
from mt_dnn.adversarial.search import Search
from mt_dnn.adversarial.teacher import teach
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.targets import Classes
from tests.support.definitions import compare
from tests.support.helpers import SHARING
from tests.support.modelling import assert_same, build, gradients, method, problem, records, taught
from tests.support.plain import Plain

TYPES = ["lasts", "order", "amount", "choice", "times"]
LITERAL = {"epsilon": 0.05, "step_size": 0.05, "noise_var": 0.03}  # large enough to show in the gradients


@pytest.fixture(scope="module")
def model(tiny):
    return build(tiny())


each_method = pytest.mark.parametrize(
    ("name", "changes"),
    [
        *(
            (name, {"search": search})
            for name in ("alice", "pkg_adv", "smart", "fast_alice", "pgd")
            for search in ("exact", "reuse")
        ),
        ("freelb", {"k": 3}),
        ("rdrop", {}),
        ("random", {}),
    ],
    ids=str,
)


@pytest.mark.parametrize("task", TYPES)
@each_method
def test_each_method_equals_its_definition(model, monkeypatch, name, changes, task):
    compare(model, monkeypatch, name, task, **changes)


@pytest.fixture(scope="module")
def packed(tiny):
    return build(tiny(), shared=True)


@pytest.mark.parametrize("task", SHARING)
@each_method
def test_each_method_on_packs_equals_its_definition(packed, monkeypatch, name, changes, task):
    assert problem(packed, task).sequences == 2
    compare(packed, monkeypatch, name, task, **changes)


@pytest.mark.parametrize(("task", "search", "stack"), [("order", "exact", "off"), ("agrees", "reuse", "on")])
@pytest.mark.parametrize(
    "site", [Site(layer, kind) for layer in (1, 2, 3) for kind in ("attention", "hidden")], ids=str
)
def test_ml_alice_on_packs_equals_its_definition_at_each_site(packed, monkeypatch, site, task, search, stack):
    compare(packed, monkeypatch, "ml_alice", task, site, stack, search=search)


@pytest.mark.parametrize("search", ["exact", "reuse"])
@pytest.mark.parametrize(
    "site", [Site(layer, kind) for layer in (1, 2, 3) for kind in ("attention", "hidden")], ids=str
)
def test_ml_alice_equals_its_definition_at_each_site(model, monkeypatch, site, search):
    compare(model, monkeypatch, "ml_alice", "order", site, search=search)


@pytest.mark.parametrize("task", ["lasts", "choice"])
@pytest.mark.parametrize(
    "changes",
    [
        *({"divergence": name} for name in ("kl", "sym_kl", "hellinger")),
        *({"rule": rule, "p_norm": norm} | LITERAL for rule in ("paper", "authors", "mtdnn") for norm in ("inf", "l2")),
        *(
            {key: value, "search": x}
            for key, value in (("two_sided", True), ("clean_weight", 0))
            for x in ("exact", "reuse")
        ),
        {"p_norm": "l2"},
        *({"rule": "steepest", "p_norm": norm, "k": 2} for norm in ("inf", "l2")),
        {"k": 3},
        {"stack": "on"},
        {"stack": "on", "search": "reuse", "two_sided": True},
    ],
    ids=str,
)
def test_each_choice_equals_its_definition(model, monkeypatch, changes, task):
    compare(model, monkeypatch, "alice", task, **changes)


def test_the_literal_rules_have_their_published_sizes():
    sizes = {rule: method("alice", rule=rule) for rule in ("paper", "authors", "mtdnn", "relative")}
    assert [(m.step_size, m.reuse) for m in sizes.values()] == [
        (1e-3, False),
        (1e-3, False),
        (1e-5, False),
        (0.02, True),
    ]
    assert (sizes["paper"].epsilon, sizes["mtdnn"].epsilon, sizes["paper"].noise) == (1e-5, 1e-6, 1e-5)
    assert (method("smart").divergence, method("alice").divergence, method("ml_alice").max_layer) == ("sym_kl", "js", 2)


def searcher(model, task, name="alice", **settings):
    chosen, posed = method(name, **settings), problem(model, task)
    return Search(chosen, Passes(posed, 1.0, 1.0, shared_dropout=chosen.shared_dropout)), posed


def test_searching_leaves_no_trace_in_the_parameter_gradients(model):
    search, posed = searcher(model, "order", k=2)
    search.exact(posed.target.loss)
    search.exact(search.consistency_objective(posed.outputs(posed.state)))
    assert gradients(model) == {}


@pytest.mark.parametrize("task", TYPES)
@pytest.mark.parametrize(("norm", "steps"), [("inf", 1), ("inf", 4), ("l2", 1), ("l2", 4)])
def test_delta_is_bounded_unpadded_and_worse_than_noise(model, task, norm, steps):
    search, posed = searcher(model, task, p_norm=norm, k=steps)
    delta = search.exact(posed.target.loss)
    plain = Plain(model, task, records(model, task))
    assert len(delta) == plain.mask.sum() < plain.mask.numel()  # padding has no place in δ
    plain.f()
    sizes = plain.padded(delta).abs().amax(-1) if norm == "inf" else plain.padded(delta).square().mean(-1).sqrt()
    assert 0.9 * 0.02 < (sizes / plain.rms()[..., 0]).max() < 0.02 * 1.0001

    def rise(change):
        return (
            posed.target.loss(posed.outputs(posed.state + change)) - posed.target.loss(posed.outputs(posed.state))
        ).item()

    noises = [
        delta * (torch.rand(delta.shape, generator=torch.Generator().manual_seed(n)) - 0.5).sign() for n in range(5)
    ]
    assert rise(delta) > 2 * max(abs(rise(noise)) for noise in noises)


@pytest.mark.parametrize("family", ["roberta", "distilbert"])
@pytest.mark.parametrize("kind", ["js", "kl", "sym_kl", "hellinger"])
def test_shared_masks_give_zero_divergence_and_fresh_masks_do_not(tiny, family, kind):
    model = build(tiny(family), dropout=0.2)
    model.heads["order"].dropout.p = 0.2
    for dropout in ("shared", "fresh"):
        figures, _ = taught(model, method("rdrop", dropout=dropout, divergence=kind), problem(model, "order"))
        assert (figures["loss"] == figures["clean_loss"]) == (dropout == "shared")


@pytest.mark.parametrize(("name", "shared"), [("fast_alice", True), ("alice", False), ("smart", False)])
def test_only_fresh_masks_change_the_loss_at_a_tiny_epsilon(tiny, name, shared):
    model = build(tiny("roberta"), dropout=0.2)
    figures, _ = taught(model, method(name, epsilon=1e-9), problem(model, "order"))
    terms = 1 if name == "smart" else 2
    assert (abs(figures["loss"] - terms * figures["clean_loss"]) < 1e-6) == shared


def test_pkg_adv_draws_wrong_labels_by_their_counts(model):
    target = problem(model, "order").target
    labels = torch.arange(3).repeat(20_000)
    torch.manual_seed(0)
    drawn = dataclasses.replace(target, labels=labels).wrong_labels(3)
    shares = torch.stack([torch.bincount(drawn[labels == n], minlength=3) / 20_000 for n in range(3)])
    assert shares.diagonal().sum() == 0
    expected = torch.tensor([[0, 30 / 40, 10 / 40], [60 / 70, 0, 10 / 70], [60 / 90, 30 / 90, 0]])
    torch.testing.assert_close(shares, expected, atol=0.012, rtol=0)


def test_pkg_adv_draws_a_rows_own_wrong_candidates_uniformly(model):
    rows = records(model, "choice")
    target = problem(model, "choice").target
    torch.manual_seed(0)
    drawn = torch.stack([target.wrong_labels(4) for _ in range(2000)])
    for n, row in enumerate(rows):
        count = len(row["ruid"])
        expected = [(k < count and k != row["label"]) / (count - 1) for k in range(4)]
        shares = (torch.bincount(drawn[:, n], minlength=4) / 2000).tolist()
        assert shares == pytest.approx(expected, abs=0.04)
        assert [share == 0 for share in shares] == [share == 0 for share in expected]


def test_pkg_adv_moves_the_prediction_towards_its_target(model, monkeypatch):
    search, posed = searcher(model, "order", "pkg_adv")
    for shift in (1, 2):
        wrong = (posed.target.labels + shift) % 3
        monkeypatch.setattr(Classes, "wrong_labels", lambda *_, wrong=wrong: wrong)
        delta = search.exact(search.label_objective(3))
        before, after = (posed.outputs(posed.state + x).softmax(-1).gather(1, wrong[:, None]) for x in (0, delta))
        assert (after > before).all()


@pytest.mark.parametrize("rule", ["relative", "paper", "authors", "mtdnn"])
@pytest.mark.parametrize("factor", [0.0, float("inf")])
def test_a_dead_search_gradient_is_counted_and_does_no_harm(model, monkeypatch, factor, rule):
    gradient = Passes.gradient
    monkeypatch.setattr(Passes, "gradient", lambda *args, **options: gradient(*args, **options) * factor)
    figures, found = taught(model, method("alice", search="exact", rule=rule), problem(model, "order"))
    assert figures["dead_gradients"] == 2 * 6
    assert all(tensor.isfinite().all() for tensor in found.values())


def test_a_loss_scale_changes_only_the_scale(model):
    for name, search in (("pkg_adv", "reuse"), ("alice", "reuse"), ("freelb", None)):
        chosen, found = method(name, rule="paper", epsilon=1.0, step_size=1.0, search=search), []
        for scale, weight in ((1.0, 1.0), (torch.tensor(1024.0), 0.5)):
            torch.manual_seed(0)
            scaled = taught(model, chosen, problem(model, "order"), scale=scale, weight=weight)[1]
            found.append({key: value / (scale * weight) for key, value in scaled.items()})
        assert_same(*found)


@pytest.mark.parametrize(
    ("name", "search", "passes"),
    [("alice", "exact", 5), ("alice", None, 3), ("pkg_adv", None, 3), ("smart", None, 2), ("fast_alice", None, 2)],
)
def test_reuse_spends_no_forward_pass_and_graphs_do_not_pile_up(model, name, search, passes):
    alive, peaks = [0], []

    class Saved:
        def __init__(self, tensor):
            self.tensor = tensor.detach()
            alive[0] += 1

        def __del__(self):
            alive[0] -= 1

    posed = problem(model, "order")

    def outputs(state):
        with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
            result = posed.outputs(state)
        peaks.append(alive[0])
        return result

    taught(model, method(name, search=search), dataclasses.replace(posed, outputs=outputs))
    assert len(peaks) == passes
    assert max(peaks) == peaks[0] > 0


@pytest.mark.parametrize("search", ["reuse", "exact"])
@pytest.mark.parametrize("name", ["alice", "smart"])
def test_the_default_rule_still_bites_in_bf16(model, name, search):
    found = {}
    for chosen in ("random", name):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16):
            posed = problem(model, "order", rows=records(model, "order", 32))
            found[chosen] = taught(model, method(chosen, search=search, dropout="shared"), posed, probe=True)[0]
    assert found[name]["divergence"] > 5 * found["random"]["divergence"]
    assert name == "smart" or found[name]["loss_rise"] > 5 * abs(found["random"]["loss_rise"])


def test_the_probe_reports_delta_alone_and_leaves_training_alone(tiny):
    model, found = build(tiny(), dropout=0.2), []
    for probe in (False, True):
        torch.manual_seed(0)
        found.append(taught(model, method("alice", rule="paper"), problem(model, "order"), probe=probe))
    assert_same(found[0][1], found[1][1], tolerance=0)
    assert abs(found[1][0]["loss_rise"]) < 1e-3
    assert found[1][0]["flip_rate"] == 0


def test_divergences_are_finite_for_a_certain_model(model):
    target = problem(model, "lasts").target
    logits = torch.tensor([[200.0, -200.0]] * 6, requires_grad=True)
    for function in (*DIVERGENCES.values(), stable_kl):
        value = divergence(function, logits, -logits.detach(), target)
        assert value.isfinite() and torch.autograd.grad(value, logits)[0].isfinite().all()


@pytest.mark.parametrize(("name", "search"), [("alice", "exact"), ("pkg_adv", "reuse"), ("freelb", None)])
def test_backward_passes_run_outside_autocast(model, name, search):
    seen = []
    with (
        model.heads["order"].output.register_full_backward_hook(
            lambda *_: seen.append(torch.is_autocast_enabled("cpu"))
        ),
        torch.autocast("cpu", torch.bfloat16),
    ):
        teach(method(name, search=search), problem(model, "order"))
    assert gradients(model) and len(seen) >= 2 and not any(seen)
