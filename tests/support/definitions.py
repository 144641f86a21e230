"""Holding a method against its definition in `plain`."""

import pytest
import torch

from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.targets import Classes
from tests.support.modelling import assert_same, gradients, method, problem, records, taught
from tests.support.plain import Plain, PlainPacks

SETTINGS = {
    **{"rule": "relative", "epsilon": 0.1, "step_size": 0.08, "noise_var": 0.03, "p_norm": "inf", "k": 1},
    **{"search": "exact", "divergence": "js", "alpha": 2.0, "clean_weight": 0.5, "two_sided": False},
}


def compare(model, monkeypatch, name, task, site=Site(0), stack="off", twin=None, **changes):  # noqa: B008
    """The definition runs on `twin`, if there is one."""
    twin = twin or model
    settings, rows = SETTINGS | changes, records(model, task)
    transcription = PlainPacks if model.heads[task].task.shared_context else Plain
    plain, posed = transcription(twin, task, rows, *site), problem(model, task, site, rows, stack)
    noise = torch.randn(posed.state.shape, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(torch, "randn_like", lambda *_, **__: noise.clone())
    monkeypatch.setattr(Classes, "wrong_labels", lambda self, _: (self.labels == 0).long())
    expected = plain.total(
        "fast_alice" if name == "symmetric" else name, settings, noise, [int(label == 0) for label in plain.labels]
    )
    expected.backward()
    expected_gradients = gradients(twin)
    figures, found = taught(model, method(name, **settings), posed)
    assert figures["loss"] == pytest.approx(expected.item(), rel=2e-4)
    assert_same(found, expected_gradients, tolerance=1e-3)
