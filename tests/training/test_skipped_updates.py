"""An update whose gradient is not finite leaves no trace."""

import pytest
import torch

from mt_dnn import TrainConfig
from mt_dnn.training.optim import Optimizer


@pytest.mark.parametrize("skipped", [0, 2])
@pytest.mark.parametrize("on_mps", [False, True], ids=["cpu", "mps"])
@pytest.mark.parametrize("name", ["adam", "adamax", "sgd"])
def test_a_run_with_a_skipped_update_equals_the_run_without_it(monkeypatch, name, on_mps, skipped):
    monkeypatch.setattr(torch.nn.Parameter, "is_mps", on_mps, raising=False)

    def trained(bad_update):
        torch.manual_seed(0)
        layer = torch.nn.Linear(3, 2)
        optimizer = Optimizer(layer, TrainConfig(optimizer=name, weight_decay=0.1))
        for update in range(4):
            if update == bad_update:
                layer.weight.grad, layer.bias.grad = torch.full((2, 3), torch.nan), torch.ones(2)
                assert not optimizer.step(0.1).isfinite()
            layer.weight.grad, layer.bias.grad = torch.randn(2, 3), torch.randn(2)
            optimizer.step(0.1)
        return layer.state_dict() | optimizer.state()

    torch.testing.assert_close(trained(skipped), trained(None), atol=0, rtol=0)
