"""The contrast sets: test items that people edited so that a small change of wording tests the decision."""

from pathlib import Path

from data_utils.corpora.sources import Pinned, Sources

REVISION = "allenai/contrast-sets/e2b87316ba7b30093bc9ffbc340e6550cab79f67"


def find(sources: Sources, files: tuple[Pinned, Pinned], notes: list[str]) -> tuple[Path, Path] | None:
    """The files of originals and of edits, if both are there. Adds their credit, or their absence, to `notes`."""
    original, perturbed = map(sources.find, files)
    if original is None or perturbed is None:
        notes.append(f"No contrast splits were written. They need {files[0].url()} and {files[1].url()}.")
        return None
    notes.append("The contrast sets are by Matt Gardner and colleagues (Findings of EMNLP 2020). No licence is stated.")
    return original, perturbed
