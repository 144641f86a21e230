"""Many requests, a tenth of them bad: is each answered as it should be, and does memory stay flat?"""

import json
import random
from collections.abc import Sequence
from pathlib import Path

from experiments.serving.clients import Server, post, send
from mt_dnn import Predictor
from mt_dnn.serving.settings import Limits

PARTS = 10  # memory is read after each


def _bad_requests() -> list[tuple[bytes, int]]:
    """Each with the status that it should get."""
    limits = Limits()
    return [
        (post({"rows": ["Where is my card?", " "]}), 422),
        (post({"rows": [{"message": "Where is my card?"}]}), 422),
        (post({"task": "another", "rows": ["Where is my card?"]}), 422),
        (post(b'{"rows": ["Where is'), 422),
        (post({"rows": ["Where is my card?"]}, media_type="text/plain"), 415),
        (post({"rows": ["card"] * (limits.max_rows + 1)}), 413),
        (post({"rows": ["x" * limits.max_body_bytes]}), 413),
    ]


def soak(server: Server, model: Path, texts: Sequence[str], count: int, clients: int) -> str:
    predictor = Predictor.load(model)
    (task,) = predictor.tasks
    alone = {text: predictor.predict(task, [text])[0] for text in texts}
    rng, bad = random.Random(0), _bad_requests()
    memory, sent, wrong, largest = [], 0, 0, 0.0
    for _ in range(PARTS):
        asked = [rng.sample(texts, rng.randint(1, 3)) for _ in range(count // PARTS)]
        spoilt = {n: rng.choice(bad) for n in rng.sample(range(len(asked)), len(asked) // 10)}
        requests = [spoilt[n][0] if n in spoilt else post({"rows": rows}) for n, rows in enumerate(asked)]
        for n, (rows, reply) in enumerate(zip(asked, send(server.port, requests, clients), strict=True)):
            sent += 1
            if n in spoilt:
                wrong += reply.status != spoilt[n][1]
                continue
            answers = json.loads(reply.body)["predictions"]
            wrong += [answer["label"] for answer in answers] != [alone[text].label for text in rows]
            for text, answer in zip(rows, answers, strict=True):
                shares = alone[text].probabilities
                assert isinstance(shares, dict)
                largest = max(largest, *(abs(answer["probabilities"][name] - x) for name, x in shares.items()))
        memory.append(f"{server.resident_mb():.1f}")
    return (
        f"Of {sent:,} requests, {wrong:,} had a wrong status or another label than Predictor gives the row alone. "
        f"Probabilities differed by at most {largest:.1g}.\nResident MB after each tenth: {', '.join(memory)}"
    )
