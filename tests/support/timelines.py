"""Rows of the bundled tasks `timeline` that a tiny model learns."""

from data_utils.task_loading import load_tasks
from tests.support.helpers import FILLER, write_rows

VERBS = {"blinked": "no", "knocked": "no", "sneezed": "no", "studied": "yes"}  # in the order in which they happen
TIMES = ["1990", "2019", "monday"]


def timeline_rows(uid, rng):
    """A row of each task. Every time dates every event, and "knocked" is denied."""

    def words():
        return rng.choices([*FILLER, ".", ",", "<", "e1", ">", "and", "b"], k=rng.randint(0, 3))

    (first, second), time = rng.sample(list(VERBS), 2), rng.choice(TIMES)
    listed = [*words(), first, *words(), *rng.sample([second, time], 2), *words()]

    def marked(*own):
        return " ".join(f"<e{own.index(x) + 1}>{x}</e{own.index(x) + 1}>" if x in own else x for x in listed)

    tags = ["B-EVENT" if x in VERBS else "B-TIME" if x == time else "O" for x in listed]
    return {
        "events": [uid, repr(tags), repr(listed)],
        "matres": [uid, "BEFORE" if first < second else "AFTER", marked(first, second)],
        "timeml": [uid, VERBS[first], marked(first)],
        "status": [uid, "denied" if first == "knocked" else "fact", marked(first)],
        "dating": [uid, "WITHIN" if int(uid) % 8 else "NONE", marked(first, time)],
    }


def write_timeline_data(folder, rng):
    folder.mkdir(exist_ok=True)
    sizes = {"matres": 160, "events": 160, "timeml": 160, "status": 160, "dating": 16}
    for name, task in load_tasks("timeline").items():
        for split in task.split_names:
            count = sizes[name] if split == "timeline_train" else 8
            write_rows(folder / f"{name}_{split}.tsv", [timeline_rows(str(n), rng)[name] for n in range(count)])
