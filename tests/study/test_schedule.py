from mt_dnn.study.results import Run
from mt_dnn.study.sweep.plan import Candidate, Group
from mt_dnn.study.sweep.schedule import pick, ranked


def test_a_candidate_without_a_dev_score_ranks_below_every_error():
    scores = {"diverged": [None, None], "half": [-0.1, None], "rough": [-9.0, -7.0], "close": [-0.5, -0.4]}  # -MSE
    group = Group([Candidate("r", "m", {}, {}, [], key) for key in scores], [1, 2], [1, 2])
    runs = {
        f"{key}-seed{seed}": Run(run="", trained_on="t", encoder="e", method="m", seed=seed, selection_score=score)
        for key, own in scores.items()
        for seed, score in enumerate(own, 1)
    }
    assert [candidate.key for candidate in ranked(group, runs)] == ["close", "rough", "diverged", "half"]
    assert pick(group, runs, ()).key == "close"
