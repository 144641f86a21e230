import pytest

from data_utils.errors import InputError
from data_utils.task_loading import bundled, load_tasks

HEAD = "t:\n  data_format: PremiseOnly\n  task_type: Classification\n"


@pytest.fixture
def load(tmp_path):
    def tasks(text, *wanted):
        (tmp_path / "t.yml").write_text(text)
        return load_tasks(str(tmp_path / "t.yml"), wanted)

    return tasks


def test_words_stay_words_and_numbers_become_numbers(load):
    task = load(
        HEAD + "  labels: [yes, no, null, 007, 1.0, ~, On]\n  adv_epsilon: 1e-5\n  question: yes\n  dropout_p:\n"
    )["t"]
    assert task.labels == ["yes", "no", "null", "007", "1.0", "~", "On"]
    assert (task.adv_epsilon, task.question, task.dropout_p) == (1e-5, True, None)


def test_anchors_and_merges(load):
    tasks = load(
        "a: &base {data_format: PremiseOnly, task_type: Classification, n_class: 2}\nb: {<<: *base, n_class: 3}"
    )
    assert [task.n_class for task in tasks.values()] == [2, 3]


def test_every_error_is_reported_at_once_with_its_line(load):
    text = HEAD + (
        "  lables: [a, b]\n  dropout_p: 2\n  metric_meta: [Pearson]\n  events: 1\n  events: 2\n"
        "u:\n  task_type: Regresion\n"
        "../v: {data_format: PremiseOnly, task_type: Classification, labels: [a, b, c], "
        "n_class: 2, metric_meta: [F1]}\n"
    )
    with pytest.raises(InputError) as raised:
        load(text)
    for expected in (
        "line 4: t.lables is not a known key. Did you mean 'labels'?",
        "line 5: t.dropout_p cannot be '2'",
        "line 6: t.metric_meta has 'Pearson'",
        "line 8: 'events' is already set on line 7",
        "line 9: u.data_format is missing",
        "line 10: u.task_type cannot be 'Regresion'",
        "line 11: ../v is a task name",
        "line 11: ../v.n_class is 2, but there are 3 labels",
        "line 11: ../v.metric_meta has F1, which needs exactly two classes",
    ):
        assert expected in str(raised.value)


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing yet", "holds no settings"),
        ("t: [1, 2\n", "not valid YAML"),
        ("t:\n\tn_class: 2\n", "spaces, not tabs"),
        ("data_format: PremiseOnly\n", "should be a task's name"),
        ("t: !!python/object/apply:os.getcwd []\n", "tags are not read"),
        pytest.param("t: " + "[" * 5000 + "]" * 5000, "levels deep", id="deep"),
        pytest.param(BOMB, "once aliases are expanded", id="aliases"),
        ("t: &t {a: *t}", "once aliases are expanded"),
        pytest.param("#" * 2_100_000, "2,000,000", id="large"),
        ("format_version: 2\n" + HEAD, "Upgrade"),
        (HEAD + "  split_names: [train, ../../x]\n", "becomes a file name"),
        (HEAD + r'  files: {train: "C:\Users\me\a.csv"}', "line 4: .* Windows path in single quotes"),
        (HEAD + r'  files: {train: "rows\train.csv"}', "line 4: .* Windows path in single quotes"),
        ("t: {data_format: MLM, task_type: MaskLM, metric_meta: [MSE]}", "It has none"),
        (HEAD + "  labels: [a, a]\n", "a label twice"),
        (HEAD + "  labels: [a, b]\n  class_weights: {c: 2}\n", "not a label"),
        (HEAD + "  metric_meta: [GroupEM]\n", "needs groups"),
        (HEAD + "  labels: [a, b]\n  zero_shot: {candidates: {a: x}}\n", "a text for each label"),
        (HEAD + "  labels: [a, b]\n  zero_shot: {question: '{e1}', candidates: {a: x, b: y}}\n", "rows lack"),
        ("t: {data_format: Sequence, task_type: Regression}", "does not suit"),
        ("t: {data_format: PremiseOnly, task_type: Regression, class_weights: balanced}", "does not apply"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_bundled_names_and_comma_lists():
    names = set(bundled()) - {"timeline"}
    assert set(load_tasks(",".join(names))) == names - {"demo"} | {"duration", "order"}
    assert list(load_tasks("timeline")) == ["matres", "events", "timeml", "dating", "status"]
    with pytest.raises(InputError, match="Did you mean 'mctaco'"):
        load_tasks("mc-taco")
    with pytest.raises(InputError, match="defined twice"):
        load_tasks("timeml,timeml")


def test_a_key_may_be_repeated_with_its_value_and_a_template_may_hold_an_escape(load):
    text = '  labels: [a, b]\n  labels: [a, b]\n  zero_shot: {candidates: {a: "x\\ny", b: z}}\n'
    assert load(HEAD + text)["t"].zero_shot.candidates["a"] == "x\ny"


@pytest.mark.parametrize("error", ["labels: [a, b], n_class: 3", "events: 1, events: 2", "dropout_p: high"])
def test_an_error_stops_only_the_task_that_has_it(load, caplog, error):
    text = HEAD + f"u: {{data_format: PremiseOnly, task_type: Classification, {error}}}"
    assert list(load(text, "t_matched")) == ["t"]
    assert "skipping task 'u'" in caplog.text and "line 4" in caplog.text
    for wanted in ([], ["t", "u"]):
        with pytest.raises(InputError, match="line 4"):
            load(text, *wanted)


def test_upstreams_metrics_that_do_not_apply_here_are_left_out(load, caplog):
    tasks = load(
        "m: {data_format: MLM, task_type: MaskLM, metric_meta: [ACC]}\n"
        "r: {data_format: PremiseAndMultiHypothesis, task_type: Ranking, metric_meta: [MCC, ACC]}"
    )
    assert [task.metric_meta for task in tasks.values()] == [None, ["ACC"]]
    assert "line 2: r.metric_meta has MCC" in caplog.text


def test_an_unknown_key_is_refused_but_for_upstreams_own(tmp_path):
    task = "t: {data_format: PremiseOnly, task_type: Regression, actf: tanh, encoder_type: BERT%s}"
    (path := tmp_path / "t.yml").write_text(task % "")
    assert list(load_tasks(str(path))) == ["t"]
    path.write_text(task % ", epochs: 3")
    with pytest.raises(InputError, match=r"line 1: t.epochs is not a known key"):
        load_tasks(str(path))
