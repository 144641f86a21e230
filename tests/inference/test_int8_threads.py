import threading

import pytest
import torch

from mt_dnn import Predictor
from mt_dnn.modeling.encoder.int8 import Int8Linear
from tests.support.helpers import FILLER


@pytest.mark.slow
def test_int8_batches_run_side_by_side_and_answer_as_on_one_thread(train, monkeypatch, request):
    pytest.importorskip("onnxruntime")
    train("lasts")
    before, seen, forward = torch.get_num_threads(), set(), Int8Linear.forward
    request.addfinalizer(lambda: torch.set_num_threads(before))
    predictor = Predictor.load("run", precision="int8")
    texts = [" ".join(FILLER[n % 9 :] * (1 + n % 4)) for n in range(120)]
    torch.set_num_threads(1)
    expected = predictor.predict("lasts", texts)

    def noting(layer, x):
        seen.add((threading.current_thread() is threading.main_thread(), torch.get_num_threads()))
        return forward(layer, x)

    monkeypatch.setattr(Int8Linear, "forward", noting)
    torch.set_num_threads(2)
    assert predictor.predict("lasts", texts) == expected
    assert seen == {(False, 1)} and torch.get_num_threads() == 2
