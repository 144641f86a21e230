"""TEA: does one sentence entail another that differs in tense and aspect?"""

from dataclasses import replace

from data_utils.corpora.corpus import Conversion, Corpus, Row, digest, linked, three_splits
from data_utils.corpora.reading import known_label, read_table
from data_utils.corpora.sources import Pinned, Sources

PAIRS = Pinned(
    "tttthomasssss/iwcs2019/5f04122e1343f08021b67b9629582b3235ee91ae",
    "datasets/TEA.txt",
    "dfcc7e9993307c37266fbdafae720f23e93f065803f0c6b33226e73f9e7712a2",
)
LABELS = {"0": "not_entailment", "1": "entailment"}


def convert(sources: Sources) -> Conversion:
    path = sources.get(PAIRS)
    rows = [
        Row(str(line), LABELS[known_label(path, line, label, LABELS)], (premise, hypothesis), digest(premise))
        for line, (premise, hypothesis, label, _, _) in read_table(path, 5, separator=",", header="sentence_1")
    ]
    notes = [
        "TEA has no official split, and the paper's has more rows than the 11,138 that exist. Here pairs that share a "
        "sentence stay in one split, so scores are not comparable with the paper's."
    ]
    return Conversion(three_splits([replace(row, uid=f"{row.group}#{row.uid}") for row in linked(rows)]), notes)


CORPUS = Corpus(
    title="TEA: temporal and aspectual entailment",
    credit="Thomas Kober, Sander Bijl de Vroe and Mark Steedman (IWCS 2019).",
    terms="MIT licence.",
    published={"train + dev": "10,540 rows", "test": "1,646 rows"},
    convert=convert,
)
