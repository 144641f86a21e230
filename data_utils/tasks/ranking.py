"""Multiple choice: one right candidate among several."""

from collections.abc import Sequence

from data_utils.errors import InputError
from data_utils.tasks.base import Decoded, Label, Outputs, Prediction, Record, TaskType, is_number, softmax
from data_utils.tasks.definition import TaskDef, ZeroShot
from data_utils.text.cell_parsing import whole


class Ranking(TaskType):
    formats = ("PremiseAndMultiHypothesis",)
    metrics = ("ACC", "Consistency")
    has_candidates = True
    picks_one = True
    upstream_loss = "RankCeCriterion"

    @classmethod
    def zero_shot_error(cls, task: TaskDef, block: ZeroShot) -> str | None:
        return "has candidates, but a Ranking task brings its own. Remove them." if block.candidates else None

    def parse(self, text: str, parts: int) -> Label:
        cells = [cell.strip() for cell in text.split(",")]
        if len(cells) != parts:
            raise InputError(f"{len(cells)} labels for {parts} candidates. Give each candidate one, as in 0,1,0.")
        merits = [self.class_id(cell) if self.task.labels else self.decimals.parse(cell) for cell in cells]
        return merits if min(merits) < max(merits) else None  # equal merits say nothing: the row has no label

    def parse_guess(self, text: str, candidates: Sequence[str], parts: int) -> Label:
        if text in candidates:
            return candidates.index(text)
        if (position := whole(text)).isdecimal() and len(position) < 9 and int(position) < parts:
            return int(position)
        raise InputError(f"{text!r:.80} is not a candidate. Give its position from 0, or: {', '.join(candidates)}.")

    def gold(self, record: Record) -> Label:
        return None if record["label"] is None else record["olabel"]

    def record_error(self, record: Record) -> str | None:
        count, merits = len(record["token_id"]), record.get("olabel")
        if not (isinstance(merits, list) and len(merits) == count and all(map(is_number, merits))):
            return "`olabel` does not hold a number for each candidate"
        return None if record["label"] in range(count) else "the label is not the position of a candidate"

    def pairs(self, gold: Label, guess: Label) -> tuple[Sequence[float], Sequence[float]]:
        return (guess if gold[guess] == max(gold) else gold.index(max(gold)),), (guess,)

    def from_export(self, record: Record, logits: Outputs) -> Outputs:
        return logits[:, 0]

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        ids = record["ruid"]
        best, shares = int(outputs.argmax()), softmax(outputs).tolist()
        prediction = Prediction(record["uid"], ids[best], dict(zip(ids, shares, strict=True)))
        return Decoded(prediction, best, ids, [int(n == best) for n in range(len(ids))], shares)
