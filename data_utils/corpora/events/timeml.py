"""TimeML event duration: does the marked event last longer than a day?"""

from pathlib import Path

from data_utils.corpora.corpus import Conversion, Corpus, Row, digest, hold_out, mark_tokens
from data_utils.corpora.reading import damaged, known_label, read_table
from data_utils.corpora.sources import Pinned, Sources

REVISION = "CogComp/TacoLM/7e5f816858c30e00424e89de563c61c93ab9722f"
TRAIN = Pinned(
    REVISION, "data/timebank/train.formatted.txt", "9d080fdde5fa80c819de5ac47d25e745c982374c899163430e0d6e82a1268e5a"
)
TEST = Pinned(
    REVISION, "data/timebank/test.formatted.txt", "b314d665cfba2240f85deead8776162469385d0ba3d8f491a2b23c1840d34b17"
)
LABELS = {"0": "no", "1": "yes"}


def join_pieces(pieces: list[str]) -> list[str]:
    """The words that BERT's word pieces spell."""
    return " ".join(pieces).replace(" ##", "").split()


def read(path: Path) -> list[Row]:
    rows = []
    for line, (sentence, index, _, _, label) in read_table(path, 5):
        pieces = sentence.split()
        if not index.isdecimal() or int(index) >= len(pieces):
            raise damaged(path, line, f"the event index {index!r} is not a number from 0 to {len(pieces) - 1}")
        words = join_pieces(pieces)
        end = len(join_pieces(pieces[: int(index) + 1]))
        # Each row keeps its own event word in one piece, so only the joined text identifies a sentence.
        group = digest("".join(words))
        label = LABELS[known_label(path, line, label, LABELS)]
        rows.append(Row(f"{group}#{line}", label, (mark_tokens(words, (end - 1, end)),), group))
    return rows


def convert(sources: Sources) -> Conversion:
    train, dev = hold_out(read(sources.get(TRAIN)))
    notes = ["Dev is a fifth of the training sentences. The label yes means longer than a day."]
    return Conversion({"train": train, "dev": dev, "test": read(sources.get(TEST))}, notes)


CORPUS = Corpus(
    title="TimeML: event duration",
    credit="Annotations by Feng Pan, Rutu Mulkar-Mehta and Jerry Hobbs (2006); binary labels and split by Ben Zhou, "
    "Qiang Ning, Daniel Khashabi and Dan Roth (ACL 2020).",
    terms="No licence is stated, and the text is copyrighted news from TimeBank. Research use only.",
    published={"train + dev": "1,248 rows (no: 459, yes: 789)", "test": "1,003 rows (no: 393, yes: 610)"},
    convert=convert,
)
