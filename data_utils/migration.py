"""What earlier releases stored, brought up to date as it is read. No other module knows of older formats."""

from typing import Any

# The defaults of release 324ee38 that have changed since. A sweep's results list only the settings that were given.
FORMER_DEFAULTS: dict[str, Any] = {"learning_rate": 1e-5, "epochs": 5}


def migrate_score(line: dict[str, Any]) -> None:
    """A line of scores.csv. In version 1 the attack took a far weaker step, so it is not compared with today's."""
    if line.get("format_version") == "1" and "split" in line:
        line["split"] = line["split"].replace(":attack ", ":weak attack ")
