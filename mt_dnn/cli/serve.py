"""The serve command."""

from collections.abc import Sequence

from data_utils.errors import require_packages
from mt_dnn.cli.flags import parse
from mt_dnn.serving.settings import ServeConfig


def serve(argv: Sequence[str]) -> None:
    """Answer a model's tasks over HTTP."""
    config = parse(ServeConfig, "mt-dnn serve", argv)
    require_packages(("fastapi", "uvicorn", "httptools"), "mt-dnn serve")

    from mt_dnn.serving.server import run_server

    run_server(config)
