import pytest

from tests.support.helpers import read_lines, write_rows


@pytest.fixture
def prepro(run, tiny, tmp_path):
    """Preprocess one file as the training split of a task `t`, and return its records, or the error."""

    def records(definition, content, *flags, name="t.tsv", fails=False):
        if isinstance(content, list):
            write_rows(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "t.yml").write_text(f"t: {{{definition}, dev_share: 0, files: {{train: {name}}}}}")
        outcome = run("prepro", "--task_def", "t.yml", "--model", tiny(), *flags, fails=fails)
        return outcome.err if fails else read_lines("data/tiny-roberta/t_train.json")

    return records
