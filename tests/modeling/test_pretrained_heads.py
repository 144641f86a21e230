import pytest
import torch
import torch.nn.functional as F
import transformers

from mt_dnn.modeling.batching import unpadded
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.modeling.encoder import load_encoder, pretrained_classifier
from tests.support.helpers import WORDS, tiny_config, write_rows
from tests.support.modelling import CPU

ACTIVATIONS = {"tanh": torch.tanh, "relu": F.relu, "gelu": F.gelu, "none": lambda x: x}
LABELS = {2: "late", 0: "soon", 1: "never"}
IDS = [[2, 17, 9, 23, 3], [2, 11, 28, 6, 3]]


def saved(folder, family, kind, **changes):
    torch.manual_seed(0)
    config = tiny_config(family, 30, 0, **{"id2label": LABELS} | changes)
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(config).eval()
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "electra", "deberta-v2", "albert"])
@pytest.mark.parametrize(
    ("kind", "task_type"),
    [
        ("SequenceClassification", "Classification"),
        ("TokenClassification", "SequenceLabeling"),
        ("MultipleChoice", "Ranking"),
    ],
)
def test_the_pieces_give_the_stock_logits(tmp_path, family, kind, task_type):
    stock, ids = saved(tmp_path, family, kind), torch.tensor(IDS)
    head = pretrained_classifier(str(tmp_path))
    assert (head.task_type, head.refusal) == (task_type, None)
    assert head.labels == ([] if task_type == "Ranking" else ["soon", "never", "late"])
    events = None if task_type == "SequenceLabeling" else 0
    tokens = unpadded([{"token_id": IDS, "type_id": [[0] * 5] * 2}], CPU, events=events)
    hidden = load_encoder(str(tmp_path)).eval()(tokens)
    logits = F.linear(
        ACTIVATIONS[head.activation](F.linear(hidden, *head.pooler) if head.pooler else hidden), *head.output
    )
    expected = stock(input_ids=ids[None] if task_type == "Ranking" else ids).logits
    torch.testing.assert_close(logits.flatten(), expected.flatten())


@pytest.mark.parametrize(
    ("family", "changes", "task_type", "refusal"),
    [
        ("bert", {"id2label": {0: "score"}, "initializer_range": 0.02}, "Regression", None),
        ("bert", {"problem_type": "multi_label_classification"}, "MultiLabel", None),
        ("bert", {"problem_type": "regression"}, "Regression", "3 numbers"),
        ("modernbert", {}, "Classification", "ModernBertForSequenceClassification has other layers"),
    ],
)
def test_other_kinds_of_head(tmp_path, family, changes, task_type, refusal):
    saved(tmp_path, family, "SequenceClassification", **changes)
    head = pretrained_classifier(str(tmp_path))
    assert head.task_type == task_type
    assert refusal in head.refusal and head.output is None if refusal else head.activation == "tanh"


def test_without_a_head_no_weights_are_read(tmp_path):
    saved(tmp_path, "bert", "MaskedLM")
    (tmp_path / "model.safetensors").unlink()
    assert pretrained_classifier(str(tmp_path)) is None


def test_a_head_that_is_declared_but_not_stored(tmp_path):
    config = saved(tmp_path, "bert", "MaskedLM").config
    config.architectures = ["BertForTokenClassification"]
    config.save_pretrained(tmp_path)
    assert "classifier.bias is not stored" in pretrained_classifier(str(tmp_path)).refusal


def test_a_stock_question_answering_head_goes_on(run, tiny, tmp_path):
    torch.manual_seed(0)
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(tiny("bert")).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("bert"))
    for part in (stock, tokenizer):
        part.save_pretrained("stock")
    context, question = " ".join(WORDS[:12]), WORDS[3]
    write_rows(tmp_path / "q.tsv", [["context", "question", "answer"], [context, question, WORDS[5]]])
    (tmp_path / "q.yml").write_text(
        "q: {data_format: CLUE_SPAN, task_type: SpanYN, files: {train: q.tsv}, dev_share: 0}"
    )
    flags = ["--model", "stock", "--epochs", 1, "--learning_rate", 1e-12, "--output_dir", "run"]
    assert "continuing with the head" in run("train", "--task_def", "q.yml", *flags).out
    head = load_model("run").heads["q"].output
    torch.testing.assert_close(head.state_dict(), stock.qa_outputs.state_dict())
