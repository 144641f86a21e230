"""A number for each row."""

from collections.abc import Sequence

from data_utils.tasks.base import Decoded, Label, Outputs, Prediction, Record, TaskType, is_number


class Regression(TaskType):
    formats = ("PremiseOnly", "PremiseAndOneHypothesis")
    metrics = ("Pearson", "Spearman", "MSE")
    refused_keys = TaskType.refused_keys | {"labels"}
    continuous = True
    real_values = True
    upstream_loss = "MseCriterion"

    def probability_columns(self) -> list[str]:
        return []

    def probability_cells(self, prediction: Prediction) -> list[object]:
        return []

    def parse(self, text: str, parts: int) -> Label:
        return self.decimals.parse(text)

    def record_error(self, record: Record) -> str | None:
        return None if is_number(record["label"]) else f"the label {record['label']!r:.40} is not a number"

    def confidence(self, row: Decoded) -> None:
        return None

    def support(self, guess: Label, scores: Sequence[float]) -> float:
        return scores[0]

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        value = float(outputs[0])
        return Decoded(Prediction(record["uid"], value, {}), value, [record["uid"]], [value], [value])
