"""Upstream MT-DNN's spellings in task definitions."""

from typing import Any

from data_utils.metrics.functions import METRICS
from data_utils.tasks import TASK_TYPES
from data_utils.yaml_file import KeyPath

_SPELLINGS = {
    "Seqence": "Sequence",
    "SeqenceLabeling": "SequenceLabeling",
    "MRC": "CLUE_SPAN",
    "SpanClassification": "Span",
    "SpanClassificationYN": "SpanYN",
}
_METRIC_PAIRS = {"emf1": ["SpanF1", "EM"], "emf12": ["SpanF1", "EM"]}
_LACKING_TYPES = {
    "SpanSeqenceLabeling",
    "ClozeChoice",
    "SeqenceGeneration",
    "SeqenceGenerationMRC",
    "EncSeqenceGeneration",
}
_LACKING_FORMATS = {"CLUE_CLASSIFICATION", "CLUE_SEQ", "CLUE_GEN", "ClozeChoice"}
_WITHOUT_EFFECT = ("actf", "encoder_type")
_ADV_LOSSES = {
    "KlCriterion": "kl",
    "NsKlCriterion": "kl",
    "SymKlCriterion": "sym_kl",
    "NsSymKlCriterion": "sym_kl",
    "JSCriterion": "js",
    "HLCriterion": "hellinger",
}
_KD_LOSSES = {"MseCriterion": "mse"} | dict.fromkeys(
    ("CeCriterion", "KlCriterion", "NsKlCriterion", "SymKlCriterion", "NsSymKlCriterion"), "kl"
)


def unsupported(given: dict[str, Any]) -> str | None:
    """What an upstream task asks for that we lack, if anything."""
    for key, lacking in (("task_type", _LACKING_TYPES), ("data_format", _LACKING_FORMATS)):
        if str(given.get(key)) in lacking:
            return f"has the {key} {given[key]}, and that is not supported. See docs/from-mt-dnn.md."
    return None


def metric_spellings(metrics: str | list[Any]) -> list[Any]:
    """A list or comma list of metrics, in any letter case."""
    names = {name.lower(): name for name in METRICS}
    listed = metrics if isinstance(metrics, list) else [part.strip() for part in metrics.split(",")]
    return [x for name in listed for x in _METRIC_PAIRS.get(str(name).lower(), [names.get(str(name).lower(), name)])]


def unused_metrics(settings: dict[str, Any]) -> list[str]:
    """Metrics that upstream's files list for hidden tokens and spans, or over a ranking task's single candidates."""
    by_type = {"MaskLM": ("ACC",), "Ranking": ("F1", "MCC", "AUC"), "Span": ("ACC", "MCC"), "SpanYN": ("ACC", "MCC")}
    unused = by_type.get(str(settings.get("task_type")), ())
    metrics = settings.get("metric_meta")
    return [metric for metric in metrics if metric in unused] if isinstance(metrics, list) else []


def modernised(given: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[KeyPath, str]]]:
    """A task's settings in our spelling, and the errors in the keys that only upstream has."""
    settings = {key: value for key, value in given.items() if key not in _WITHOUT_EFFECT}
    errors: list[tuple[KeyPath, str]] = []
    for key, names in (
        ("data_format", _SPELLINGS),
        ("task_type", _SPELLINGS),
        ("adv_loss", _ADV_LOSSES),
        ("kd_loss", _KD_LOSSES),
    ):
        if key in settings:
            settings[key] = names.get(str(settings[key]), settings[key])
    if isinstance(metrics := settings.get("metric_meta"), str | list):
        settings["metric_meta"] = metric_spellings(metrics)

    kind = TASK_TYPES.get(str(settings.get("task_type")))
    if kind and kind.formats == ("CLUE_SPAN",):  # upstream's span tasks have had several formats and losses
        if settings.get("data_format") == "PremiseAndOneHypothesis":
            settings["data_format"] = "CLUE_SPAN"
        if settings.get("loss") in ("SpanCeCriterion", "SpanYNCeCriterion"):
            del settings["loss"]
    own_loss = kind and kind.upstream_loss
    if str(settings.get("loss")).endswith("Criterion") and (loss := settings.pop("loss")) != own_loss and own_loss:
        errors.append((("loss",), f"cannot be {loss!r} for {settings['task_type']}. Use {own_loss}, or remove it."))
    if own_loss == settings.get("adv_loss") == "MseCriterion":  # regression always uses squared error
        del settings["adv_loss"]
    return settings, errors
