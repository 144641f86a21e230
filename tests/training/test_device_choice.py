"""What `auto` picks, on pretended hardware."""

import pytest
import torch
import torch.distributed as dist

from mt_dnn import InputError
from mt_dnn.hardware import Hardware
from mt_dnn.runtime import Runtime, started


def pretend_a_gpu(monkeypatch, *, runs):
    def ones(size, device):
        if not runs:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore lines")
        return torch.zeros(size) + 1

    monkeypatch.setattr(torch, "ones", ones)
    for name, answer in {"is_available": True, "current_device": 0, "is_bf16_supported": True, "set_device": 0}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)


def test_a_gpu_that_torch_cannot_run_on_is_passed_over_or_refused(monkeypatch, caplog):
    pretend_a_gpu(monkeypatch, runs=False)
    assert Runtime.alone(Hardware()).device.type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match=r"cannot run on the GPU .*device\)\. Install"):
        Runtime.alone(Hardware(device="cuda"))


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_gpus_join_through_nccl_only_where_torch_has_it(monkeypatch, has_nccl, backend):
    pretend_a_gpu(monkeypatch, runs=True)
    joined = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(dist, "init_process_group", joined.append)
    for name, answer in {
        "is_nccl_available": has_nccl,
        "new_group": 0,
        "get_rank": 0,
        "destroy_process_group": 0,
    }.items():
        monkeypatch.setattr(dist, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(dist, "all_gather_object", lambda *_: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with started(Hardware()) as runtime:
        assert (runtime.device.type, joined) == ("cuda", [backend])


@pytest.mark.parametrize(
    ("precision", "instructions", "kernels", "updates", "evaluation"),
    [
        ("auto", "avx512_bf16", "AVX512", "bf16", "fp32"),
        ("fast", "avx512_bf16", "AVX512", "bf16", "bf16"),
        ("fp32", "avx512_bf16", "AVX512", "fp32", "fp32"),
        ("auto", "avx512_bf16", "AVX2", "fp32", "fp32"),
        ("auto", "avx512_f", "AVX512", "fp32", "fp32"),
        ("fast", "avx2", "AVX2", "fp32", "fp32"),
    ],
)
def test_a_cpu_takes_bf16_only_if_it_has_it(monkeypatch, precision, instructions, kernels, updates, evaluation):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {instructions: True}, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: kernels)
    runtime = Runtime.alone(Hardware(precision=precision))
    assert (runtime.for_updates().precision, runtime.precision) == (updates, evaluation)
    assert runtime.describe().endswith(updates)
