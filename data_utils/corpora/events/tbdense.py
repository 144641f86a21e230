"""TB-Dense: which of six temporal relations holds between the marked events?"""

from data_utils.corpora.corpus import Conversion, Corpus, Row
from data_utils.corpora.events import tempeval
from data_utils.corpora.reading import known_label, read_table
from data_utils.corpora.sources import Pinned, Sources
from data_utils.errors import located

LINKS = Pinned(
    "paramitamirza/CATENA/2d826899876ff46c4523875537e9c64f483995ec",
    "data/TimebankDense.T3.txt",
    "61f8d65ed784009299e3ee9f2ff8458e40e702ef7643c47592ab0ca8a5558c49",
)
LABELS = {"b": "BEFORE", "a": "AFTER", "i": "INCLUDES", "ii": "IS_INCLUDED", "s": "SIMULTANEOUS", "v": "VAGUE"}
DEV = ("APW19980227.0487", "CNN19980223.1130.0960", "NYT19980212.0019", "PRI19980216.2000.0170", "ed980111.1130.0089")
TEST = (
    "APW19980227.0489",
    "APW19980227.0494",
    "APW19980308.0201",
    "APW19980418.0210",
    "CNN19980126.1600.1104",
    "CNN19980213.2130.0155",
    "NYT19980402.0453",
    "PRI19980115.2000.0186",
    "PRI19980306.2000.1675",
)


def convert(sources: Sources) -> Conversion:
    notes = [
        "The split is the standard one, with links between two events only. The paper's training counts match no "
        "published file, and its test labels add up to 1,427."
    ]
    conversion = Conversion({"train": [], "dev": [], "test": []}, notes)
    path, documents = sources.get(LINKS), tempeval.Documents(sources)
    for line, (name, first, second, code) in read_table(path, 4):
        label = LABELS[known_label(path, line, code, LABELS)]
        if first.startswith("t") or second.startswith("t"):
            continue
        split = "dev" if name in DEV else "test" if name in TEST else "train"
        try:
            conversion.splits[split].append(
                Row(f"{name}#{line}", label, (documents[name].passage(first, second),), name)
            )
        except tempeval.UnresolvedError as error:
            conversion.unresolved.append(located(path.name, line, f"{name} {error}"))
    return conversion


CORPUS = Corpus(
    title="TB-Dense: temporal relations between events",
    credit=f"Taylor Cassidy, Bill McDowell, Nathanael Chambers and Steven Bethard (ACL 2014). {tempeval.CREDIT}",
    terms=f"The annotations have a BSD-style licence (their README names Apache 2.0). {tempeval.TERMS}",
    published={
        "train": "4,177 rows (AFTER: 730, BEFORE: 885, INCLUDES: 209, IS_INCLUDED: 275, SIMULTANEOUS: 63, "
        "VAGUE: 2,015)",
        "test": "1,426 rows (AFTER: 278, BEFORE: 380, INCLUDES: 57, IS_INCLUDED: 52, SIMULTANEOUS: 22, VAGUE: 638)",
    },
    convert=convert,
)
