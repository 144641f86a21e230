"""What is compared. Each system learns from rows, and gives a function from texts to labels."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from transformers import AutoModel, AutoTokenizer

import mt_dnn
from data_utils.errors import Errors
from data_utils.tables import Line, Table
from experiments.small_files.draws import Rows
from mt_dnn.fitting import recipe
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.encoder import choose_encoder
from mt_dnn.fitting.settings import FitConfig
from mt_dnn.training.run import train

Classifier = Callable[[list[str]], Sequence[Any]]

SETFIT_ROUNDS = 10  # each draws a like and an unlike partner for every row
SETFIT_MOST_UPDATES = 625  # what ten rounds come to on 500 rows


def _logistic() -> Any:
    return LogisticRegression(C=10, class_weight="balanced", max_iter=1000)


def tfidf(rows: Rows, model: str) -> Classifier:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    fitted = make_pipeline(make_union(words, letters), _logistic()).fit(*zip(*rows, strict=True))
    return lambda texts: list(fitted.predict(texts))


def frozen(rows: Rows, model: str) -> Classifier:
    """Written on the stock model, so that it shares no code with `fit`."""
    tokenizer, encoder = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model).eval()

    @torch.inference_mode()
    def embed(texts: Sequence[str]) -> Any:
        means = [encoder(**tokenizer(text, truncation=True, return_tensors="pt"))[0][0].mean(0) for text in texts]
        return torch.nn.functional.normalize(torch.stack(means)).numpy()

    texts, labels = zip(*rows, strict=True)
    fitted = _logistic().fit(embed(texts), labels)
    return lambda texts: list(fitted.predict(embed(texts)))


def setfit(rows: Rows, model: str) -> Classifier:
    """SetFit's own defaults, but for its rounds of pairs and a class-balanced head."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    names, labels = np.unique([label for _, label in rows], return_inverse=True)
    classifier = SetFitModel.from_pretrained(model, head_params={"class_weight": "balanced"})
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            num_iterations=SETFIT_ROUNDS,
            max_steps=SETFIT_MOST_UPDATES if len(rows) > 600 else -1,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        data = Dataset.from_dict({"text": [text for text, _ in rows], "label": labels.tolist()})
        Trainer(model=classifier, args=arguments, train_dataset=data).train()
    return lambda texts: list(names[np.asarray(classifier.predict(texts))])


def _classifier(predictor: mt_dnn.Predictor) -> Classifier:
    return lambda texts: [answer.label for answer in predictor.predict("label", texts)]


def fit(rows: Rows, model: str) -> Classifier:
    return _classifier(mt_dnn.fit([{"text": text, "label": label} for text, label in rows], "label", model=model)[0])


def _tuned(changes: dict[str, Any], rows: Rows, model: str) -> Classifier:
    """The last step of `fit` alone, with these settings in place of the recipe's."""
    with tempfile.TemporaryDirectory() as folder:
        config = FitConfig(file=Path("rows"), label=["label"], model=model, output_dir=Path(folder))
        dataset = Dataset(
            Table(["text", "label"], (Line(n, list(x)) for n, x in enumerate(rows))), "rows", config, Errors()
        )
        encoder = choose_encoder(model, dataset)
        tasks, frame = recipe.tasks_and_rows(dataset, encoder, "ends", Path(folder))
        settings = recipe.train_config(dataset, encoder, "ends", config).model_copy(update=changes | {"folds": None})
        result = train(settings, tasks, given={"label": {"train": frame}})
        return _classifier(mt_dnn.Predictor.load(result.best))


_CANDIDATES: dict[str, dict[str, Any]] = {name: {"adv_method": name} for name in ("none", "fast_alice")}
_CANDIDATES |= {"text": recipe.TEXT_SETTINGS, "text_with_kl": {"adv_method": "text"}}

SYSTEMS: dict[str, Callable[[Rows, str], Classifier]] = {x.__name__: x for x in (tfidf, frozen, setfit, fit)}
SYSTEMS |= {name: partial(_tuned, changes) for name, changes in _CANDIDATES.items()}
