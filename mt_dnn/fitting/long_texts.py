"""What a fit does with texts that are too long for its encoder."""

from dataclasses import dataclass

from data_utils.tasks.definition import Truncation
from data_utils.tokens.row_encoder import ROWS_AT_ONCE, chunks
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.fitting.dataset import Dataset
from mt_dnn.fitting.encoder import Encoder

WINDOWED_SHARE = 0.02  # of the rows. For fewer, windows are not worth an export that cannot take long texts
LONGEST_WINDOWED = 8192  # tokens, as many as an ordinary batch can hold


@dataclass(frozen=True)
class LongTexts:
    count: int
    rows: int
    limit: int
    truncate: Truncation

    def describe(self) -> str | None:
        if not self.count:
            return None
        if self.truncate == "windows":
            fate = "They are cut into windows, and read whole."
        elif self.truncate == "ends":
            fate = "They are cut to their start and their end, and lose their middle."
        else:
            fate = "The longer text of each is cut, and loses its end."
        return f"{self.count:,} of the {self.rows:,} labelled rows have over {self.limit:,} tokens. {fate}"


def find_long_texts(dataset: Dataset, encoder: Encoder) -> LongTexts:
    tokenizer, texts_in_row = Tokenizer.load(encoder.name), len(dataset.texts[0])
    limit, special = min(encoder.max_seq_len, tokenizer.max_length), tokenizer.templates[texts_in_row].size
    rows = ([(encoder.prompt or "") + text for text in dataset.texts[row]] for row in dataset.labelled)
    joined = (text for text in map(" ".join, rows) if len(text.encode()) + special >= limit)  # no others can be long
    lengths = [
        len(tokens.ids) + special
        for texts in chunks(joined, ROWS_AT_ONCE)
        for tokens in tokenizer.backend.encode_batch_fast(texts, add_special_tokens=False)
    ]
    count = sum(length > limit for length in lengths)
    truncate: Truncation = "ends"
    if dataset.is_tagged:
        truncate = "windows"
    elif texts_in_row > 1:
        truncate = "longest_first"
    elif count >= WINDOWED_SHARE * len(dataset.labelled) and max(lengths) <= LONGEST_WINDOWED:
        truncate = "windows"
    return LongTexts(count, len(dataset.labelled), limit, truncate)
