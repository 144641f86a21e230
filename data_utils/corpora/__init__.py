"""The benchmarks: published files in, MT-DNN's canonical TSV out."""

from contextlib import ExitStack
from pathlib import Path

from data_utils.corpora.commonsense import cosmosqa, mctaco, storycloze, tea
from data_utils.corpora.corpus import Corpus
from data_utils.corpora.events import event_tags, matres, mavenere, tbdense, timeml
from data_utils.corpora.report import report, shortened
from data_utils.corpora.sources import Sources
from data_utils.errors import InputError, one_of
from data_utils.files import replacing

__all__ = ["CORPORA", "write_corpus"]

CORPORA: dict[str, Corpus] = {
    "mctaco": mctaco.CORPUS,
    "timeml": timeml.CORPUS,
    "matres": matres.CORPUS,
    "matres2": matres.TWO_CLASS_CORPUS,
    "tbdense": tbdense.CORPUS,
    "events": event_tags.CORPUS,
    "tea": tea.CORPUS,
    "storycloze": storycloze.CORPUS,
    "mavenere": mavenere.CORPUS,
    "cosmosqa": cosmosqa.CORPUS,
}


def write_corpus(name: str, root_dir: Path, source: Path | None = None, *, normalize_durations: bool = False) -> str:
    """Write `{root_dir}/{name}_{split}.tsv` for every split, or for none, and return the report to print."""
    if name not in CORPORA:
        raise InputError(f"There is no corpus {name!r}. {one_of(name, CORPORA)}")
    if normalize_durations and name != "mctaco":
        raise InputError(f"--normalize_durations is for mctaco only. Leave it out for {name}.")
    if root_dir.exists() and not root_dir.is_dir():
        raise InputError(f"{root_dir} is not a folder. Give --root_dir a folder to write to.")

    sources = Sources(source)
    conversion = CORPORA[name].convert(sources)
    if normalize_durations:
        conversion = mctaco.with_normalized_durations(conversion)
    paths = {split: root_dir / f"{name}_{split}.tsv" for split in conversion.splits}
    files = {f"{name}_{split}": rows for split, rows in conversion.splits.items()} | conversion.beside
    with ExitStack() as renames:
        for stem, rows in files.items():
            scratch = renames.enter_context(replacing(root_dir / f"{stem}.tsv"))
            scratch.write_text("".join(row.line() for row in rows), encoding="utf-8", newline="\n")

    earlier = sorted(set(root_dir.glob(f"{name}_*test.tsv")) - set(paths.values()))
    for note, named in (
        ("Used although the checksum is not the published one", sources.altered),
        ("Empty, as the source has too few rows", [paths[split] for split in paths if not conversion.splits[split]]),
        ("Left from an earlier run", [path for path in earlier if not path.stem.startswith(f"{name}_timeline_")]),
    ):
        if named:
            conversion.notes.append(f"{note}: {', '.join(shortened([str(file) for file in named]))}")
    return report(CORPORA[name], conversion, str(root_dir / f"{name}_{{{','.join(paths)}}}.tsv"))
