"""The logs that grow during a run: metrics.jsonl, the TensorBoard events, and the curves of its trackers."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from mt_dnn.run.tracking import Tracker


class MetricsLog:
    """Each log is written whole at every entry, and cut back to its saved size on resuming."""

    def __init__(self, folder: Path, tensorboard_dir: Path, sizes: Mapping[str, int], tracker: Tracker) -> None:
        self.tracker = tracker
        self.paths = {
            "metrics": folder / "metrics.jsonl",
            "events": folder / tensorboard_dir / "events.out.tfevents.run",
        }
        for name, path in self.paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.truncate(min(sizes.get(name, 0), file.tell()))
        if not self.sizes()["events"]:
            self._event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def sizes(self) -> dict[str, int]:
        return {name: path.stat().st_size for name, path in self.paths.items()}

    def _event(self, event: Event) -> None:
        with self.paths["events"].open("ab") as file:  # SummaryWriter's thread would report a full disk as a traceback
            RecordWriter(file).write(event.SerializeToString())

    def scalars(self, step: int, prefix: str, values: Mapping[str, object]) -> None:
        event = Event(wall_time=time.time(), step=step)
        for name, value in values.items():
            if isinstance(value, float):
                event.summary.value.add(tag=f"{prefix}/{name}", simple_value=value)
        self._event(event)
        self.tracker.scalars(step, prefix, values)

    def entry(self, values: Mapping[str, object]) -> None:
        with self.paths["metrics"].open("a", encoding="utf-8") as file:
            file.write(json.dumps(values) + "\n")
