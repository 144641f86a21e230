"""The settings of `mt-dnn report`."""

from pathlib import Path

from data_utils.settings import Encoding, Settings


class ReportConfig(Settings):
    """Compare runs, or with --input two models on a labelled file, as Markdown and as one HTML page."""

    positional = "sources"

    sources: tuple[Path, ...] = (Path("runs"),)
    """Run folders, folders of them, or a sweep's results. With --input: the old model and the new one, each a run, a
    model folder or an ONNX export."""
    output_dir: Path = Path("report")
    """Gets report.md, report.html, and plots/ or with --input changed.csv."""
    reference: str | None = None
    """The method or run folder that the others are tested against. Unset: the method `none`, or else the first."""
    input: Path | None = None
    """Labelled rows for both models to answer. Rows that either has learnt are left out."""
    encoding: Encoding | None = None
    """The encoding of --input, such as cp1250. Unset: it is detected."""
    sheet: str | None = None
    """The sheet of --input to read, if it is a workbook with several."""
    task: str | None = None
    """The task of --input. It may be left out if the models have one task."""
