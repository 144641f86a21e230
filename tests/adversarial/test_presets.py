from dataclasses import replace

from tests.support.modelling import method


def test_symmetric_is_fast_alice_with_three_settings():
    spelled_out = method("fast_alice", divergence="sym_kl", two_sided=True, dropout="fresh")
    assert method("symmetric") == replace(spelled_out, name="symmetric")
    assert method("symmetric", divergence="js").divergence == "js"
